"""How far our scheduler agrees with an imported log.

The real one cycles while requests stream in, so the order and the times of its decisions say little.
What is compared is whether each pod was placed, and where.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import Allocated
from hindcast.core.replay.rerun import Difference


class Agreement(Struct, frozen=True):
    """Pods, by how their first placement compares."""

    same_node: int
    other_node: int
    only_recorded: int
    only_decided: int


class PlacementComparison(NamedTuple):
    agreement: Agreement
    difference: Difference | None


def compare_placements(recorded: Iterable[Record], decided: Iterable[Record]) -> PlacementComparison:
    """A pod that only we place parts from the log at the last event recorded by that time."""
    ours: dict[str, Record] = {}
    for record in decided:
        if isinstance(event := record.event, Allocated):
            ours.setdefault(event.key, record)
    seen, differences = set[str](), list[Difference]()
    same = elsewhere = missing = 0
    by_time, reached = iter(ours.values()), dict[int, int]()
    upcoming, last_idx = next(by_time, None), 0
    for record in recorded:
        while upcoming and upcoming.at_ns < record.at_ns:
            reached[upcoming.idx], upcoming = last_idx, next(by_time, None)
        last_idx = record.idx
        if isinstance(event := record.event, Allocated) and event.key not in seen:
            seen.add(event.key)
            other = ours.get(event.key)
            if other and event.node in (None, getattr(other.event, "node", None)):
                same += 1
                continue
            elsewhere, missing = elsewhere + bool(other), missing + (not other)
            differences = differences or [Difference(record.idx, record, other)]
    extra = [record for key, record in ours.items() if key not in seen]
    differences += [Difference(reached.get(record.idx, last_idx), None, record) for record in extra[:1]]
    first = min(differences, key=lambda difference: difference.idx, default=None)
    return PlacementComparison(Agreement(same, elsewhere, missing, len(extra)), first)
