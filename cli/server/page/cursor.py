"""The timeline under every view, and the steps that the cursor can take from where it is."""

from typing import Any, NamedTuple

from hindcast.cli.server.page.background import JobFailure, Underway
from hindcast.cli.server.page.visit import Visit
from hindcast.core.forensics.coverage import Coverage
from hindcast.core.forensics.findings import findings
from hindcast.store.forensics.details import coverage_of
from hindcast.store.log.reader import EventRow, Log
from hindcast.store.overview.axis import Axis
from hindcast.store.report.charts import Chart
from hindcast.store.report.timeline import timeline
from hindcast.store.report.verdict import is_imported


class Cursor(NamedTuple):
    event: EventRow | None  # the last before it
    previous_idx: int | None
    next_idx: int | None
    previous_finding_idx: int | None
    next_finding_idx: int | None
    timeline: Chart | Underway | JobFailure


def cursor_of(visit: Visit) -> Cursor:
    log, idx = visit.log, visit.idx
    in_log = idx >= log.first_idx
    step = log.step_bounds(idx)[0] if in_log else idx
    causes = [finding.violation.idx for finding in visit.found if finding.violation.idx >= log.first_idx]
    return Cursor(
        log.event(idx) if in_log else None,
        step - 1 if in_log else None,
        idx + 1 if idx < log.last_idx else None,
        max((cause for cause in causes if cause < step), default=None),
        min((cause for cause in causes if cause > idx), default=None),
        _timeline(visit),
    )


def coverage(visit: Visit) -> Any:
    """Only an import has any, and finding it takes a scan of the events."""
    return visit.later(visit.background.charts, _coverage) if is_imported(visit.log) else None


def _timeline(visit: Visit) -> Any:
    if isinstance(known := coverage(visit), Underway | JobFailure):
        return known
    gaps = tuple(known.gaps) if known else ()
    return visit.later(visit.background.charts, _chart, visit.axis, visit.resources[0], gaps)


def _coverage(log: Log) -> Coverage | None:
    return coverage_of(log, log.last_idx)


def _chart(log: Log, axis: Axis, resource: str, gaps: tuple[Any, ...]) -> Chart:
    return timeline(log, axis, resource, findings(log.violations()), gaps)
