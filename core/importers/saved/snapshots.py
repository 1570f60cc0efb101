"""State dumps and pod lists, read one application, node or pod at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from hindcast.core.errors import InputError
from hindcast.core.importers.saved.documents import END, BrokenDocument, walk
from hindcast.core.yunikorn import wire

T = TypeVar("T")

_LISTS: dict[str, type[Any]] = {
    "partitions.item": wire.DumpPartition,
    "applications.item": wire.DumpApp,
    "queues.item": wire.DumpQueue,
    "clusterInfo.item": wire.ClusterInfo,
}
_NODE = "nodes.item.nodesInfo.item"
_CACHED_POD = "rmDiagnostics.cache.pods."


def read_dumps(chunks: Iterable[str], name: str) -> Iterator[wire.Dump]:
    """Each dump in a text. Part of a dump would look like a leak, so one that is cut short is an error."""

    def whole(path: str) -> bool:
        return path in _LISTS or path in (_NODE, "config") or path.startswith(_CACHED_POD)

    parts = _complete(walk(chunks, name, whole))
    while fields := _next_dump(parts, name):
        yield _convert(fields, wire.Dump, name, "the state dump")


def read_pods(chunks: Iterable[str], name: str) -> Iterator[wire.ListedPod]:
    for path, value in _complete(walk(chunks, name, lambda path: path == "items.item")):
        if path == "items.item":
            pod = _convert(value, wire.ListedPod, name, "a pod")
            if value.get("kind", "Pod") == "Pod":  # `kubectl get all` lists more
                yield pod


def _complete(parts: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The parts, forgiving a prompt or other text after a whole document."""
    value = None
    try:
        for path, value in parts:
            yield path, value
    except BrokenDocument:
        if value is not END:
            raise


def _next_dump(parts: Iterator[tuple[str, Any]], name: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    nodes: list[wire.DumpNode] = []
    pods: dict[str, wire.CachedPod] = {}
    for path, value in parts:
        if value is END:
            break
        if path in _LISTS:
            key = path.removesuffix(".item")
            fields.setdefault(key, []).append(_convert(value, _LISTS[path], name, f"an entry of {key}"))
        elif path == _NODE:
            nodes.append(_convert(value, wire.DumpNode, name, "a node"))
        elif path.startswith(_CACHED_POD):
            pods[path.removeprefix(_CACHED_POD)] = _convert(value, wire.CachedPod, name, "a cached pod")
        elif path in ("timestamp", "config"):
            fields[path] = value
    if nodes:
        fields["nodes"] = [wire.DumpNodes(nodes)]
    if pods:
        fields["rmDiagnostics"] = wire.Diagnostics(wire.ShimCache(pods))
    return fields


def _convert(value: Any, type_: type[T], name: str, what: str) -> T:
    try:
        return msgspec.convert(value, type_)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {what} is malformed: {error}.") from error
