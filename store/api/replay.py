"""Fold a log from its first event, and check every invariant.

A long log is folded in two halves at once. The second starts from a stored snapshot, and its result
counts only if the first half, folded from nothing, arrives at that very state. So no snapshot is trusted.
"""

from typing import NamedTuple

from msgspec import Struct

from hindcast.core.forensics.coverage import Coverage
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.resources import Units
from hindcast.core.model.state import State
from hindcast.core.snapshot import digest
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.execution.workers import has_spare_core, on_spare_core
from hindcast.store.forensics.details import coverage_of
from hindcast.store.log.location import Location
from hindcast.store.log.reader import At, Log, LogOrLocation, open_log

LEAST_EVENTS_TO_HALVE = 400_000  # below this, starting a process costs much of what it saves


class Replayed(Struct, frozen=True):
    events: int
    violations: list[Violation]
    coverage: Coverage | None  # None unless the log was imported
    divergence: None = None  # folding trusts the recorded decisions, so it cannot diverge


class _Verdict(NamedTuple):
    established: list[Violation]
    settling: list[Violation]
    imported: bool


def replay(log: LogOrLocation, *, to: At | None = None, progress: Progress = silent) -> Replayed:
    """Check the events up to `to` (default: all), trusting no projection or snapshot."""
    with open_log(log) as opened:
        last = opened.resolve(to)
        middle = opened.snapshot_before(last // 2) if last >= LEAST_EVENTS_TO_HALVE else 0
        if middle and has_spare_core():
            verdict = _in_halves(opened, middle, last, progress)
        else:
            verdict = _verdict(opened.fold(History(), last, progress))
        # A difference that is still settling is suspect only if no later event can settle it.
        violations = verdict.established + (verdict.settling if last == opened.last_idx else [])
        coverage = coverage_of(opened, last) if verdict.imported else None
        return Replayed(last, opened.violation_rows(violations), coverage)


def _verdict(history: History) -> _Verdict:
    return _Verdict(history.checker.violations, history.checker.provisional(), history.state.imported)


def _in_halves(log: Log, middle: int, last: int, progress: Progress) -> _Verdict:
    with on_spare_core(_second_half, (log.location, middle, last)) as second_half:
        # Only the order of the resource types is borrowed, so that equal amounts are equal numbers.
        history = History(State(Units(log.history_at(middle).state.units.shifts)))
        log.fold(history, middle, progress)
        reached, result = digest(history.snapshot()), second_half()
    if result is not None and result[0] == reached:
        return result[1]
    return _verdict(log.fold(history, last, progress))


def _second_half(task: tuple[Location, int, int]) -> tuple[bytes, _Verdict]:
    location, middle, last = task
    with open_log(location) as log:
        history = log.history_at(middle)
        return digest(history.snapshot()), _verdict(log.fold(history, last))
