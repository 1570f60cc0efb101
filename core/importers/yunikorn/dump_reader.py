"""State dumps, read one application, node or pod at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

from hindcast.core.importers.wrappers.documents import END, complete, convert, walk
from hindcast.core.yunikorn import wire

_LISTS: dict[str, type[Any]] = {
    "partitions.item": wire.DumpPartition,
    "applications.item": wire.DumpApp,
    "queues.item": wire.DumpQueue,
    "clusterInfo.item": wire.ClusterInfo,
}
_NODE = "nodes.item.nodesInfo.item"
_CACHED_POD = "rmDiagnostics.cache.pods."
_POD_STATE = "rmDiagnostics.cache.schedulingState."


def read_dumps(chunks: Iterable[str], name: str) -> Iterator[wire.Dump]:
    """Each dump in a text. Part of a dump would look like a leak, so one that is cut short is an error."""

    def whole(path: str) -> bool:
        return path in _LISTS or path in (_NODE, "config") or path.startswith((_CACHED_POD, _POD_STATE))

    parts = complete(walk(chunks, name, whole))
    while fields := _next_dump(parts, name):
        yield convert(fields, wire.Dump, name, "the state dump")


def _next_dump(parts: Iterator[tuple[str, Any]], name: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    nodes: list[wire.DumpNode] = []
    pods: dict[str, wire.CachedPod] = {}
    states: dict[str, wire.CachedPodState] = {}
    for path, value in parts:
        if value is END:
            break
        if path in _LISTS:
            key = path.removesuffix(".item")
            fields.setdefault(key, []).append(convert(value, _LISTS[path], name, f"an entry of {key}"))
        elif path == _NODE:
            nodes.append(convert(value, wire.DumpNode, name, "a node"))
        elif path.startswith(_CACHED_POD):
            pods[path.removeprefix(_CACHED_POD)] = convert(value, wire.CachedPod, name, "a cached pod")
        elif path.startswith(_POD_STATE):
            states[path.removeprefix(_POD_STATE)] = convert(value, wire.CachedPodState, name, "a pod's state")
        elif path in ("timestamp", "config"):
            fields[path] = value
    if nodes:
        fields["nodes"] = [wire.DumpNodes(nodes)]
    if pods:
        fields["rmDiagnostics"] = wire.Diagnostics(wire.ShimCache(pods, states or None))
    return fields
