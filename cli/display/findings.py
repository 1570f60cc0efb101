"""Findings and verdicts, for a person."""

import os
from collections.abc import Iterator, Sequence
from itertools import compress

from hindcast.cli.output import heading, print_columns, say
from hindcast.core.forensics.coverage import Coverage
from hindcast.core.forensics.findings import (
    BOOK_COLUMNS,
    Finding,
    book_rows,
    describe_leak,
    findings,
    verdict,
)
from hindcast.core.forensics.narration import abbreviate, narrate
from hindcast.core.invariants.evidence import OLDER_THAN_LOG
from hindcast.core.invariants.violations import Violation
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import duration, plural
from hindcast.store.api.bisect import Bisected
from hindcast.store.api.replay import Replayed
from hindcast.store.forensics.details import FindingDetails, next_steps
from hindcast.store.log.reader import EventRow

_MOST_LISTED = 20
_MOST_GAPS = 3
_LONGEST_SOURCE = 600


def show_findings(found: Sequence[Finding]) -> None:
    """A line each."""
    rows = []
    for finding in found[:_MOST_LISTED]:
        v, more = finding.violation, len(finding.violations) - 1
        text = v.message + (f" (and {plural(more, 'related violation')})" if more else "")
        rows.append((v.idx, v.certainty, finding.status, v.invariant, text))
    print_columns(("event", "certainty", "status", "invariant", "what"), rows, indent=2)
    if len(found) > _MOST_LISTED:
        say(f"  ...and {len(found) - _MOST_LISTED:,} more; --json lists them all.")
    if not all(finding.proven for finding in found):
        say("  A suspected finding may be only a gap in the records, or an update cut off by their end.")


def show_coverage(coverage: Coverage | None) -> None:
    if coverage is None:
        return
    heading("This log was imported, so only the books that its sources report could be checked")
    gaps = [(f"Gap at event {gap.idx}", gap.reason) for gap in coverage.gaps[:_MOST_GAPS]]
    if len(coverage.gaps) > _MOST_GAPS:
        gaps.append(("More gaps", f"{len(coverage.gaps) - _MOST_GAPS:,}"))
    print_columns((), coverage.lines() + gaps, indent=2)


def show_unfinished(unfinished: str | None) -> None:
    if unfinished:
        say(f"This is not the whole answer, because {unfinished}", bold=True, color="red")


def _show_extent(result: Replayed | Bisected) -> None:
    show_unfinished(result.unfinished)
    if result.first_idx > 1:
        say(f"The log was pruned before event {result.first_idx}. Findings that had healed by then are gone.")


def show_replay(result: Replayed, log: str) -> None:
    found = findings(result.violations)
    proven = any(finding.proven for finding in found)
    text = verdict(found, result.events, imported=result.coverage is not None)
    say(text, bold=True, color="red" if proven or result.unfinished else "green")
    _show_extent(result)
    if leak := describe_leak(result.violations):
        say(f"Leaked: {leak}.")
    if found:
        say()
        show_findings(found)
    show_coverage(result.coverage)
    if proven:
        _suggest(command_line("bisect", log))


def show_blame(result: Bisected, log: str) -> None:
    """The answer of a bisect by the invariants."""
    others = result.others
    if result.details and result.violation:
        _show_details(result.details, result.violation)
    elif any(finding.proven for finding in others):
        say("No proven violation matches the filters, but the log has others.", bold=True)
    else:
        events = result.bad_idx - max(result.good_idx, result.first_idx - 1)
        text = verdict(others, events, imported=result.coverage is not None)
        say(text, bold=True, color="red" if result.unfinished else "green")
    if not result.details:
        _show_extent(result)
    if others:
        heading(plural(len(others), "other finding" if result.details else "finding"))
        show_findings(others)
        everything = [*others, result.details.finding] if result.details else others
        if leak := describe_leak(v for finding in everything for v in finding.violations):
            say(f"  Leaked in the whole log: {leak}.")
    show_coverage(result.coverage)
    if result.details:
        _show_extent(result)
        _suggest(*next_steps(log, result.details), command_line("report", log, "--out", "report.html"))


def show_search(result: Bisected, log: str) -> None:
    """The answer of a bisect by a query or a command."""
    if result.event is None:
        say(f"The state after event {result.bad_idx} is good, so there is nothing to search.", bold=True)
        say("An earlier state may have been bad and healed. If you know of one, give it as --bad.")
        return show_unfinished(result.unfinished)
    say(f"First bad event: {result.idx}", bold=True, color="red")
    _show_event(result.event)
    if len(result.step) > 1:
        heading("Its step")
        _show_events(result.step[:_MOST_LISTED], result.event)
    if result.rows:
        heading("The query then returns")
        print_columns(list(result.rows[0]), [list(row.values()) for row in result.rows], indent=2)
    say()
    say(
        f"Found by binary search in {plural(result.probes, 'probe')}: an earlier bad state that healed can be missed."
    )
    if result.idx == 1:
        say("Even the first step is bad. Check that the test can pass at all.")
    _suggest(command_line("diff", log, result.event.idx - 1, result.event.idx))


def _suggest(*commands: str) -> None:
    heading("Look further")
    for command in commands:
        say(f"  {command}")


def _show_details(details: FindingDetails, violation: Violation) -> None:
    finding = details.finding
    older = violation.message.endswith(OLDER_THAN_LOG)
    label = "The cause is older than the log. First seen at event" if older else "First bad event:"
    say(f"{label} {violation.idx}", bold=True, color="red")
    say(f"{violation.invariant}: {violation.message}", bold=True)
    say()
    if details.event.idx != violation.idx:
        say(
            f"That event was pruned before anything cast doubt on it. Event {details.event.idx} showed the damage:"
        )
    _show_event(details.event, *_consequences(details), pod=details.pod)
    if len(details.nearby) > 1:
        heading("Events around it, on the same objects")
        _show_events(details.nearby, details.event)
    if finding.books:
        heading("What the books say, when the difference was established")
        print_columns(BOOK_COLUMNS, book_rows(finding), indent=2, right=BOOK_COLUMNS[2:])
    if symptoms := [v for v in finding.violations if v is not violation and not v.excess]:
        heading("With the same cause")
        print_columns((), [(v.idx, v.invariant, v.message) for v in symptoms[:_MOST_LISTED]], indent=2)


def _consequences(details: FindingDetails) -> Iterator[tuple[str, str]]:
    finding, detected = details.finding, details.detected
    if detected.step != details.event.step:
        yield "Proven", f"at event {detected.idx}{_later(detected.at_ns - details.event.at_ns)}"
    status = finding.status if finding.last_healed else "still open when the log ends"
    yield "Status", status + _later(details.lasted_ns)
    if leak := describe_leak(finding.violations):
        yield "Leaked", leak


def _later(span_ns: int) -> str:
    return f", {duration(span_ns)} later" if span_ns else ""


def _show_event(event: EventRow, *more: tuple[str, str], pod: str | None = None) -> None:
    source = event.source or ""
    lines = [
        ("Pod", pod),
        ("Event", f"{event.type} {narrate(event.body)}"),
        ("Time", event.time),
        ("Source", event.origin),
        ("", source[:_LONGEST_SOURCE].replace("\t", "  ") + ("..." if source[_LONGEST_SOURCE:] else "")),
    ]
    print_columns((), [line for line in (*lines, *more) if line[1]], indent=2)


def _show_events(events: Sequence[EventRow], blamed: EventRow) -> None:
    rows = []
    for row in events:
        since_ns = row.at_ns - blamed.at_ns
        when = f"{'+' if since_ns > 0 else ''}{duration(since_ns)}" if since_ns else ""
        mark, origin = ">" if row.idx == blamed.idx else "", os.path.basename(row.origin or "")
        rows.append((mark, row.idx, when, origin, row.type, abbreviate(narrate(row.body))))
    header = ("", "event", "when", "source", "type", "what")
    used = [any(column) for column in zip(*rows, strict=True)]
    print_columns(list(compress(header, used)), [list(compress(row, used)) for row in rows], right=("when",))
