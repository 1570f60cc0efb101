"""A watch of pods, nodes or events, from the API or from `kubectl get --watch`.

No change in a watch has a time. Each is placed at the newest timestamp of any object up to it, so it
happened then or later. A watch begins with every object that exists, and does so again when it had to
list anew. Those objects are old, so they are placed together, at the newest timestamp among them. Nothing
marks where they end, but a pod that a watch sees being created is pending, and younger than all before it.
"""

from collections.abc import Iterable, Iterator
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
from hindcast.core.importers.wrappers.layout import SavedAs
from hindcast.core.kubernetes.objects import EventObject, NodeObject, PodObject
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.input_limits import split_lines

WATCH = "Kubernetes watch"
_KEPT_KINDS = ("Pod", "Node", "Event")


def read_watch(document: Document) -> Iterator[SourceEvent]:
    stream, tally = _WatchStream(), document.tally
    if document.layout.container is SavedAs.JSON and not document.layout.by_line:
        document.chunks = _without_complaints(document.chunks, document)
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


def _without_complaints(chunks: Iterable[str], document: Document) -> Iterator[str]:
    """A loop that starts kubectl again can leave its errors between the objects, whose lines are indented."""
    for lines in split_lines(chunks, document.name):
        document.tally.not_understood += sum(line[:1].isalpha() for line in lines)
        yield "".join("\n" if line[:1].isalpha() else f"{line}\n" for line in lines)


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
        self._existed = 0  # how many of those are known to be older than the watch
        self._begins_with_list = True
        self._live: dict[type, set[str]] = {SawPod: set(), SawNode: set()}
        self._relisting: dict[type, set[str]] = {}  # for each kind, those that the new list has not had yet
        self._added: dict[type, list[str]] = {SawPod: [], SawNode: []}  # since the last other change

    def add(self, seen: ClusterEvent, change: str | None) -> Iterator[SourceEvent]:
        if self._opening and not self._may_have_existed(seen, change):
            yield from self.end_opening()
        if self._opening == []:
            self._begins_with_list = change in ("ADDED", None)
        if self._opening is not None and not self._may_be_new(seen):
            self._existed = len(self._opening) + 1
        self._now_ns = seen.at_ns = max(self._now_ns, seen.at_ns)
        if isinstance(seen, SawPod | SawNode):
            yield from self._follow_lists(seen, change)
        if self._opening is None:
            yield seen
        else:
            self._opening.append(seen)

    def end_opening(self) -> Iterator[SourceEvent]:
        opening, self._opening = self._opening, None
        if not opening:
            return
        old = opening[: self._existed]
        at_ns = opening[max(0, self._existed - 1)].at_ns
        for seen in old:
            seen.at_ns = at_ns
        # A watch that goes on from a version begins with no list, and so shows nothing to have gone.
        pods = [seen.pod for seen in opening if isinstance(seen, SawPod)]
        is_list = self._begins_with_list and any(pod.phase != "Pending" for pod in pods)
        listed = {pod.key: pod.namespace or "" for pod in pods} if is_list else {}
        nodes = frozenset(
            seen.node.node for seen in old if isinstance(seen, SawNode) and self._begins_with_list
        )
        yield SawClusterSource(at_ns, opening[0].origin, "", WATCH, listed, nodes)
        yield from opening

    def _may_have_existed(self, seen: ClusterEvent, change: str | None) -> bool:
        if not isinstance(seen, SawPod | SawNode):
            return change == "ADDED"
        return change in ("ADDED", None) and _key(seen) not in self._live[type(seen)]

    def _may_be_new(self, seen: ClusterEvent) -> bool:
        """Whether the object could have come while the watch ran, and not before."""
        is_past_old = self._existed < len(self._opening or ())
        if not isinstance(seen, SawPod):
            return is_past_old and seen.at_ns >= self._now_ns - SECOND_NS
        pod, created_ns = seen.pod, seen.pod.created_ns or 0
        if is_past_old:
            return pod.phase == "Pending" and created_ns >= self._now_ns - SECOND_NS
        return not pod.node and created_ns > self._now_ns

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
