"""Where the scheduler stops with an ask, cheaply enough to follow through a stretch of history."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from hindcast.core.explain.answers import Spell
from hindcast.core.explain.scene import sizes_are_known
from hindcast.core.history import History
from hindcast.core.model.events import Event, Record
from hindcast.core.model.events.observations import Observed
from hindcast.core.model.state import Pod, State
from hindcast.core.rules import limits
from hindcast.core.rules.limits import Cap, recorded

Stage = Literal["swap", "not-a-leaf", "winding-down", "placeholder", "limit", "back-off", "node"]
PodName = tuple[str, str]  # partition and key

_IDLE_CYCLE_NS = 100_000_000  # a real scheduler may take this long to notice room
_WAITS_FOR = {
    "swap": "its placeholder's release to be confirmed",
    "not-a-leaf": "its queue to be a leaf again",
    "winding-down": "its timed-out gang to be cleared",
    "placeholder": "a placeholder to replace",
    "back-off": "its application's back-off to end",
}


class Hold(NamedTuple):
    stage: Stage
    waits_for: str


def is_waiting(pod: Pod) -> bool:
    return pod.phase != "allocated"


def is_cluster_cap(cap: Cap) -> bool:
    """Root's maximum is no setting: it is the sum of the nodes."""
    return cap.book.kind == "queue.allocated" and cap.queue == "root"


def headroom_cap(pod: Pod) -> Cap | None:
    cap = limits.headroom_blocker(pod, recorded)
    return None if cap and is_cluster_cap(cap) and not sizes_are_known(pod.app.partition) else cap


def hold_on(pod: Pod, state: State) -> Hold:
    """In the order of the passes: a swap checks no limit, and a reservation ignores a back-off."""
    app = pod.app
    stage: Stage
    if pod.phase == "replacing":
        stage = "swap"
    elif not limits.is_reachable(app) and not state.imported:  # an import's tree is partly inferred
        stage = "not-a-leaf"
    elif limits.is_winding_down(app):
        stage = "winding-down"
    elif limits.waits_for_placeholder(pod):
        stage = "placeholder"
    elif cap := limits.app_count_blocker(app, recorded):
        return Hold("limit", f"a slot under {cap}")
    elif limits.is_backed_off(app) and pod.reserved_node is None:
        stage = "back-off"
    elif cap := headroom_cap(pod):
        return Hold("limit", "room in the cluster" if is_cluster_cap(cap) else f"room under {cap}")
    elif node := pod.reserved_node or pod.spec.required_node:
        return Hold("node", f"room on {node}")
    else:
        return Hold("node", "a node, or something that the log does not show" if state.imported else "a node")
    return Hold(stage, _WAITS_FOR[stage])


class _Trail:
    """One ask's spells. An obstacle that lifts only for an instant, while the books move, has not lifted."""

    def __init__(self) -> None:
        self.pod: Pod | None = None
        self.spells: list[Spell] = []

    def look(self, state: State, pod: Pod | None, step: int, maybe_earlier: bool) -> None:
        if pod is None or not is_waiting(pod):
            return
        if pod is not self.pod:
            self.pod, self.spells = pod, []
        spells, waits_for = self.spells, hold_on(pod, state).waits_for
        if spells and spells[-1].waited_for == waits_for:
            return
        instant_ns = _IDLE_CYCLE_NS if state.imported else 0
        if spells and state.now_ns - spells[-1].from_ns <= instant_ns:
            brief = spells.pop()
            maybe_earlier |= brief.or_earlier
            if not spells:
                spells.append(Spell(waits_for, brief.from_idx, brief.from_ns, or_earlier=maybe_earlier))
        if not spells or spells[-1].waited_for != waits_for:
            spells.append(Spell(waits_for, max(step, pod.idx), state.now_ns, or_earlier=maybe_earlier))


def follow(
    history: History, records: Iterable[Record], pods: Iterable[PodName]
) -> dict[PodName, list[Spell]]:
    """Fold the records, and say what each of the pods waited for along the way."""
    state, trails = history.state, {name: _Trail() for name in pods}

    def look(step: int, maybe_earlier: bool) -> None:
        for (partition_name, key), trail in trails.items():
            if partition := state.partitions.get(partition_name):
                trail.look(state, partition.pods.get(key), step, maybe_earlier)

    def watched() -> Iterator[tuple[int, int, int, Event]]:
        for step, in_step in groupby(records, attrgetter("step")):
            for record in in_step:
                yield record.idx, step, record.at_ns, record.event
            # A state dump reveals an obstacle; it does not make one.
            look(step, maybe_earlier=isinstance(record.event, Observed))

    look(state.idx, maybe_earlier=True)
    history.skim(watched())
    for trail in trails.values():
        until_ns = state.now_ns
        for spell in reversed(trail.spells):
            spell.lasted_ns, until_ns = until_ns - spell.from_ns, spell.from_ns
    return {name: trail.spells for name, trail in trails.items()}
