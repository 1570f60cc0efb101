"""A diagnosis, for a person: what the bug is, how sure we are, and what to do."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hindcast.cli.display.findings import show_unfinished
from hindcast.cli.display.reproduction import mention_rest, show_events
from hindcast.cli.output import heading, print_columns, print_facts, say
from hindcast.core.diagnosis.candidates import Candidate, RuledOut
from hindcast.core.diagnosis.versions import describe_version
from hindcast.core.invariants.violations import Violation
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural
from hindcast.store.api.diagnose import Diagnosed
from hindcast.store.forensics.diagnosis import Match, Unknown

_MOST_LISTED = 10
_MOST_UNEXPLAINED = 5
_Named = TypeVar("_Named", Match, Candidate, RuledOut)


def show_diagnosis(result: Diagnosed, log: str, options: Sequence[str] = ()) -> None:
    """`options` are to be repeated in the commands that it suggests."""
    matches, candidates = _by_fault(result.matches), _by_fault(result.candidates)
    troubled = bool(matches or candidates or result.unexplained)
    say(_verdict(result), bold=True, color="red" if troubled or result.unfinished else "green")
    show_unfinished(result.unfinished)
    if troubled:
        say(describe_version(result.version))
    for fault, its_matches in matches.items():
        _show_matches(its_matches, result.leaked[fault])
    leading = {first.fault for first in {id(c.violation): c for c in reversed(result.candidates)}.values()}
    for fault in (fault for fault in candidates if fault in leading):
        _show_candidates(candidates[fault])
    for fault in (fault for fault in candidates if fault not in leading):
        _show_runner_up(candidates[fault])
    unknown = {id(entry.violation): entry for entry in result.unknown}
    for violation in result.unexplained[:_MOST_UNEXPLAINED]:
        _show_unexplained(violation, unknown.get(id(violation)))
    mention_rest(len(result.unexplained) - _MOST_UNEXPLAINED)
    if result.ruled_out:
        heading("These have such symptoms too, but the version rules them out")
        print_columns(
            (), [(fault, its[0].reason) for fault, its in _by_fault(result.ruled_out).items()], indent=2
        )
    if rows := [
        (w.fault, w.harmless, w.harmful, w.unchecked, w.window)
        for w in result.windows
        if w.harmless or w.harmful or w.unchecked
    ]:
        heading("How often a known bug had its chance")
        print_columns(("bug", "harmless", "harmful", "unchecked", "when"), rows, indent=2)
    if troubled:
        heading("Next")
        print_columns((), _next_steps(result, log, options), indent=2)


def _by_fault(entries: Iterable[_Named]) -> dict[str, list[_Named]]:
    grouped = defaultdict[str, list[_Named]](list)
    for entry in entries:
        grouped[entry.fault].append(entry)
    return grouped


def _verdict(result: Diagnosed) -> str:
    matches, candidates = _by_fault(result.matches), _by_fault(result.candidates)
    parts = [f"{fault} reproduces {plural(len(its), 'finding')}." for fault, its in matches.items()]
    likely = [fault for fault, its in candidates.items() if any(c.confidence == "likely" for c in its)]
    parts += [
        f"{fault} is the likely cause of {plural(len(candidates[fault]), 'finding')}." for fault in likely
    ]
    if others := [fault for fault in candidates if fault not in likely]:
        parts.append(f"The symptoms {'also ' if likely else ''}fit {', '.join(others)}.")
    if result.unexplained:
        parts.append(f"No known bug fits {plural(len(result.unexplained), 'finding')}.")
    if untried := sum(not unknown.thorough for unknown in result.unknown):
        parts.append(f"Left for a longer search: {plural(untried, 'finding')}.")
    return " ".join(parts) or "The log has no finding, so there is nothing to diagnose."


def _show_matches(matches: Sequence[Match], leaked: str) -> None:
    requests = plural(min(len(match.requests) for match in matches), "request")
    sure = (
        f"Reproduced. With our model of this bug, {requests} from the log give the same violation, and "
        "without it they do not. That experiment does not run the scheduler's own code."
    )
    _show_bug(matches, [("How sure", sure)], leaked or "nothing that is still lost")


def _show_candidates(candidates: Sequence[Candidate]) -> None:
    best = min(candidates, key=lambda candidate: candidate.confidence != "likely")
    evidence = best.evidence
    sure = [
        ("How sure", best.how_sure),
        *(("For", text) for text in evidence.for_),
        *(("Against", text) for text in evidence.against),
        *(("Not known", text) for text in evidence.unknown),
    ]
    _show_bug(candidates, sure, "; ".join(c.leaked for c in candidates[:_MOST_LISTED] if c.leaked))


def _show_runner_up(candidates: Sequence[Candidate]) -> None:
    first = candidates[0]
    heading(f"Or else {first.fault}: {first.title}")
    print_facts(
        ("Fits event", ", ".join(str(candidate.violation.idx) for candidate in candidates[:_MOST_LISTED])),
        *(("Against", text) for text in first.evidence.against),
        *(("Not known", text) for text in first.evidence.unknown),
        ("The fix", candidates[-1].advice.fix),
        ("Ticket", first.advice.link or "None is known."),
    )


def _show_bug(
    entries: Sequence[Match] | Sequence[Candidate], sure: list[tuple[str, str]], leaked: str
) -> None:
    first, advice = entries[0], entries[-1].advice  # the last is for the latest version
    heading(f"{first.fault}: {first.title}")
    print_facts(
        ("What it is", advice.summary),
        *(("Found", _found(entry.violation)) for entry in entries[:_MOST_LISTED]),
        ("Found", f"...and {len(entries) - _MOST_LISTED:,} more." if entries[_MOST_LISTED:] else ""),
        ("Leaked", leaked),
        *sure,
        ("Affected", first.affected),
        ("The fix", advice.fix),
        ("Until then", advice.meanwhile),
        ("Ticket", advice.link or "None is known."),
    )


def _found(violation: Violation) -> str:
    suspected = "" if violation.certainty == "proven" else " (suspected)"
    return f"Event {violation.idx}: {violation.message}{suspected}"


def _show_unexplained(violation: Violation, unknown: Unknown | None) -> None:
    heading("No known bug fits this")
    say(f"  {_found(violation)}")
    if unknown is None:
        return
    if unknown.leaked:
        say(f"  Leaked: {unknown.leaked}.")
    if unknown.events:
        show_events(unknown.events)


def _next_steps(result: Diagnosed, log: str, options: Sequence[str]) -> list[tuple[str, str]]:
    steps = []
    if any(not unknown.thorough for unknown in result.unknown):
        steps.append(("Try every finding in full:", command_line("diagnose", log, *options, "--thorough")))
    if any(unknown.incomplete for unknown in result.unknown) or result.suspected:
        advice = "import a second state dump, or the scheduler's log or events from before the damage"
        steps.append(("To be surer:", advice))
    if result.matches:
        steps.append(("Keep the requests:", command_line("shrink", log, "--out", "reproduction.jsonl")))
        if any(match.fault.startswith("YUNIKORN-") for match in result.matches):
            steps.append(("Test the real code:", command_line("shrink", log, "--go-test", "leak_test.go")))
    elif result.unknown:
        steps.append(("Keep the evidence:", command_line("shrink", log, "--out-log", "evidence.db")))
    return [*steps, ("Write the ticket:", command_line("report", log, *options, "--out", "ticket.md"))]
