"""The first of two passes over an imported log, which collects what the log shows only later.

A request must be complete when it is sent, but a log reveals it piece by piece. An application's user
appears with its first ask, a gang's size with its last placeholder, and a race only by the traces that
it leaves. Each such fact is kept under the index of the record that needs it.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from hindcast.core.faults import known_faults
from hindcast.core.faults.races import Race, RaceFinder
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events import Event, Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Gap, Noted
from hindcast.core.model.resources import Quantities
from hindcast.core.replay.derivation.descriptions import Descriptions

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


@dataclass(slots=True, eq=False)
class SeenPod:
    idx: int
    spec: d.AskAdded
    app: SeenApp
    node: str | None = None
    placed_ns: int | None = None
    slot: Size | None = None  # a placeholder's size, or that of the one a member replaced
    raced: bool = False


class Survey:
    def __init__(self, records: Iterable[Record]) -> None:
        self.apps: dict[int, SeenApp] = {}
        self.pods: dict[int, SeenPod] = {}  # only those that their first record does not describe
        self.capacities: dict[int, Quantities] = {}  # of nodes that were there before the log
        self.races: dict[int, tuple[Race, SeenPod]] = {}
        self.queues: dict[str, QueueSpec] = {}
        self.descriptions = Descriptions()
        self.config: str | None = None
        self.never_placed: set[str] = set()  # keys
        self._placed: set[str] = set()
        self.counts: Counter[str] = Counter()
        self._apps: dict[str, SeenApp] = {}
        self._pods: dict[str, SeenPod] = {}
        self._loads: dict[str, tuple[int, Counter[str]]] = {}
        self._last_release: tuple[Record, SeenPod] | None = None
        handlers, finders = self._handlers(), _race_finders()
        for record in records:
            if handler := handlers.get(type(record.event)):
                handler(record, record.event)
            for finder in finders.get(type(record.event), ()):
                if race := finder.see(record):
                    self._note_race(race)
        self.counts["unsized"] += len(self._loads)
        self.races = {idx: (race, pod) for idx, (race, pod) in self.races.items() if race.evident}
        self.never_placed -= self._placed
        for _, pod in self.races.values():
            self.never_placed.discard(pod.spec.key)
            pod.raced = True
            self.pods[pod.idx] = pod

    def _note_race(self, race: Race) -> None:
        """Its ask is still known, or is the one that has just been released."""
        pod = self._pods.get(race.key) or (self._last_release[1] if self._last_release else None)
        if pod and pod.spec.key == race.key:
            self.races[race.idx] = race, pod

    def _handlers(self) -> dict[type, Callable[[Record, Any], None]]:
        return {
            d.Started: self._forget,
            Gap: self._forget,
            d.Configured: self._configured,
            d.QueueSet: self._queue_set,
            d.NodeAdded: self._node_added,
            d.NodeChanged: self._node_changed,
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
        }

    def _forget(self, record: Record, event: d.Started | Gap) -> None:
        self.counts["gaps"] += isinstance(event, Gap)
        if isinstance(event, d.Started) or event.forget:
            self.counts["restarts"] += bool(self._apps)
            self._apps, self._pods = {}, {}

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
        self._apps.pop(event.app, None)

    def _asked(self, record: Record, event: d.AskAdded) -> None:
        if app := self._apps.get(event.app):
            pod = self._pods[event.key] = SeenPod(record.idx, event, app)
            self.never_placed.add(event.key)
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
        self._placed.add(event.key)
        self.descriptions.note_placement(event.key, event.node)
        self._weigh(pod, 1)
        if pod.app.first_placed_ns is None:
            pod.app.first_placed_ns = record.at_ns
        if event.how == "replacement" and self._last_release and self._last_release[0].step == record.step:
            self._pair(pod, self._last_release[1])
        elif event.how == "scheduled":
            self.counts["unasked"] += pod.spec.recovered

    def _swap_started(self, record: Record, event: d.SwapStarted) -> None:
        if (member := self._pods.get(event.key)) and (placeholder := self._pods.get(event.placeholder)):
            self._pair(member, placeholder)

    def _pair(self, member: SeenPod, placeholder: SeenPod) -> None:
        self._count_placeholder(placeholder)
        member.slot, self.pods[member.idx] = placeholder.slot, member
        self._placed.add(member.spec.key)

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


def _race_finders() -> dict[type[Event], list[RaceFinder]]:
    """Those of all the faults, by the types of event that they want to see."""
    finders: dict[type[Event], list[RaceFinder]] = {}
    for finder in (fault.race_finder() for fault in known_faults().values() if fault.race_finder):
        for kind in finder.events:
            finders.setdefault(kind, []).append(finder)
    return finders
