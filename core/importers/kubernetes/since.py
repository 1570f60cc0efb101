"""`--since` for a watch or an audit log.

They name a pod or a node only when it changes, so cutting off their beginning would lose all that stayed
the same. The records before that time are reduced to the objects that existed at it.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from hindcast.core.importers.kubernetes.cluster_events import (
    SawClusterSource,
    SawNode,
    SawPod,
    SawPodDeletion,
    SawPodRemark,
    pod_name,
)
from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.model.cluster import updated


def begun_at(events: Iterable[SourceEvent], since_ns: int) -> Iterator[SourceEvent]:
    existing, rest = _Existing(), iter(events)
    for seen in rest:
        if seen.at_ns >= since_ns:
            yield from (replace(earlier, at_ns=since_ns) for earlier in existing.events())
            yield seen
            yield from rest
            return
        existing.add(seen)


class _Existing:
    def __init__(self) -> None:
        self._sources: list[SawClusterSource] = []
        self._nodes: dict[str, SawNode] = {}
        self._pods: dict[str, SawPod] = {}
        self._keys: dict[tuple[str | None, str | None], str] = {}  # by namespace and name
        self._remarks: dict[str, list[SawPodRemark]] = {}

    def events(self) -> Iterator[SourceEvent]:
        yield from (*self._sources, *self._nodes.values(), *self._pods.values())
        for remarks in self._remarks.values():
            yield from remarks

    def add(self, seen: SourceEvent) -> None:
        match seen:
            case SawClusterSource():
                self._sources.append(replace(seen, pods={}, nodes=frozenset()))
            case SawNode(deleted=True):
                self._nodes.pop(seen.node.node, None)
            case SawNode():
                self._nodes[seen.node.node] = seen
            case SawPodRemark():  # the last that names a hold, and the last of all
                earlier = self._remarks.get(seen.pod.key, [])[:1] if seen.hold is None else []
                self._remarks[seen.pod.key] = [*earlier, seen]
            case SawPod() | SawPodDeletion():
                self._change_pod(seen, seen.pod.key or self._keys.get(pod_name(seen.pod), ""))

    def _change_pod(self, seen: SawPod | SawPodDeletion, key: str) -> None:
        known = self._pods.get(key)
        if isinstance(seen, SawPodDeletion):
            if known and seen.removes(known.pod):
                self._forget(key)
            elif known:
                known.pod = replace(known.pod, terminating=True)
        elif seen.deleted:
            self._forget(key)
        elif seen.pod.resources is None:  # only a bind or a phase
            if known:
                known.pod = updated(known.pod, replace(seen.pod, key=key))
        elif known is None or seen.version >= known.version:
            self._pods[key], self._keys[pod_name(seen.pod)] = seen, key

    def _forget(self, key: str) -> None:
        self._remarks.pop(key, None)
        if (known := self._pods.pop(key, None)) and self._keys.get(pod_name(known.pod)) == key:
            del self._keys[pod_name(known.pod)]
