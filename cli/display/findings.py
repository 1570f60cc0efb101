"""Findings and verdicts, for a person."""

import os
from collections.abc import Iterator, Sequence
from itertools import compress

from hindcast.cli.display.next_steps import (
    NextStep,
    to_browse,
    to_coverage,
    to_diagnose,
    to_waiting,
    without_a_scheduler,
)
from hindcast.cli.display.violations import PodNames, in_words, names_in
from hindcast.cli.output import heading, mention_rest, paragraph, print_columns, say, suggest
from hindcast.core.forensics.coverage import GOOD_FOR, NO_SCHEDULER, Coverage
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
from hindcast.core.text.times import moment
from hindcast.core.text.wording import duration, plural, sentence
from hindcast.store.api.bisect import Bisected
from hindcast.store.api.replay import Replayed
from hindcast.store.forensics.details import FindingDetails, next_steps
from hindcast.store.log.reader import EventRow, Log

_MOST_LISTED = 20
_LONGEST_SOURCE = 600


def show_findings(found: Sequence[Finding], names: PodNames) -> None:
    """A line each."""
    rows = []
    for finding in found[:_MOST_LISTED]:
        v, more = finding.violation, len(finding.violations) - 1
        text = in_words(v, names) + (f" (and {plural(more, 'related violation')})" if more else "")
        rows.append((v.idx, v.certainty, finding.status, text))
    print_columns(("event", "certainty", "status", "what is wrong"), rows, indent=2)
    mention_rest(len(found) - _MOST_LISTED)
    if not all(finding.proven for finding in found):
        say("  A suspected finding may be only a gap in the records, or an update cut off by their end.")


def _show_verdict(result: Replayed | Bisected, found: Sequence[Finding], events: int) -> None:
    if _is_cluster_only(result) and not found:
        say(NO_SCHEDULER, bold=True)
        return say(GOOD_FOR)
    is_bad = result.unfinished or any(finding.proven for finding in found)
    text = verdict(found, events, imported=result.coverage is not None)
    say(text, bold=True, color="red" if is_bad else "green")


def _is_cluster_only(result: Replayed | Bisected) -> bool:
    return result.coverage is not None and result.coverage.cluster_only


def _show_unchecked(coverage: Coverage | None) -> None:
    if coverage is None or coverage.cluster_only:
        return
    say()
    for text in coverage.summary():
        paragraph(text, "")
    if gaps := coverage.gaps:
        first = f"{'the first ' * (len(gaps) > 1)}at event {gaps[0].idx}: {gaps[0].reason}"
        paragraph(f"The records have {plural(len(gaps), 'gap')}, {first}.", "")


def _show_coverage(coverage: Coverage | None) -> None:
    heading("What was checked")
    if coverage is None:
        return say("  Everything, after every step. Hindcast's own scheduler wrote this log.")
    gaps = [(f"Gap at event {gap.idx}", gap.reason) for gap in coverage.gaps]
    print_columns((), coverage.lines() + gaps, indent=2)


def _steps_without_blame(found: Sequence[Finding], result: Replayed | Bisected, log: str) -> list[NextStep]:
    if any(finding.proven for finding in found):
        return [("Which event caused the first?", command_line("bisect", log))]
    if found:
        return [to_diagnose(log)]
    return without_a_scheduler(log) if _is_cluster_only(result) else [to_waiting(log)]


def show_unfinished(unfinished: str | None) -> None:
    if unfinished:
        say(f"This is not the whole answer, because {unfinished}", bold=True, color="red")


def _show_extent(result: Replayed | Bisected) -> None:
    show_unfinished(result.unfinished)
    if result.first_idx > 1:
        say(f"The log was pruned before event {result.first_idx}. Findings that had healed by then are gone.")


def show_replay(result: Replayed, log: Log, with_coverage: bool) -> None:
    found = findings(result.violations)
    _show_verdict(result, found, result.events)
    _show_extent(result)
    if leak := describe_leak(result.violations):
        say(f"Leaked: {leak}.")
    if found:
        say()
        show_findings(found, names_in(log, (finding.violation for finding in found)))
    steps = _steps_without_blame(found, result, log.name)
    if with_coverage:
        _show_coverage(result.coverage)
    else:
        _show_unchecked(result.coverage)
        steps += to_coverage(log.name, result.coverage)
    suggest(*steps)


def show_blame(result: Bisected, log: Log) -> None:
    """The answer of a bisect by the invariants."""
    others, details = result.others, result.details
    if details and result.violation:
        _show_details(details, result.violation, names_in(log, details.finding.violations))
    elif any(finding.proven for finding in others):
        say("No proven violation matches the filters, but the log has others.", bold=True)
    else:
        _show_verdict(result, others, result.bad_idx - max(result.good_idx, result.first_idx - 1))
    if not details:
        _show_extent(result)
    if others:
        heading(plural(len(others), "other finding" if details else "finding"))
        show_findings(others, names_in(log, (finding.violation for finding in others)))
        everything = [*others, details.finding] if details else others
        if leak := describe_leak(v for finding in everything for v in finding.violations):
            say(f"  Leaked in the whole log: {leak}.")
    _show_unchecked(result.coverage)
    if details:
        _show_extent(result)
        steps: list[NextStep] = [to_diagnose(log.name), *next_steps(log.name, details), to_browse(log.name)]
    else:
        steps = _steps_without_blame(others, result, log.name)
    suggest(*steps, *to_coverage(log.name, result.coverage))


def show_search(result: Bisected, log: str) -> None:
    """The answer of a bisect by a query or a command."""
    if result.event is None:
        say(f"The state after event {result.bad_idx} is good, so there is nothing to search.", bold=True)
        say("An earlier state may have been bad and healed. If you know of one, give it as --bad.")
        return show_unfinished(result.unfinished)
    say(f"First bad event: {result.idx}", bold=True, color="red")
    _show_event(result.event)
    if len(result.step) > 1:
        heading("The events that happened together with it")
        _show_events(result.step[:_MOST_LISTED], result.event)
    if result.rows:
        heading("The query then returns")
        print_columns(list(result.rows[0]), [list(row.values()) for row in result.rows], indent=2)
    say()
    say(
        f"Found by binary search in {plural(result.probes, 'test')}, which can miss an earlier bad state that came right again."
    )
    if result.idx == 1:
        say("Even the first event is bad. Check that the test can pass at all.")
    idx = result.event.idx
    suggest(("What did that event change?", command_line("diff", log, idx - 1, idx)))


def _show_details(details: FindingDetails, violation: Violation, names: PodNames) -> None:
    finding = details.finding
    older = violation.message.endswith(OLDER_THAN_LOG)
    label = "The cause is older than the log. First seen at event" if older else "First bad event:"
    say(f"{label} {violation.idx}", bold=True, color="red")
    say(sentence(in_words(violation, names)), bold=True)
    say()
    if details.event.idx != violation.idx:
        say(
            f"That event was pruned before anything cast doubt on it. Event {details.event.idx} showed the damage:"
        )
    _show_event(details.event, *_consequences(details), pod=details.pod)
    if len(details.nearby) > 1:
        heading("Events around it, on the same pod, application or node")
        _show_events(details.nearby, details.event)
    if finding.books:
        heading("The scheduler's totals that are wrong, as they stood when that was certain")
        print_columns(BOOK_COLUMNS, book_rows(finding), indent=2, right=BOOK_COLUMNS[2:])
    if symptoms := [v for v in finding.violations if v is not violation and not v.excess]:
        heading("With the same cause")
        print_columns((), [(f"event {v.idx}", in_words(v, names)) for v in symptoms[:_MOST_LISTED]], indent=2)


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
        ("Time", moment(event.at_ns)),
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
