"""Name the first bad event: exactly for the invariants, by binary search for a user's own test."""

import os
import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.forensics.coverage import Coverage
from hindcast.core.forensics.findings import Finding, findings, precedence
from hindcast.core.invariants.violations import INVARIANTS, Violation
from hindcast.core.model.books import levels
from hindcast.core.text.suggest import quoted, unknown
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.forensics.details import FindingDetails, coverage_of, finding_details
from hindcast.store.forensics.names import require_known
from hindcast.store.log.location import Location
from hindcast.store.log.reader import At, EventRow, Log, LogOrLocation, open_log

_ROWS_KEPT = 5
_SHELL_COULD_NOT_RUN = (126, 127)
_STANDARD_ERROR = 2


class Bisected(Struct, frozen=True, kw_only=True):
    """`idx` is None if nothing after `good_idx` and up to `bad_idx` is bad."""

    idx: int | None = None
    event: EventRow | None = None
    violation: Violation | None = None
    probes: int = 0
    exact: bool  # False for a binary search, which can miss a bad state that healed
    good_idx: int
    bad_idx: int
    # For the invariants.
    details: FindingDetails | None = None
    others: list[Finding] = []  # the rest of the log's findings, whether or not they match the filters
    coverage: Coverage | None = None
    # For a binary search.
    step: list[EventRow] = []  # the first bad step
    rows: list[dict[str, Any]] = []  # the first few that the query returns after it
    # Of the log.
    first_idx: int = 1  # the events before it were pruned
    unfinished: str | None = None  # why the lack of a bad event is no all-clear


def bisect(
    log: LogOrLocation,
    *,
    invariant: str | None = None,
    open_only: bool = False,
    queue: str | None = None,
    node: str | None = None,
    app: str | None = None,
    sql: str | None = None,
    run: str | None = None,
    good: At | None = None,
    bad: At | None = None,
    progress: Progress = silent,
) -> Bisected:
    """Find the earliest cause of a proven violation that matches every filter.

    With `sql` a state is bad if the query returns a row instead, and with `run` if that shell command
    exits non-zero. Only events after `good` and up to `bad` are blamed.
    """
    filtered = open_only or any(name is not None for name in (invariant, queue, node, app))
    if (sql is not None) + (run is not None) + filtered > 1:
        raise InputError("choose one test: --sql, --run, or the built-in checks with their filters.")
    if invariant is not None and invariant not in INVARIANTS:
        raise InputError(unknown("invariant", invariant, INVARIANTS))
    with open_log(log) as opened:
        good_idx, bad_idx = 0 if good is None else opened.resolve(good), opened.resolve(bad)
        if good_idx >= bad_idx and (good is not None or bad is not None):
            raise InputError(
                f"{opened.name}: --good (event {good_idx}) must be before --bad (event {bad_idx})."
            )
        if sql is not None:
            return _by_query(opened, sql, good_idx, bad_idx, progress)
        if run is not None:
            return _search(opened, lambda idx: _fails(run, opened.location, idx), good_idx, bad_idx, progress)
        violations = opened.violations()
        in_queue = _queue_filter(opened, queue)
        matching = (
            v
            for v in violations
            if v.certainty == "proven"
            and good_idx < v.idx <= bad_idx
            and not (open_only and v.healed_idx is not None)
            and invariant in (None, v.invariant)
            and node in (None, v.node_id)
            and app in (None, v.app_id)
            and in_queue(v)
        )
        first = min(matching, key=precedence, default=None)
        if first is None:
            require_known(opened, application=app, node=node, queue=queue)
        return _blame(opened, first, findings(violations), good_idx, bad_idx)


def _queue_filter(log: Log, queue: str | None) -> Callable[[Violation], bool]:
    """A violation is in a queue if its book, or its application, is there or below."""
    if queue is None:
        return lambda violation: True
    with log.queries() as session:
        homes = session.run("select distinct partition_name, app_id, queue from apps_history").rows
    apps = {(partition, app) for partition, app, home in homes if queue in levels(home)}
    return lambda v: queue in levels(v.queue) or (v.partition, v.app_id) in apps


def _blame(log: Log, first: Violation | None, found: list[Finding], good_idx: int, bad_idx: int) -> Bisected:
    own = next((finding for finding in found if any(v is first for v in finding.violations)), None)
    details = finding_details(log, own, first) if own else None
    return Bisected(
        idx=first.idx if first else None,
        event=details.event if details and first and details.event.idx == first.idx else None,
        violation=first,
        exact=True,
        good_idx=good_idx,
        bad_idx=bad_idx,
        details=details,
        others=[finding for finding in found if finding is not own],
        coverage=coverage_of(log, log.last_idx),
        first_idx=log.first_idx,
        unfinished=log.unfinished,
    )


def _by_query(log: Log, sql: str, good_idx: int, bad_idx: int, progress: Progress) -> Bisected:
    rows: list[dict[str, Any]] = []
    with log.queries() as session:

        def returns_rows(idx: int) -> bool:
            # Each bad probe is earlier than the one before, so the rows kept are the first bad step's.
            if found := session.run(sql, at=idx, limit=_ROWS_KEPT).objects():
                rows[:] = found
            return bool(found)

        result = _search(log, returns_rows, good_idx, bad_idx, progress)
    result.rows.extend(rows)
    return result


def _fails(command: str, log: Location, idx: int) -> bool:
    environment = os.environ | {"HINDCAST_LOG": os.fspath(log), "HINDCAST_AT": str(idx)}
    # What it prints is not our result, and must not end up inside our JSON.
    status = subprocess.call(
        command, shell=True, env=environment, stdin=subprocess.DEVNULL, stdout=_STANDARD_ERROR
    )
    if status in _SHELL_COULD_NOT_RUN:
        raise InputError(f"the shell could not find or execute {quoted(command)} (exit status {status}).")
    return status != 0


def _search(
    log: Log, is_bad: Callable[[int], bool], good_idx: int, bad_idx: int, progress: Progress
) -> Bisected:
    """Probes only the ends of steps. The state before the first event is taken to be good."""
    good_idx = max(good_idx, log.first_idx - 1)
    result = partial(
        Bisected,
        exact=False,
        good_idx=good_idx,
        bad_idx=bad_idx,
        first_idx=log.first_idx,
        unfinished=log.unfinished,
    )
    probes, most = 0, (bad_idx - good_idx).bit_length() + 2

    def probe(idx: int) -> bool:
        nonlocal probes
        progress("Searching", probes, most)
        probes += 1
        return is_bad(idx)

    if not bad_idx or not probe(bad_idx):
        return result(probes=probes)
    if good_idx and probe(good_idx):
        if good_idx < log.first_idx:
            raise log.pruned("the earliest state that is left is bad already, and what made it so")
        raise InputError(
            f"{log.name}: the state after event {good_idx} is already bad; give an earlier --good."
        )
    last_good, first_bad = good_idx, log.step_bounds(bad_idx)
    while last_good + 1 < first_bad[0]:
        middle = log.step_bounds((last_good + first_bad[0]) // 2)
        if probe(middle[1]):
            first_bad = middle
        else:
            last_good = middle[1]
    step = list(log.events(*first_bad))
    return result(idx=step[0].idx, event=step[0], probes=probes, step=step)
