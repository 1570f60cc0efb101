"""A stretch of a log laid out from left to right, and the events that stand at points along it."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from hindcast.core.errors import InputError
from hindcast.store.log.positions import At, index_or_time, latest_ns
from hindcast.store.log.reader import Log

_TRIED_EVENTS = 32
_FEWEST_TIMES = 5  # a scenario may happen all in one instant; then events make the better axis
_LOOKED_UP_AT_ONCE = 2000


class Axis(NamedTuple):
    """`start` and `end` are nanoseconds if `by_time`, and otherwise indexes."""

    by_time: bool
    start: int
    end: int

    def share(self, idx: int, at_ns: int) -> float:
        """How far along it an event is. Outside 0 to 1, the event is out of view."""
        return ((at_ns if self.by_time else idx) - self.start) / max(self.end - self.start, 1)


def times_of(log: Log, indexes: Iterable[int]) -> dict[int, int]:
    """The time of each event. One that was pruned, or index 0, has the time of the log's first."""
    wanted, times = set(indexes), dict[int, int]()
    left = iter(sorted({log.first_idx, *wanted}))
    while some := ", ".join(f"{idx:d}" for idx in islice(left, _LOOKED_UP_AT_ONCE)):
        times.update(log.database.rows(f"select idx, at_ns from event_log where idx in ({some})"))
    earliest_ns = times.get(log.first_idx, 0)
    return {idx: times.get(idx, earliest_ns) for idx in wanted}


def axis_between(log: Log, first: int, last: int) -> Axis:
    tried = (first + (last - first) * n // _TRIED_EVENTS for n in range(_TRIED_EVENTS + 1))
    times = times_of(log, tried)
    if len(set(times.values())) >= _FEWEST_TIMES:
        return Axis(True, times[first], times[last])
    return Axis(False, first, last)


def whole_axis(log: Log) -> Axis:
    return axis_between(log, min(log.first_idx, log.last_idx), log.last_idx)


def zoomed(log: Log, whole: Axis, start: At | None, end: At | None) -> Axis:
    """The part of the whole log's axis between two positions."""
    left = whole.start if start is None else max(place_of(log, whole, start), whole.start)
    right = whole.end if end is None else min(place_of(log, whole, end), whole.end)
    if left >= right and (start, end) != (None, None):
        raise InputError(
            f"{log.name}: nothing of the log lies between {start or 'its start'} and {end or 'its end'}."
        )
    return Axis(whole.by_time, left, right)


def place_of(log: Log, axis: Axis, at: At) -> int:
    """A position in the axis's units. A time stays where it is, even if no event has it."""
    at = index_or_time(at)
    if not axis.by_time:
        return log.index_of(at)
    if isinstance(at, str | datetime):
        return latest_ns(at, log.name)
    return times_of(log, [log.index_of(at)])[at]


def indexes_along(log: Log, axis: Axis, parts: int) -> list[int]:
    """The last event by each of the `parts + 1` points that divide the axis evenly."""
    points = [axis.start + (axis.end - axis.start) * n // parts for n in range(parts + 1)]
    if not axis.by_time:
        return points
    # All the binary searches advance together, so that each round is one query.
    ranges = [(log.first_idx, log.last_idx)] * len(points)
    while any(low < high for low, high in ranges):
        middles = [(low + high + 1) // 2 for low, high in ranges]
        times = times_of(log, middles)
        ranges = [
            (middle, high) if times[middle] <= point else (low, max(middle - 1, low))
            for (low, high), middle, point in zip(ranges, middles, points, strict=True)
        ]
    return [low for low, _ in ranges]
