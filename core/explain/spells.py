"""What an ask waited for, spell by spell, through a stretch of history."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from hindcast.core.explain.answers import Spell
from hindcast.core.explain.blocked import is_waiting, waits_for
from hindcast.core.history import History
from hindcast.core.model.events import Event, Record
from hindcast.core.model.events.observations import Observed
from hindcast.core.model.state import Pod, State

PodName = tuple[str, str]  # partition and key

_IDLE_CYCLE_NS = 100_000_000  # a real scheduler may take this long to notice room


class _Trail:
    """One ask's spells. A blocker that lifts only for an instant, while the books move, has not lifted."""

    def __init__(self) -> None:
        self.pod: Pod | None = None
        self.spells: list[Spell] = []

    def look(self, state: State, pod: Pod | None, step: int, maybe_earlier: bool) -> None:
        if pod is None or not is_waiting(pod):
            return
        if pod is not self.pod:
            self.pod, self.spells = pod, []
        spells, awaited = self.spells, waits_for(pod, state)
        if spells and spells[-1].waited_for == awaited:
            return
        instant_ns = _IDLE_CYCLE_NS if state.imported else 0
        if spells and state.now_ns - spells[-1].from_ns <= instant_ns:
            brief = spells.pop()
            maybe_earlier |= brief.or_earlier
            if not spells:
                spells.append(Spell(awaited, brief.from_idx, brief.from_ns, or_earlier=maybe_earlier))
        if not spells or spells[-1].waited_for != awaited:
            spells.append(Spell(awaited, max(step, pod.idx), state.now_ns, or_earlier=maybe_earlier))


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
            # A state dump reveals a blocker; it does not make one.
            look(step, maybe_earlier=isinstance(record.event, Observed))

    look(state.idx, maybe_earlier=True)
    history.skim(watched())
    for trail in trails.values():
        until_ns = state.now_ns
        for spell in reversed(trail.spells):
            spell.lasted_ns, until_ns = until_ns - spell.from_ns, spell.from_ns
    return {name: trail.spells for name, trail in trails.items()}
