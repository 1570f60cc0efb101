"""Shrunk cases and diagnoses, for a person."""

import os
from collections import defaultdict
from collections.abc import Sequence

from hindcast.cli.display.divergence import show_assumptions
from hindcast.cli.output import heading, print_columns, say
from hindcast.core.forensics.narration import abbreviate, narrate
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural
from hindcast.core.workloads.scenario.writer import request_line
from hindcast.store.api.diagnose import Diagnosed
from hindcast.store.api.shrink import Shrunk
from hindcast.store.forensics.diagnosis import Match, Unknown
from hindcast.store.log.reader import EventRow

_MOST_LISTED = 20
_MOST_UNKNOWN = 5


def show_shrunk(result: Shrunk, invariant: str | None, wanted_scenario: bool, log: str) -> None:
    if (violation := result.violation) is None:
        kind = f" of {invariant}" if invariant else ""
        say(f"No proven violation{kind}, so there is nothing to shrink and nothing was written.", bold=True)
        return _mention_suspected(result.suspected, log)
    say(f"Event {violation.idx}, {violation.invariant}: {violation.message}", bold=True)
    if result.requests:
        _show_scenario(result)
    elif wanted_scenario:
        heading("No fault model reproduces this, so there is no scenario. It may be an unknown bug.")
    if result.events:
        written = f", written to {result.out_log}" if result.out_log else ""
        heading(f"Shown by {plural(len(result.events), 'recorded event')}{written}")
        _show_events(result.events)
        if not result.out_log:
            say(f"  To keep them: {command_line('shrink', log, '--out-log', 'evidence.db')}")
    if not result.minimal:
        say("The search was cut short, so a smaller case may exist.")


def _show_scenario(result: Shrunk) -> None:
    written = f", written to {result.out}" if result.out else ""
    heading(f"Reproduced by {plural(len(result.requests), 'request')}{written}")
    for request in result.requests[: _MOST_LISTED if result.out else None]:
        say(f"  {request_line(request)}")
    if result.faults:
        say(f"Hindcast's model shows the violation with {' and '.join(result.faults)} on, and not without.")
    else:
        say("Hindcast's own scheduler shows the violation with no fault on. That is a bug in Hindcast.")
    if result.out:
        options = [word for fault in result.faults for word in ("--fault", fault)]
        say(f"  {command_line('run', result.out, '--log', 'reproduced.db', *options)}")
    show_assumptions(result.assumptions)


def _show_events(events: Sequence[EventRow]) -> None:
    rows = [
        (row.idx, os.path.basename(row.origin or ""), row.type, abbreviate(narrate(row.body)))
        for row in events[:_MOST_LISTED]
    ]
    print_columns(("event", "source", "type", "what"), rows, indent=2)
    _mention_rest(len(events) - _MOST_LISTED)


def _mention_rest(count: int) -> None:
    if count > 0:
        say(f"  ...and {count:,} more; --json lists them all.")


def _mention_suspected(count: int, log: str) -> None:
    if count:
        say(f"{plural(count, 'suspected finding')} left aside; see {command_line('replay', log)}")


def show_diagnosis(result: Diagnosed, log: str) -> None:
    by_fault = defaultdict[str, list[Match]](list)
    for match in result.matches:
        by_fault[match.fault].append(match)
    verdicts = [f"{fault} reproduces {plural(len(its), 'finding')}." for fault, its in by_fault.items()]
    if tried := [unknown for unknown in result.unknown if unknown.thorough]:
        verdicts.append(f"No known bug reproduces {plural(len(tried), 'finding')}.")
    if untried := len(result.unknown) - len(tried):
        verdicts.append(f"Left for a longer search: {plural(untried, 'finding')}.")
    nothing = "No proven violation, so there is nothing to diagnose."
    say(" ".join(verdicts) or nothing, bold=True, color="red" if verdicts else "green")
    if untried:
        say(f"  {command_line('diagnose', log, '--thorough')}")
    _mention_suspected(result.suspected, log)
    for fault, matches in by_fault.items():
        _show_matches(matches, result.leaked[fault])
    for unknown in tried[:_MOST_UNKNOWN]:
        _show_unknown(unknown)
    _mention_rest(len(tried) - _MOST_UNKNOWN)
    if rows := [(w.fault, w.harmless, w.harmful, w.unchecked, w.window) for w in result.windows]:
        heading("How often each known bug had its chance")
        print_columns(("bug", "harmless", "harmful", "unchecked", "when"), rows, indent=2)
    if verdicts:
        say()
        say("These are experiments on Hindcast's models of the bugs, not on YuniKorn's code.")
        option = ("--out", "reproduction.jsonl") if result.matches else ("--out-log", "evidence.db")
        say(f"  {command_line('shrink', log, *option)}")


def _show_matches(matches: Sequence[Match], leaked: str) -> None:
    first = matches[0]
    heading(f"{first.fault}: {first.title}")
    facts = [
        ("Affected", first.affected),
        ("Fixed in", first.fixed or "no known release"),
        ("Leaked", leaked or "nothing that is still lost"),
        ("A restart", first.restart_advice),
    ]
    print_columns((), facts, indent=2)
    say()
    rows = [(m.violation.idx, len(m.requests), m.violation.message) for m in matches[:_MOST_LISTED]]
    print_columns(("event", "requests to reproduce", "what"), rows, indent=2)
    _mention_rest(len(matches) - _MOST_LISTED)


def _show_unknown(unknown: Unknown) -> None:
    violation = unknown.violation
    heading(f"Unknown: event {violation.idx}, {violation.invariant}: {violation.message}")
    if unknown.leaked:
        say(f"  Leaked: {unknown.leaked}.")
    if unknown.incomplete:
        say("  The log may not hold its cause. Import the scheduler's log or events from before it began.")
    _show_events(unknown.events)
