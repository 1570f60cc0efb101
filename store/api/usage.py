"""`usage`: who held how much, for how long."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from hindcast.core.errors import InputError
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.suggest import unknown
from hindcast.core.text.times import iso_time_ns
from hindcast.store.log.positions import index_or_time, latest_ns
from hindcast.store.log.reader import At, Log, LogOrLocation, open_log
from hindcast.store.log.views.as_of import AsOf
from hindcast.store.log.views.usage import holdings

_COLUMNS = {
    "user": "user_name",
    "queue": "queue",
    "app": "app_id",
    "namespace": "namespace",
    "node": "node_id",
}
_PERIODS_NS = {"hour": 3600 * SECOND_NS, "day": 86400 * SECOND_NS}
_ALL_TIME_NS = 2**65  # as one period


def usage(
    log: LogOrLocation, by: str, *, every: str | None = None, start: At | None = None, to: At | None = None
) -> list[dict[str, Any]]:
    """A row for each name and resource: the name under the key `by`, `resource`, and `amount_seconds`.

    With `every`, a row for each UTC hour or day too, whose beginning is `period`. A name that the log does
    not know is None. Placeholders count, and a pod that still runs counts to the log's end.
    """
    if by not in _COLUMNS:
        raise InputError(unknown("grouping", by, _COLUMNS))
    if every is not None and every not in _PERIODS_NS:
        raise InputError(unknown("period", every, _PERIODS_NS))
    sums = defaultdict[tuple[str | None, str], _Integral](
        lambda: _Integral(_PERIODS_NS.get(every or "", _ALL_TIME_NS))
    )
    with open_log(log) as opened, opened.queries() as session:
        start_ns, end_ns = _window_ns(opened, start, to)
        sql = f"""
            select {_COLUMNS[by]}, resource, amount, from_ns, to_ns
            from ({holdings(AsOf(opened.database.dialect, opened.last_idx))}) holdings join shape_amounts using (shape_id)
        """
        with session.stream(sql) as result:
            for name, resource, amount, from_ns, to_ns in result.rows:
                sums[name, resource].add(amount, max(from_ns, start_ns), min(to_ns, end_ns))
    rows = [
        (period_ns if every else 0, name is None, name, resource, amount_ns)
        for (name, resource), integral in sums.items()
        for period_ns, amount_ns in integral.by_period()
    ]
    return [
        {by: name}
        | ({"period": iso_time_ns(period_ns)} if every else {})
        | {"resource": resource, "amount_seconds": amount_ns / SECOND_NS}
        for period_ns, _, name, resource, amount_ns in sorted(rows)
    ]


def _window_ns(log: Log, start: At | None, to: At | None) -> tuple[int, int]:
    start_ns = -(2**63) if start is None else _time_ns(log, start)
    end_ns = 2**63 if to is None else _time_ns(log, to)
    if start_ns > end_ns:
        raise InputError(f"--from {start} is later than --to {to}.")
    return start_ns, end_ns


def _time_ns(log: Log, at: At) -> int:
    idx, at = log.index_of(at), index_or_time(at)  # a time that was pruned is an error, and not an empty bill
    if isinstance(at, str | datetime):
        return latest_ns(at, log.name) // 1000 * 1000
    return log.time_of(idx) if idx else -(2**63)


class _Integral:
    """An amount over time, by period. A pod that runs for months costs no more than a short one."""

    def __init__(self, period_ns: int) -> None:
        self._period_ns = period_ns
        self._changes = Counter[int]()  # of the amount that is held, by the period in which they happen
        self._rest_of_period = Counter[int]()  # those changes, each times what was left of its period

    def add(self, amount: int, from_ns: int, to_ns: int) -> None:
        if from_ns < to_ns:
            for at_ns, change in ((from_ns, amount), (to_ns, -amount)):
                period, elapsed_ns = divmod(at_ns, self._period_ns)
                self._changes[period] += change
                self._rest_of_period[period] += change * (self._period_ns - elapsed_ns)

    def by_period(self) -> Iterator[tuple[int, int]]:
        """The beginning of each period in which something was held, and the amount times nanoseconds."""
        held = 0
        for period in range(min(self._changes, default=0), max(self._changes, default=-1) + 1):
            if total := held * self._period_ns + self._rest_of_period[period]:
                yield period * self._period_ns, total
            held += self._changes[period]
