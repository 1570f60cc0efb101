"""Gathers from a log what a person needs beside a finding: the events around it, and what was checked."""

from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec import Struct

from hindcast.core.forensics.coverage import EVENT_TYPES, Coverage, coverage
from hindcast.core.forensics.findings import Finding
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import KINDS
from hindcast.core.model.events import Record
from hindcast.core.model.events.observations import Covered
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.shell import command_line
from hindcast.store.forensics.rows import as_record
from hindcast.store.log.reader import EventRow, Log

_OF_THE_SUBJECT = 5  # events on each side of the blamed one
_OF_THE_REST = 2
_SEARCHED = 200
_PROOFS = ("commit_failed", "observed", "pod_disputed")


class FindingDetails(Struct, frozen=True):
    """A finding with its evidence."""

    finding: Finding
    event: EventRow  # the blamed one, or `detected` if that was pruned before it came under suspicion
    detected: EventRow  # the one at which the violation was established
    nearby: list[EventRow]  # the blamed one, and those around it that touch the same objects
    lasted_ns: int  # until it healed, or the log ended
    query: str  # shows the damage, on the state after `detected`
    first_idx: int = 1  # of the log: no state can be shown from before it
    pod: str | None = None  # namespace/name, if the log names the violation's pod


def finding_details(log: Log, finding: Finding, violation: Violation | None = None) -> FindingDetails:
    """`violation` is the one to blame, if not the finding's own."""
    violation = violation or finding.violation
    event = log.event(violation.idx if log.holds(violation.idx) else violation.detected_idx)
    healed = finding.last_healed
    ended = log.event(healed.healed_idx if healed and healed.healed_idx else log.last_idx)
    marked = {event.step, event.idx, *sorted({v.idx for v in finding.violations})[:_OF_THE_SUBJECT]}
    detected = log.event(violation.detected_idx)
    if detected.type in _PROOFS:  # any other only moved the clock past the settling time
        marked.add(detected.idx)
    if healed:
        marked.add(ended.idx)
    nearby = {
        row.idx: row for row in (*map(log.event, filter(log.holds, marked)), *_around(log, violation, event))
    }
    in_order = [nearby[idx] for idx in sorted(nearby)]
    lasted_ns = ended.at_ns - event.at_ns
    query, pod = _query(violation), _pod_name(log, violation.alloc_key)
    return FindingDetails(finding, event, detected, in_order, lasted_ns, query, log.first_idx, pod)


def _pod_name(log: Log, key: str | None) -> str | None:
    for row in log.events(key=key, limit=_SEARCHED) if key else ():
        if name := row.body.get("pod"):
            return "/".join(filter(None, (row.body.get("namespace"), name)))
    return None


def next_steps(log_name: str, details: FindingDetails) -> list[tuple[str, str]]:
    """Commands that show the damage, and what the blamed step changed, each after what it is for."""
    at, event = max(details.detected.idx, details.first_idx), details.event
    steps = [("See the damage in SQL:", command_line("sql", log_name, details.query, "--at", at))]
    if event.step >= details.first_idx:
        steps.append(
            ("What did that event change?", command_line("diff", log_name, event.step - 1, event.idx))
        )
    return steps


def coverage_of(log: Log, last: int) -> Coverage | None:
    """What the sources of an imported log let us check, up to an event."""
    return coverage(coverage_records(log, log.first_idx, last), log.event(last).at_ns) if last else None


def coverage_records(log: Log, first: int, last: int) -> Iterator[Record]:
    """The events that coverage depends on. At a pruned log's start, one stands for those before the cut."""
    if first == log.first_idx and (covered := covered_at_cut(log)):
        yield Record(first - 1, first - 1, log.time_of(first - 1), covered)
    yield from map(as_record, log.events(first, last, types=EVENT_TYPES))


def is_cluster_only(log: Log) -> bool:
    """Whether it has Kubernetes' objects and nothing from a scheduler: no book was ever followed or read."""
    uncovered, ended = log.database.rows("select count(*), count(to_idx) from uncovered_spans")[0]
    was_read = log.database.rows("select 1 from observed_spans limit 1")
    return (uncovered, ended) == (len(KINDS), 0) and not was_read


def covered_at_cut(log: Log) -> Covered | None:
    """What the sources of a pruned import were reporting where it now begins."""
    rows = log.events(1, log.first_idx - 1, types=["covered"], newest_first=True, limit=1)
    return next((msgspec.convert(row.body, Covered) for row in rows), None)


def _around(log: Log, violation: Violation, blamed: EventRow) -> Iterator[EventRow]:
    app, node, key = violation.app_id, violation.node_id, violation.alloc_key
    for first, last, backwards in ((1, blamed.idx - 1, True), (blamed.idx + 1, log.last_idx, False)):
        outwards = partial(log.events, first, last, newest_first=backwards)
        if key:
            yield from outwards(key=key, limit=_OF_THE_SUBJECT)
        if not (app or node):
            continue
        rows = list(outwards(app=app, node=node, any_of=True, limit=_SEARCHED))
        # Other pods' comings and goings would bury the story.
        own = [row for row in rows if not row.alloc_key]
        if key:
            yield from [row for row in own if abs(row.at_ns - blamed.at_ns) <= SECOND_NS][:_OF_THE_REST]
        else:
            yield from own[:_OF_THE_SUBJECT] + [row for row in rows if row.alloc_key][:_OF_THE_REST]


def _query(violation: Violation) -> str:
    if violation.rule == "orphan" and violation.node_id:
        unheld = "alloc_key not in (select alloc_key from allocations)"
        return f"select * from node_allocations where node_id = {_literal(violation.node_id)} and {unheld}"
    if violation.rule in ("unbound", "uncounted", "uncounted-foreign") and violation.alloc_key:
        view = "pods" if violation.origin else "events"  # in our own logs, the requests stand for the pods
        return f"select * from {view} where alloc_key = {_literal(violation.alloc_key)}"
    if violation.book:
        return "select * from books where recorded <> recounted"
    if violation.invariant in ("idle", "starved") and violation.alloc_key:
        return f"select * from asks where alloc_key = {_literal(violation.alloc_key)}"
    if violation.app_id:
        return f"select * from allocations_history where app_id = {_literal(violation.app_id)}"
    return f"select * from books where scope = 'queue' and name = {_literal(violation.queue or 'root')}"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
