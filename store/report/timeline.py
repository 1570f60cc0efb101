"""The chart of a whole cluster over time: usage, pending work, findings, gaps and restarts."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate

from hindcast.core.forensics.coverage import Coverage
from hindcast.core.forensics.findings import Finding, what_is_wrong
from hindcast.core.forensics.narration import abbreviate
from hindcast.core.text.wording import figure
from hindcast.store.log.reader import Log
from hindcast.store.overview.axis import Axis, indexes_along, times_of
from hindcast.store.overview.series import ObjectName, pending_asks, usage
from hindcast.store.report.charts import Chart, Lane, Mark, Point, Series, layers, percent, ticks

SAMPLES = 500
_MOST_MARKS = 200  # of each kind
_USAGE_BOOKS = {"node": "node.allocated", "queue": "queue.allocated", "application": "app.allocated"}


def usage_chart(
    log: Log, axis: Axis, resource: str, owner: ObjectName | None = None, found: Sequence[Finding] = ()
) -> Chart:
    """What the pods hold, with what the findings have leaked drawn on top of it, and the asks that wait."""
    indexes = indexes_along(log, axis, SAMPLES)
    used = usage(log, indexes, resource, owner)
    booked = [
        amount + leaked for amount, leaked in zip(used, _leaked(found, indexes, resource, owner), strict=True)
    ]
    held: Series = ("recounted", _points(used))
    series = layers(held) if booked == used else layers(("leaked", _points(booked)), held)
    scale = f"up to {figure(resource, max(booked))}"
    lanes = [Lane(f"{resource} in use", scale, series, tall=True)]
    if owner is None or owner.kind != "node":
        asks = pending_asks(log, indexes, owner)
        lanes.append(
            Lane(
                "Pending",
                f"up to {max(asks):,}" if any(asks) else "none seen",
                layers(("pending", _points(asks))),
            )
        )
    return Chart(f"{resource} in use, and pending asks", lanes, ticks(axis))


def timeline(log: Log, axis: Axis, resource: str, found: Sequence[Finding]) -> Chart:
    restarts = log.database.rows("select idx from restart_log where idx <= ? order by idx", log.last_idx)
    marks = [
        *_marks(log, axis, "restart", [(idx, idx, "The scheduler restarted") for (idx,) in restarts]),
        *_marks(log, axis, "suspected", [_period(log, finding) for finding in found if not finding.proven]),
        *_marks(log, axis, "proven", [_period(log, finding) for finding in found if finding.proven]),
    ]
    return usage_chart(log, axis, resource, found=found)._replace(marks=marks)


def with_coverage(log: Log, chart: Chart, axis: Axis, coverage: Coverage | None) -> Chart:
    """A timeline with its gaps, and without a lane that the log's sources say nothing about."""
    if coverage is None:
        return chart
    restarts = {idx for (idx,) in log.database.rows("select idx from restart_log")}
    gaps = [(gap.idx, gap.idx, f"Gap: {gap.reason}") for gap in coverage.gaps if gap.idx not in restarts]
    lanes = chart.lanes[:1] if coverage.of_yarn else chart.lanes  # a ResourceManager logs no requests
    return chart._replace(lanes=lanes, marks=[*_marks(log, axis, "gap", gaps), *chart.marks])


def _points(values: Sequence[int]) -> list[Point]:
    return [(n / SAMPLES, value) for n, value in enumerate(values)]


def _leaked(
    found: Sequence[Finding], indexes: Sequence[int], resource: str, owner: ObjectName | None
) -> list[int]:
    """For the cluster, what its nodes or its queues have lost, whichever is more: one leak is often in both."""
    changes = {book: [0] * (len(indexes) + 1) for book in _USAGE_BOOKS.values()}
    for v in (violation for finding in found for violation in finding.violations):
        if owner is None:
            counted = v.book == "node.allocated" or (v.book, v.queue) == ("queue.allocated", "root")
        else:
            counted = (v.book, v.partition, v.book_owner) == (
                _USAGE_BOOKS[owner.kind],
                owner.partition,
                owner.name,
            )
        if (
            v.book
            and counted
            and v.certainty == "proven"
            and (excess := (v.excess or {}).get(resource, 0)) > 0
        ):
            changes[v.book][bisect_left(indexes, v.idx)] += excess
            changes[v.book][-1 if v.healed_idx is None else bisect_left(indexes, v.healed_idx)] -= excess
    return list(map(max, *map(accumulate, changes.values())))[:-1]


def _marks(log: Log, axis: Axis, kind: str, periods: Sequence[tuple[int, int, str]]) -> Iterable[Mark]:
    """Of the marks that would be drawn on top of each other, the first is kept."""
    times = times_of(log, (idx for first, last, _ in periods for idx in (first, last)))
    drawn: dict[int, Mark] = {}
    for first, last, text in periods:
        start, end = axis.share(first, times[first]), axis.share(last, times[last])
        if end >= 0 and start <= 1:
            mark = Mark(kind, percent(start), percent(end), text, first)
            kept = drawn.setdefault(slot := round(mark.start * _MOST_MARKS / 100), mark)
            drawn[slot] = kept._replace(end=max(kept.end, mark.end))
    return drawn.values()


def _period(log: Log, finding: Finding) -> tuple[int, int, str]:
    healed, violation = finding.last_healed, finding.violation
    last = healed.healed_idx if healed and healed.healed_idx else log.last_idx
    return violation.idx, last, f"{violation.certainty.capitalize()}: {abbreviate(what_is_wrong(violation))}"
