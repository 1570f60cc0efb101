"""The timeline under every view, and the steps that the cursor can take from where it is."""

from typing import Any, NamedTuple

from hindcast.cli.server.page.background import JobFailure, Underway
from hindcast.cli.server.page.visit import Visit
from hindcast.store.log.reader import EventRow
from hindcast.store.report.charts import Chart
from hindcast.store.report.timeline import SAMPLES, timeline, with_coverage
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
    background = visit.background
    return visit.later(background.scans, background.coverage.of) if is_imported(visit.log) else None


def _timeline(visit: Visit) -> Any:
    axis, resource, (found, digest) = visit.axis, visit.resources[0], visit.grouped
    # A long log is not charted again until it has grown or been pruned by about the width of a sample.
    grain = 1 << ((axis.end - axis.start) // SAMPLES // 2).bit_length()
    stretch = (
        (axis, visit.log.last_idx) if visit.is_small else (grain, axis.start // grain, axis.end // grain)
    )
    chart = visit.later(
        visit.background.charts, timeline, axis, resource, found, key=(stretch, resource, digest)
    )
    known = coverage(visit)
    for part in (chart, known):
        if isinstance(part, Underway | JobFailure):
            return part
    return with_coverage(visit.log, chart, axis, known)
