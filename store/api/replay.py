"""Fold a log from its first event, and check the hash chain and every invariant.

A long log is folded in two halves at once. The second starts from a stored snapshot, and its result
counts only if the first half, folded from nothing, arrives at that very state. So no snapshot is trusted.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from hindcast.core.errors import LogWarning
from hindcast.core.forensics.coverage import Coverage
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.snapshot import digest
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.execution.spare_core import has_spare_core, stream_from_spare_core
from hindcast.store.forensics.details import coverage_of
from hindcast.store.log import snapshots
from hindcast.store.log.location import Location
from hindcast.store.log.log_base import verified_base
from hindcast.store.log.reader import At, Log, LogOrLocation, open_log

LEAST_EVENTS_TO_HALVE = 400_000  # below this, starting a process costs much of what it saves


class Replayed(Struct, frozen=True):
    events: int
    violations: list[Violation]
    coverage: Coverage | None  # None unless the log was imported
    divergence: None = None  # folding trusts the recorded decisions, so it cannot diverge
    first_idx: int = 1  # the events before it were pruned
    unfinished: str | None = None  # why the lack of a violation is no all-clear


class _Verdict(NamedTuple):
    established: list[Violation]
    settling: list[Violation]
    imported: bool


def replay(log: LogOrLocation, *, to: At | None = None, progress: Progress = silent) -> Replayed:
    """Check the events up to `to` (default: all), trusting no projection or snapshot."""
    with open_log(log) as opened:
        first, last = opened.first_idx, opened.resolve(to)
        if first > 1:
            verified_base(opened.database)
        is_long = last - first >= LEAST_EVENTS_TO_HALVE
        middle = snapshots.nearest_idx(opened.database, (first + last) // 2, last) if is_long else 0
        if middle and has_spare_core():
            verdict = _in_halves(opened, middle, last, progress)
        else:
            verdict = _verdict(opened.fold_verified(opened.base_history(), last, progress))
        # A difference that is still settling is suspect only if no later event can settle it.
        violations = verdict.established + (verdict.settling if last == opened.last_idx else [])
        coverage = coverage_of(opened, last) if verdict.imported else None
        return Replayed(
            last - first + 1, opened.violation_rows(violations), coverage, None, first, opened.unfinished
        )


def _verdict(history: History) -> _Verdict:
    return _Verdict(history.checker.violations, history.checker.provisional(), history.state.imported)


def _in_halves(log: Log, middle: int, last: int, progress: Progress) -> _Verdict:
    # The result waits for both halves, so they run at the same priority.
    with stream_from_spare_core(_second_half, (log.location, middle, last), niceness=0) as second_half:
        history = log.base_history()
        # Only the order of the resource types is borrowed, so that equal amounts are equal numbers.
        history.state.units.pack(dict.fromkeys(snapshots.resource_types(log.database, middle), 0))
        log.fold_verified(history, middle, progress)
        reached, result = digest(history.snapshot()), next(second_half, None)
    if result is not None and result[0] == reached:
        return result[1]
    return _verdict(log.fold_verified(history, last, progress))


def _second_half(task: tuple[Location, int, int]) -> Iterator[tuple[bytes, _Verdict]]:
    location, middle, last = task
    with warnings.catch_warnings(action="ignore", category=LogWarning), open_log(location) as log:
        history = log.history_at(middle)
        yield digest(history.snapshot()), _verdict(log.fold_verified(history, last))
