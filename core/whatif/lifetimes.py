"""When each pod was asked for, placed and ended. Recordings and re-runs are measured alike, by this."""

from msgspec import Struct

from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Termination
from hindcast.core.model.events.decisions import AskRemoved, NodeRemoved, Released, Started
from hindcast.core.model.events.observations import Gap
from hindcast.core.model.resources import Amount, Quantities
from hindcast.core.model.state import App, Pod

Name = tuple[str, str]  # a partition, and a pod, application or queue in it
Change = tuple[int, Quantities]  # when, and by how much

UNKNOWN_QUEUE = "(unknown)"


class Lifetime(Struct, eq=False):
    """One pod from its ask to its end, through any restarts of the scheduler."""

    partition: str
    key: str
    app: str
    queue: str
    asked_ns: int
    placeholder: bool = False
    after_gang: bool = False  # it was asked for once all its application's placeholders stood
    recovered: bool = False  # it arrived already placed, so its wait is unknown
    again: bool = False  # it finishes the work of a pod that only the re-run took off its node
    node: str | None = None
    placed_ns: int | None = None
    placed_idx: int = 0
    ended_ns: int | None = None
    ended_idx: int = 0
    reason: Termination | None = None
    ended_with_node: bool = False

    @property
    def preempted(self) -> bool:
        return self.reason == "PREEMPTED_BY_SCHEDULER" and self.placed_ns is not None

    def wait_ns(self, end_ns: int) -> int:
        return next(at for at in (self.placed_ns, self.ended_ns, end_ns) if at is not None) - self.asked_ns


class LifetimeTracker:
    def __init__(self, history: History) -> None:
        self._state = history.state
        self.all: list[Lifetime] = []  # in the order of their asks
        self.usage: dict[Name, list[Change]] = {}  # by queue
        self.capacity: list[Change] = []
        self.rejections: list[tuple[int, Name]] = []  # of applications, with the index
        self._present: dict[Pod, Lifetime] = {}
        self._awaited: dict[tuple[str, str, str], Lifetime] = {}
        self._held: dict[Pod, tuple[Name, Amount]] = {}
        self._rejected: set[App] = set()
        self._capacity: Amount = 0
        history.listeners.append(self._follow)

    def expect(self, lifetime: Lifetime) -> None:
        """Begin a lifetime before the scheduler hears of its pod."""
        self.all.append(lifetime)
        self._awaited[lifetime.partition, lifetime.app, lifetime.key] = lifetime

    def _follow(self, records: list[Record], touched: Touched) -> None:
        for pod in touched.pods:
            if pod in self._present or not pod.gone:
                self._update(self._present.get(pod) or self._begin(pod), pod, records)
                self._meter(pod)
        for app in touched.apps:
            if app.state == "Rejected" and app not in self._rejected:
                self._rejected.add(app)
                self.rejections.append((self._state.idx, (app.partition.name, app.id)))
        capacity = sum(partition.capacity for partition in self._state.partitions.values())
        if capacity != self._capacity:
            self.capacity.append((self._state.now_ns, self._state.units.unpack(capacity - self._capacity)))
            self._capacity = capacity

    def _begin(self, pod: Pod) -> Lifetime:
        app, name = pod.app, (pod.app.partition.name, pod.app.id, pod.key)
        if name not in self._awaited:
            after_gang = bool(app.placeholder.recounted) and not gang_is_pending(app)
            lifetime = Lifetime(
                name[0], pod.key, app.id, UNKNOWN_QUEUE, self._state.now_ns, after_gang=after_gang
            )
            lifetime.recovered = pod.spec.recovered
            self.expect(lifetime)
        lifetime = self._present[pod] = self._awaited.pop(name)
        lifetime.ended_ns, lifetime.ended_idx = None, 0
        return lifetime

    def _update(self, lifetime: Lifetime, pod: Pod, records: list[Record]) -> None:
        state = self._state
        lifetime.queue, lifetime.placeholder = pod.app.queue or UNKNOWN_QUEUE, pod.spec.placeholder
        if pod.phase == "allocated":
            lifetime.node = pod.node
            if lifetime.placed_ns is None:
                lifetime.placed_ns, lifetime.placed_idx = pod.placed_ns, pod.placed_idx
        elif pod in self._held:  # its bind failed
            lifetime.placed_ns, lifetime.placed_idx = None, 0
        lifetime.reason = pod.releasing
        if pod.gone:
            del self._present[pod]
            lifetime.ended_ns, lifetime.ended_idx = state.now_ns, state.idx
            for event in (record.event for record in records):
                if isinstance(event, Released | AskRemoved) and event.key == pod.key:
                    lifetime.reason = pod.releasing or event.reason
                elif isinstance(event, NodeRemoved):
                    lifetime.ended_with_node = event.node == lifetime.node
                elif isinstance(event, Started | Gap):
                    self._awaited[lifetime.partition, lifetime.app, lifetime.key] = lifetime

    def _meter(self, pod: Pod) -> None:
        before, queue = self._held.pop(pod, None), (pod.app.partition.name, pod.app.queue or UNKNOWN_QUEUE)
        if pod.phase == "allocated" and not pod.gone:
            self._held[pod] = queue, pod.size
        if before != (after := self._held.get(pod)):
            for held, sign in ((before, -1), (after, 1)):
                if held:
                    change = self._state.now_ns, self._state.units.unpack(sign * held[1])
                    self.usage.setdefault(held[0], []).append(change)


def gang_is_pending(app: App) -> bool:
    return any(pod.spec.placeholder and pod.phase == "pending" for pod in app.pods.values())
