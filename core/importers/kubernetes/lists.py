"""Lists of pods, nodes and events, as `kubectl get` and the API give them.

A list has no time of its own, so it is placed at the newest timestamp in it: it was taken then or
later. Its objects also say when they were created, bound and ended, and those moments are reported
too. So a list that was saved after an incident describes the pods that the other sources name in it.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.importers.kubernetes.cluster_events import SawBackdated, SawNode, SawPod, saw_node, saw_pod
from hindcast.core.importers.kubernetes.config_maps import keep_config_map
from hindcast.core.importers.kubernetes.dating import node_changed_ns, pod_bound_ns, pod_changed_ns
from hindcast.core.importers.kubernetes.remarks import event_times_ns, saw_event
from hindcast.core.importers.source_events import RealPod, SawPodList, SourceEvent
from hindcast.core.importers.wrappers.documents import Document, convert
from hindcast.core.kubernetes.describe import lasting_taints, stamp_ns
from hindcast.core.kubernetes.objects import EventObject, NodeObject, PodObject
from hindcast.core.model.events.cluster import ENDED_PHASES, PodSeen


def read_list(document: Document, kind: str) -> Iterator[SourceEvent]:
    """`kind` is that of the items that do not name theirs, as those from the API do not."""
    reader = _ListReader(document.name)
    for number, item in enumerate(document.values("items.item"), 1):
        try:
            events = reader.read(item, item.get("kind", kind) if isinstance(item, dict) else kind, number)
        except ValueError as error:
            raise InputError(f"{document.name}: item {number} is malformed: {error}.") from error
        if events is None and keep_config_map(document, item):
            events = []
        document.tally.used += events is not None
        document.tally.ignored += events is None
        yield from events or ()
    yield from reader.as_listed()


class _ListReader:
    def __init__(self, name: str) -> None:
        self._name = name
        self._at_ns = 0
        self._current: list[SawPod | SawNode] = []
        self._pods: dict[str, RealPod] = {}

    def read(self, item: Any, kind: str, number: int) -> list[SourceEvent] | None:
        """What the item says about earlier times. None if it is of no use."""
        origin = f"{self._name}:record:{number}"
        if kind == "Pod":
            return self._pod(convert(item, PodObject, self._name, "a pod"), origin)
        if kind == "Node":
            return self._node(convert(item, NodeObject, self._name, "a node"), origin)
        if kind == "Event":
            event = convert(item, EventObject, self._name, "an event")
            remarks = (saw_event(at_ns, origin, event) for at_ns in event_times_ns(event))
            return [remark for remark in remarks if remark] or None
        return None  # `kubectl get all` lists more

    def as_listed(self) -> Iterator[SourceEvent]:
        if self._pods and not self._at_ns:
            raise InputError(f"{self._name}: no pod has a timestamp; expected `kubectl get pods -A -o json`.")
        for seen in self._current:
            seen.at_ns = self._at_ns
            yield seen
        if self._pods:
            yield SawPodList(self._at_ns, self._name, f"a list of {len(self._pods)} pods", self._pods)

    def _pod(self, pod: PodObject, origin: str) -> list[SourceEvent] | None:
        if not pod.metadata.uid:
            return None
        seen, changed_ns = saw_pod(0, origin, pod), pod_changed_ns(pod)
        now = seen.pod
        self._at_ns = max(self._at_ns, changed_ns)
        self._current.append(seen)
        ours = now.scheduler == "yunikorn"
        self._pods[now.key] = RealPod(
            f"{now.namespace}/{now.pod}", now.node or "", pod.status.phase, ours, changed_ns
        )
        gated = now.hold == "scheduling_gate"  # a gate cannot be added later
        created = replace(now, node=None, phase="Pending", terminating=None)
        stages = [
            (now.created_ns, "was created", created if gated else replace(created, hold=None, detail=None))
        ]
        if now.node:
            stages.append((pod_bound_ns(pod), f"was bound to {now.node}", PodSeen(now.key, node=now.node)))
        if now.phase in ENDED_PHASES:
            stages.append((changed_ns, f"had {now.phase}", PodSeen(now.key, phase=now.phase)))
        later = tuple((at_ns, about) for at_ns, _, about in stages[1:] if at_ns)
        return [
            SawBackdated(at_ns, origin, f"pod {now.namespace}/{now.pod} {what}", about, later)
            for at_ns, what, about in stages
            if at_ns and now.created_ns
        ]

    def _node(self, node: NodeObject, origin: str) -> list[SourceEvent] | None:
        if not node.metadata.name:
            return None
        seen = saw_node(0, origin, node)
        self._at_ns = max(self._at_ns, node_changed_ns(node))
        self._current.append(seen)
        at_first = replace(seen.node, taints=lasting_taints(seen.node.taints), cordoned=None)
        created_ns = stamp_ns(node.metadata.creation_timestamp)
        return (
            [SawBackdated(created_ns, origin, f"node {at_first.node} was created", at_first)]
            if created_ns
            else []
        )
