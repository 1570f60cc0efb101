"""The first of two passes over an imported log, which collects what the log shows only later.

A request must be complete when it is sent, but a log reveals it piece by piece. An application's user
appears with its first ask, a gang's size with its last placeholder, and a race when a release fails
to reach the node. Each such fact is kept under the index of the record that needs it.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events import Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Gap, Noted, Observed, Posted
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.replay.derivation.descriptions import Descriptions

# A release any later than this after its placement cannot have been inside the same cycle.
CYCLE_NS = SECOND_NS
# An application's removal follows the releases that it causes within this long.
_REMOVAL_NS = SECOND_NS // 10
_DESCRIBED = ("priority", "task_group", "placeholder", "required_node", "originator", "namespace", "pod")

Size = tuple[tuple[str, int], ...]


@dataclass(slots=True)
class Gang:
    total: Counter[str] = field(default_factory=Counter)
    group_names: dict[Size, str] = field(default_factory=dict)
    style: str | None = None
    timeout_ns: int | None = None


@dataclass(slots=True, eq=False)
class SeenApp:
    idx: int
    spec: d.AppAdded
    gang: Gang | None = None
    marks_placeholders: bool = False  # the events do not, so there only a placeholder's end shows it
    first_placed_ns: int | None = None
    last_race: "Race | None" = None


@dataclass(slots=True, eq=False)
class SeenPod:
    idx: int
    spec: d.AskAdded
    app: SeenApp
    node: str | None = None
    placed_ns: int | None = None
    slot: Size | None = None  # a placeholder's size, or that of the one a member replaced
    raced: bool = False


@dataclass(slots=True)
class Race:
    """A request that landed between the choice of a node for `pod` and its commit."""

    pod: SeenPod
    at_ns: int
    removed_node: str | None = None
    removed_app: bool = False


class Survey:
    def __init__(self, records: Iterable[Record]) -> None:
        self.apps: dict[int, SeenApp] = {}
        self.pods: dict[int, SeenPod] = {}  # only those that their first record does not describe
        self.capacities: dict[int, Quantities] = {}  # of nodes that were there before the log
        self.races: dict[int, Race] = {}
        self.queues: dict[str, QueueSpec] = {}
        self.descriptions = Descriptions()
        self.config: str | None = None
        self.counts: Counter[str] = Counter()
        self._apps: dict[str, SeenApp] = {}
        self._pods: dict[str, SeenPod] = {}
        self._loads: dict[str, tuple[int, Counter[str]]] = {}
        self._unreached: dict[str, int] = {}  # releases that their node has not heard of
        self._last_release: tuple[Record, SeenPod] | None = None
        self._removal: _Removal | None = None
        handlers = self._handlers()
        for record in records:
            if handler := handlers.get(type(record.event)):
                handler(record, record.event)
        self.counts["unsized"] += len(self._loads)
        for race in self.races.values():
            race.pod.raced = True
            self.pods[race.pod.idx] = race.pod

    def _handlers(self) -> dict[type, Callable[[Record, Any], None]]:
        return {
            d.Started: self._forget,
            Gap: self._forget,
            d.Configured: self._configured,
            d.QueueSet: self._queue_set,
            d.NodeAdded: self._node_added,
            d.NodeChanged: self._node_changed,
            d.NodeRemoving: self._node_removing,
            d.NodeCharged: self._attempted,
            d.CommitFailed: self._commit_failed,
            d.AppAdded: self._app_added,
            d.AppChanged: self._app_changed,
            d.AppStateChanged: self._state_changed,
            d.AppRemoved: self._app_removed,
            d.AskAdded: self._asked,
            d.PodChanged: self._pod_changed,
            d.Allocated: self._allocated,
            d.SwapStarted: self._swap_started,
            d.Releasing: self._releasing,
            d.Released: self._released,
            d.AskRemoved: self._ask_removed,
            PodSeen: lambda _, event: self.descriptions.note_pod(event),
            NodeSeen: lambda _, event: self.descriptions.note_node(event),
            Noted: self._noted,
            Posted: self._posted,
            Observed: self._posted,
        }

    def _forget(self, record: Record, event: d.Started | Gap) -> None:
        self.counts["gaps"] += isinstance(event, Gap)
        if isinstance(event, d.Started) or event.forget:
            self.counts["restarts"] += bool(self._apps)
            self._apps, self._pods, self._removal = {}, {}, None

    def _configured(self, record: Record, event: d.Configured) -> None:
        if self.config is None:
            self.config = event.config

    def _queue_set(self, record: Record, event: d.QueueSet) -> None:
        self.queues[event.queue] = event.spec

    def _node_added(self, record: Record, event: d.NodeAdded) -> None:
        if event.capacity is None:
            self._loads[event.node], self.capacities[record.idx] = (record.idx, Counter()), {}

    def _node_changed(self, record: Record, event: d.NodeChanged) -> None:
        if event.capacity is not None and event.node in self._loads:
            self.capacities[self._loads.pop(event.node)[0]] = event.capacity

    def _weigh(self, pod: SeenPod, sign: int) -> None:
        if pod.node in self._loads:
            idx, load = self._loads[pod.node]
            load.update({name: sign * amount for name, amount in pod.spec.resources.items()})
            self.capacities[idx] = dict(Counter(self.capacities[idx]) | load)

    def _app_added(self, record: Record, event: d.AppAdded) -> None:
        self._apps[event.app] = self.apps[record.idx] = SeenApp(record.idx, event)

    def _app_changed(self, record: Record, event: d.AppChanged) -> None:
        if app := self._apps.get(event.app):
            app.spec = replace(
                app.spec, queue=event.queue or app.spec.queue, user=event.user or app.spec.user
            )

    def _state_changed(self, record: Record, event: d.AppStateChanged) -> None:
        if event.state in ("Failing", "Resuming"):
            self._gang_timed_out(record, event.app, "Hard" if event.state == "Failing" else "Soft")

    def _noted(self, record: Record, event: Noted) -> None:
        if event.topic == Topic.GANG_TIMEOUT and event.app:
            self._gang_timed_out(record, event.app, "Hard" if event.text == "Hard" else "Soft")

    def _gang_timed_out(self, record: Record, name: str, style: str) -> None:
        if (app := self._apps.get(name)) and app.first_placed_ns is not None:
            app.gang = app.gang or Gang()
            if app.gang.style is None:
                app.gang.style, app.gang.timeout_ns = style, max(1, record.at_ns - app.first_placed_ns)

    def _app_removed(self, record: Record, event: d.AppRemoved) -> None:
        app = self._apps.pop(event.app, None)
        if app and app.last_race and record.at_ns - app.last_race.at_ns <= _REMOVAL_NS:
            app.last_race.removed_app = True

    def _asked(self, record: Record, event: d.AskAdded) -> None:
        if app := self._apps.get(event.app):
            pod = self._pods[event.key] = SeenPod(record.idx, event, app)
            if event.placeholder:
                app.marks_placeholders = True
                self._count_placeholder(pod)

    def _count_placeholder(self, pod: SeenPod) -> None:
        gang = pod.app.gang = pod.app.gang or Gang()
        if not (pod.spec.placeholder and pod.slot):
            pod.spec, pod.slot = (
                replace(pod.spec, placeholder=True),
                tuple(sorted(pod.spec.resources.items())),
            )
            gang.total.update(pod.spec.resources)
            self.pods[pod.idx] = pod
        if pod.spec.task_group and pod.slot:
            gang.group_names.setdefault(pod.slot, pod.spec.task_group)

    def _pod_changed(self, record: Record, event: d.PodChanged) -> None:
        pod = self._pods.get(event.key)
        learned = {name: value for name in _DESCRIBED if (value := getattr(event, name)) is not None}
        if pod and learned:
            pod.spec, self.pods[pod.idx] = replace(pod.spec, **learned), pod
            if pod.spec.placeholder:
                self._count_placeholder(pod)

    def _allocated(self, record: Record, event: d.Allocated) -> None:
        if event.resources is not None and event.key not in self._pods:
            self._asked(record, d.AskAdded(event.key, event.app, event.resources, recovered=True))
        if (pod := self._pods.get(event.key)) is None:
            return
        pod.node, pod.placed_ns = event.node, record.at_ns
        self._weigh(pod, 1)
        if pod.app.first_placed_ns is None:
            pod.app.first_placed_ns = record.at_ns
        if event.how == "replacement" and self._last_release and self._last_release[0].step == record.step:
            self._pair(pod, self._last_release[1])
        elif event.how == "scheduled":
            self.counts["unasked"] += pod.spec.recovered
            self._attempted(record, event)

    def _swap_started(self, record: Record, event: d.SwapStarted) -> None:
        if (member := self._pods.get(event.key)) and (placeholder := self._pods.get(event.placeholder)):
            self._pair(member, placeholder)

    def _pair(self, member: SeenPod, placeholder: SeenPod) -> None:
        self._count_placeholder(placeholder)
        member.slot, self.pods[member.idx] = placeholder.slot, member

    def _releasing(self, record: Record, event: d.Releasing) -> None:
        if event.reason == "TIMEOUT" and (pod := self._pods.get(event.key)):
            self._count_placeholder(pod)

    def _ask_removed(self, record: Record, event: d.AskRemoved) -> None:
        pod = self._pods.pop(event.key, None)
        if pod and event.reason == "TIMEOUT" and not pod.app.marks_placeholders:
            self._count_placeholder(pod)

    def _released(self, record: Record, event: d.Released) -> None:
        if (pod := self._pods.pop(event.key, None)) is None or pod.placed_ns is None:
            return
        self._weigh(pod, -1)
        self._last_release = record, pod
        self.counts["victims"] += event.reason == "PREEMPTED_BY_SCHEDULER"
        if event.postings is not None and "node" not in event.postings:
            self._missed_node(record, pod)

    def _missed_node(self, release: Record, pod: SeenPod) -> None:
        if release.at_ns - (pod.placed_ns or 0) <= CYCLE_NS:
            pod.app.last_race = self.races[release.idx] = Race(pod, release.at_ns)
            self._unreached[pod.spec.key] = release.idx

    def _posted(self, record: Record, event: Posted | Observed) -> None:
        for posting in event.postings:
            if posting.scope != "node" or posting.key is None:
                continue
            if min(posting.amount.values(), default=0) < 0:
                self.races.pop(self._unreached.pop(posting.key, 0), None)
            elif self._last_release and posting.cause_idx == self._last_release[0].idx:
                self._missed_node(*self._last_release)

    def _node_removing(self, record: Record, event: d.NodeRemoving) -> None:
        self._removal = _Removal(record, event.node)

    def _commit_failed(self, record: Record, event: d.CommitFailed) -> None:
        if (removal := self._removal) and record.at_ns - removal.record.at_ns <= CYCLE_NS:
            removal.refused, removal.size = True, event.resources
            self._note_removal_race(removal)

    def _attempted(self, record: Record, event: d.NodeCharged | d.Allocated) -> None:
        """The refusal names no ask. It was the next one of that size that the scheduler tried."""
        if removal := self._removal:
            if isinstance(event, d.Allocated) and not removal.refused:
                removal.pod = None  # this commit went through
            elif (pod := self._pods.get(event.key)) and removal.size in (None, pod.spec.resources):
                removal.pod = removal.pod or pod
                self._note_removal_race(removal)

    def _note_removal_race(self, removal: "_Removal") -> None:
        if removal.refused and removal.pod:
            self.races[removal.record.idx] = Race(removal.pod, removal.record.at_ns, removal.node)
            self._removal = None


@dataclass(slots=True)
class _Removal:
    record: Record
    node: str
    refused: bool = False
    size: Quantities | None = None
    pod: SeenPod | None = None
