"""A watch of pods, nodes or events, from the API or from `kubectl get --watch`.

No change in a watch has a time. Each is placed at the newest timestamp of any object up to it, so it
happened then or later. A watch begins with every object that exists, and does so again when it had to
list anew. Those objects are old, so they are placed together, at the newest timestamp among them.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from hindcast.core.importers.kubernetes.cluster_events import (
    SawClusterSource,
    SawNode,
    SawPod,
    saw_node,
    saw_pod,
)
from hindcast.core.importers.kubernetes.dating import node_changed_ns, pod_changed_ns
from hindcast.core.importers.kubernetes.remarks import event_times_ns, saw_event
from hindcast.core.importers.source_events import ClusterEvent, SawLost, SourceEvent
from hindcast.core.importers.wrappers.documents import Document
from hindcast.core.kubernetes.objects import EventObject, NodeObject, PodObject
from hindcast.core.model.events.cluster import NodeSeen, PodSeen

WATCH = "Kubernetes watch"
_KEPT_KINDS = ("Pod", "Node", "Event")


def read_watch(document: Document) -> Iterator[SourceEvent]:
    stream, tally = _WatchStream(), document.tally
    for origin, record in document.records(dict[str, Any]):
        if record is None:
            continue
        # Without --output-watch-events, kubectl prints the objects alone.
        change, body = (record.get("type"), record["object"]) if "object" in record else (None, record)
        try:
            seen = _decode(origin, change, body)
        except (msgspec.ValidationError, ValueError):
            tally.not_understood += 1
            continue
        tally.used += seen is not None
        tally.ignored += seen is None
        if seen:
            yield from stream.add(seen, change)
    yield from stream.end_opening()


def _decode(origin: str, change: str | None, body: Any) -> ClusterEvent | None:
    """The change, at the newest timestamp of its own object."""
    kind = body.get("kind") if isinstance(body, dict) else None
    if change in ("BOOKMARK", "ERROR") or kind not in _KEPT_KINDS:
        return None
    if kind == "Node":
        node = msgspec.convert(body, NodeObject)
        return (
            saw_node(node_changed_ns(node), origin, node, change == "DELETED") if node.metadata.name else None
        )
    if kind == "Pod":
        pod = msgspec.convert(body, PodObject)
        return saw_pod(pod_changed_ns(pod), origin, pod, change == "DELETED") if pod.metadata.uid else None
    event = msgspec.convert(body, EventObject)
    return None if change == "DELETED" else saw_event(max(event_times_ns(event), default=0), origin, event)


class _WatchStream:
    def __init__(self) -> None:
        self._now_ns = 0
        self._opening: list[ClusterEvent] | None = []
        self._live: dict[type, set[str]] = {SawPod: set(), SawNode: set()}
        self._relisting: dict[type, set[str]] = {}  # for each kind, those that the new list has not had yet
        self._added: dict[type, list[str]] = {SawPod: [], SawNode: []}  # since the last other change

    def add(self, seen: ClusterEvent, change: str | None) -> Iterator[SourceEvent]:
        if self._opening is not None and not self._existed(seen, change):
            yield from self.end_opening()
        self._now_ns = seen.at_ns = max(self._now_ns, seen.at_ns)
        if isinstance(seen, SawPod | SawNode):
            yield from self._follow_lists(seen, change)
        if self._opening is None:
            yield seen
        else:
            self._opening.append(seen)

    def end_opening(self) -> Iterator[SourceEvent]:
        opening, self._opening = self._opening, None
        if opening:
            yield SawClusterSource(self._now_ns, opening[0].origin, "", WATCH)
        for seen in opening or ():
            seen.at_ns = self._now_ns
            yield seen

    def _existed(self, seen: ClusterEvent, change: str | None) -> bool:
        """Whether this may still be one of the objects with which the watch began."""
        if not self._opening or not isinstance(seen, SawPod | SawNode):
            return not self._opening or change == "ADDED"
        is_new = isinstance(seen, SawPod) and not seen.pod.node and (seen.pod.created_ns or 0) > self._now_ns
        return change in ("ADDED", None) and not is_new and _key(seen) not in self._live[type(seen)]

    def _follow_lists(self, seen: SawPod | SawNode, change: str | None) -> Iterator[SourceEvent]:
        """An object that is added twice shows a new list. What that list lacks went while nobody watched."""
        kind, key = type(seen), _key(seen)
        live, added = self._live[kind], self._added[kind]
        if change == "ADDED":
            added.append(key)
            if key in live and kind not in self._relisting:
                self._relisting[kind] = set(live)
                yield SawLost(seen.at_ns, seen.origin, "", "the watch of Kubernetes was interrupted")
        else:
            for missing in sorted(self._relisting.pop(kind, set()).difference(added, [key])):
                live.discard(missing)
                place = seen.at_ns, seen.origin, f"{missing} is no longer listed"
                yield (
                    SawPod(*place, PodSeen(missing), 0, True)
                    if kind is SawPod
                    else SawNode(*place, NodeSeen(missing), 0, True)
                )
            added.clear()
        if seen.deleted:
            live.discard(key)
        else:
            live.add(key)


def _key(seen: SawPod | SawNode) -> str:
    return seen.pod.key if isinstance(seen, SawPod) else seen.node.node
