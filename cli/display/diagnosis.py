"""A diagnosis, for a person: what the bug is, how sure we are, and what to do."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hindcast.cli.display.findings import show_unfinished
from hindcast.cli.display.next_steps import NextStep, to_waiting, without_a_scheduler
from hindcast.cli.display.reproduction import show_events
from hindcast.cli.display.violations import PodNames, in_words, names_in
from hindcast.cli.output import heading, mention_rest, print_columns, print_facts, say, suggest
from hindcast.core.diagnosis.candidates import Candidate, RuledOut
from hindcast.core.diagnosis.versions import describe_version
from hindcast.core.forensics.coverage import GOOD_FOR, NO_SCHEDULER
from hindcast.core.invariants.violations import Violation
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural
from hindcast.store.api.diagnose import Diagnosed
from hindcast.store.forensics.details import is_cluster_only
from hindcast.store.forensics.diagnosis import Match, Unknown
from hindcast.store.log.reader import Log

_MOST_LISTED = 10
_MOST_UNEXPLAINED = 5
_Named = TypeVar("_Named", Match, Candidate, RuledOut)


def show_diagnosis(result: Diagnosed, log: Log, options: Sequence[str] = ()) -> None:
    """`options` are to be repeated in the commands that it suggests."""
    matches, candidates = _by_fault(result.matches), _by_fault(result.candidates)
    troubled = bool(matches or candidates or result.unexplained)
    if not troubled and is_cluster_only(log):
        say(NO_SCHEDULER, bold=True)
        say(GOOD_FOR)
        show_unfinished(result.unfinished)
        return suggest(*without_a_scheduler(log.name))
    say(_verdict(result), bold=True, color="red" if troubled or result.unfinished else "green")
    show_unfinished(result.unfinished)
    if troubled:
        say(describe_version(result.version))
    entries: list[Match | Candidate] = [*result.matches, *result.candidates]
    names = names_in(log, [*(entry.violation for entry in entries), *result.unexplained])
    for fault, its_matches in matches.items():
        _show_matches(its_matches, result.leaked[fault], names)
    leading = {first.fault for first in {id(c.violation): c for c in reversed(result.candidates)}.values()}
    for fault in (fault for fault in candidates if fault in leading):
        _show_candidates(candidates[fault], names)
    for fault in (fault for fault in candidates if fault not in leading):
        _show_runner_up(candidates[fault])
    unknown = {id(entry.violation): entry for entry in result.unknown}
    for violation in result.unexplained[:_MOST_UNEXPLAINED]:
        _show_unexplained(violation, unknown.get(id(violation)), names)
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
        heading("How often the conditions for a known bug arose")
        print_columns(("bug", "did no harm", "did harm", "cannot tell", "the conditions"), rows, indent=2)
    if any(unknown.incomplete for unknown in result.unknown) or result.suspected:
        say()
        say(
            "To be surer, import a second state dump, or the scheduler's log or events from before the damage."
        )
    suggest(*(_next_steps(result, log.name, options) if troubled else [to_waiting(log.name)]))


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
        parts.append(f"Not yet tried in full: {plural(untried, 'finding')}.")
    return " ".join(parts) or "The log has no finding, so there is nothing to diagnose."


def _show_matches(matches: Sequence[Match], leaked: str, names: PodNames) -> None:
    requests = plural(min(len(match.requests) for match in matches), "request")
    sure = (
        f"Reproduced. With our model of this bug, {requests} from the log give the same violation, and "
        "without it they do not. That experiment does not run the scheduler's own code."
    )
    _show_bug(matches, [("How sure", sure)], leaked or "nothing that is still lost", names)


def _show_candidates(candidates: Sequence[Candidate], names: PodNames) -> None:
    best = min(candidates, key=lambda candidate: candidate.confidence != "likely")
    evidence = best.evidence
    sure = [
        ("How sure", best.how_sure),
        *(("For", text) for text in evidence.for_),
        *(("Against", text) for text in evidence.against),
        *(("Not known", text) for text in evidence.unknown),
    ]
    _show_bug(candidates, sure, "; ".join(c.leaked for c in candidates[:_MOST_LISTED] if c.leaked), names)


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
    entries: Sequence[Match] | Sequence[Candidate], sure: list[tuple[str, str]], leaked: str, names: PodNames
) -> None:
    first, advice = entries[0], entries[-1].advice  # the last is for the latest version
    heading(f"{first.fault}: {first.title}")
    print_facts(
        ("What it is", advice.summary),
        *(("Found", _found(entry.violation, names)) for entry in entries[:_MOST_LISTED]),
        ("Found", f"...and {len(entries) - _MOST_LISTED:,} more." if entries[_MOST_LISTED:] else ""),
        ("Leaked", leaked),
        *sure,
        ("Affected", first.affected),
        ("The fix", advice.fix),
        ("Until then", advice.meanwhile),
        ("Ticket", advice.link or "None is known."),
    )


def _found(violation: Violation, names: PodNames) -> str:
    suspected = "" if violation.certainty == "proven" else " (suspected)"
    return f"Event {violation.idx}: {in_words(violation, names)}{suspected}"


def _show_unexplained(violation: Violation, unknown: Unknown | None, names: PodNames) -> None:
    heading("No known bug fits this")
    say(f"  {_found(violation, names)}")
    if unknown is None:
        return
    if unknown.leaked:
        say(f"  Leaked: {unknown.leaked}.")
    if unknown.events:
        show_events(unknown.events)


def _next_steps(result: Diagnosed, log: str, options: Sequence[str]) -> list[NextStep]:
    steps = []
    if any(not unknown.thorough for unknown in result.unknown):
        steps.append(("Try every finding in full:", command_line("diagnose", log, *options, "--thorough")))
    if result.matches:
        steps.append(
            (
                "Save the fewest requests that reproduce it:",
                command_line("shrink", log, "--out", "reproduction.jsonl"),
            )
        )
        if any(match.fault.startswith("YUNIKORN-") for match in result.matches):
            steps.append(
                (
                    "Write a Go test that tries them on YuniKorn itself:",
                    command_line("shrink", log, "--go-test", "leak_test.go"),
                )
            )
    elif result.unknown:
        steps.append(
            ("Save the few events that prove it:", command_line("shrink", log, "--out-log", "evidence.db"))
        )
    return [
        *steps,
        ("Write the text of a ticket:", command_line("report", log, *options, "--out", "ticket.md")),
    ]
