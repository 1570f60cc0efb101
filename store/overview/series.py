"""How much was in use, and how many asks were pending, at many moments of a log.

Each row of a projection holds over a range of events. One scan sorts the rows by the first and the last
moment that they hold at, and a running sum of those arrivals and departures gives every moment exactly.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from hindcast.core.explain.answers import Kind
from hindcast.store.log.database.text import storable
from hindcast.store.log.reader import Log

_FIRST_RESOURCES = ("vcore", "memory")
_OWNED = {
    "node": "node_id = ?",
    "application": "app_id = ?",
    "queue": "queue in (select queue from queue_ancestors where ancestor = ?)",
}


class ObjectName(NamedTuple):
    kind: Kind
    partition: str
    name: str


def resource_order(name: str) -> tuple[bool, ...]:
    return tuple(name != first for first in _FIRST_RESOURCES)


def resources_of(log: Log) -> list[str]:
    """Every type that something in the log has, the usual ones first."""
    names = log.database.rows("select distinct resource from shape_amounts where amount > 0 order by 1")
    return sorted((name for (name,) in names if name != "count"), key=resource_order)


def owned_by(owner: ObjectName | None) -> tuple[str, list[str]]:
    """A condition on a table of pods, and its parameters."""
    if owner is None:
        return "true", []
    return f"partition_name = ? and {_OWNED[owner.kind]}", [storable(owner.partition), storable(owner.name)]


def usage(log: Log, indexes: Sequence[int], resource: str, owner: ObjectName | None = None) -> list[int]:
    """What allocations held after each of the events, which are in order."""
    condition, names = owned_by(owner)
    rows = f"allocation_spans join shape_amounts using (shape_id) where resource = ? and {condition}"
    return _sums(log, indexes, "amount", rows, storable(resource), *names)


def pending_asks(log: Log, indexes: Sequence[int], owner: ObjectName | None = None) -> list[int]:
    condition, names = owned_by(owner)
    # Most asks come and go between two moments, and dropping them costs less than sorting them.
    moments = sorted(set(indexes))
    outlasts = f"(to_idx is null or to_idx > {_at_next('from_idx', moments, [*moments, moments[-1]])})"
    return _sums(log, indexes, "1", f"ask_spans where {condition} and {outlasts}", *names)


def _sums(log: Log, indexes: Sequence[int], amount: str, rows: str, *parameters: str) -> list[int]:
    moments = sorted(set(indexes))
    numbers = range(len(moments) + 1)
    arrives, leaves = (_at_next(column, moments, numbers) for column in ("from_idx", "to_idx"))
    # One key sorts faster than two.
    sql = f"""
        select {len(numbers)} * ({arrives}) + ({leaves}), sum(cast({amount} as double precision))
        from {rows} and from_idx <= {moments[-1]:d} and (to_idx is null or to_idx > {moments[0]:d})
        group by 1
    """
    changes = [0] * len(numbers)
    for pair, total in log.database.rows(sql, *parameters):
        first, after = divmod(pair, len(numbers))
        changes[first] += int(total)
        changes[after] -= int(total)
    at_moment = dict(zip(moments, accumulate(changes), strict=False))
    return [at_moment[idx] for idx in indexes]


def _at_next(column: str, moments: Sequence[int], values: Sequence[int]) -> str:
    """A binary search in SQL, for the value of the first moment at or after an index.

    There is one more value than there are moments. It is for a later index, and for null.
    """
    if not moments:
        return f"{values[0]:d}"
    middle = len(moments) // 2
    earlier = _at_next(column, moments[:middle], values[: middle + 1])
    later = _at_next(column, moments[middle + 1 :], values[middle + 1 :])
    return f"case when {column} <= {moments[middle]:d} then {earlier} else {later} end"
