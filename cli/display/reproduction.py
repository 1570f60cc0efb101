"""Shrunk cases, for a person."""

import math
import os
from collections.abc import Iterator, Sequence

from hindcast.cli.display.divergence import show_assumptions
from hindcast.cli.display.next_steps import NextStep, to_browse
from hindcast.cli.output import heading, mention_rest, print_columns, say, suggest
from hindcast.core.forensics.findings import what_is_wrong
from hindcast.core.forensics.narration import abbreviate, narrate
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import duration, plural
from hindcast.core.workloads.scenario.writer import request_line
from hindcast.store.api.shrink import Shrunk
from hindcast.store.gotest import GoTest
from hindcast.store.log.reader import EventRow

_MOST_LISTED = 20


def show_shrunk(result: Shrunk, invariant: str | None, wanted_scenario: bool, log: str) -> None:
    if (violation := result.violation) is None:
        kind = f" of {invariant}" if invariant else ""
        say(f"No proven violation{kind}, so there is nothing to shrink and nothing was written.", bold=True)
        return _mention_suspected(result.suspected, log)
    say(f"Event {violation.idx}: {what_is_wrong(violation)}", bold=True)
    if result.requests:
        _show_scenario(result)
    elif wanted_scenario:
        heading("No model of a known bug reproduces this, so there is no scenario. It may be an unknown bug.")
    if result.events:
        written = f", written to {result.out_log}" if result.out_log else ""
        heading(f"Shown by {plural(len(result.events), 'recorded event')}{written}")
        show_events(result.events)
    if not result.minimal:
        say("The search was cut short, so a smaller case may exist.")
    if result.go_test:
        say()
        show_go_test(result.go_test)
    suggest(*_next_steps(result, log, ("--invariant", invariant) if invariant else ()))


def _next_steps(result: Shrunk, log: str, options: Sequence[str]) -> Iterator[NextStep]:
    if result.requests and result.out:
        faults = [word for fault in result.faults for word in ("--fault", fault)]
        yield "Run the requests:", command_line("run", result.out, "--log", "reproduced.db", *faults)
    elif result.requests:
        yield "Save the requests:", command_line("shrink", log, *options, "--out", "reproduction.jsonl")
    if result.events and result.out_log:
        yield to_browse(result.out_log)
    elif result.events:
        yield "Save the events:", command_line("shrink", log, *options, "--out-log", "evidence.db")


def show_go_test(test: GoTest) -> None:
    say(f"Wrote {test.path}. It fails if the real core's totals differ from a recount.", bold=True)
    say(f"Copy it to {test.place} in a checkout of yunikorn-core, 1.6.0 or later, and run:")
    say(f"  {test.command}")
    tries = f" tries the race {test.attempts} times, and" if test.attempts > 1 else ""
    say(f"It{tries} takes about {duration(math.ceil(test.seconds) * SECOND_NS)} to pass.")


def _show_scenario(result: Shrunk) -> None:
    written = f", written to {result.out}" if result.out else ""
    heading(f"Reproduced by {plural(len(result.requests), 'request')}{written}")
    for request in result.requests[: _MOST_LISTED if result.out else None]:
        say(f"  {request_line(request)}")
    if result.faults:
        say(f"Hindcast's model shows the violation with {' and '.join(result.faults)} on, and not without.")
    else:
        say(
            "Hindcast's own scheduler shows the violation with no bug switched on. That is a bug in Hindcast."
        )
    show_assumptions(result.assumptions)


def show_events(events: Sequence[EventRow]) -> None:
    rows = [
        (row.idx, os.path.basename(row.origin or ""), row.type, abbreviate(narrate(row.body)))
        for row in events[:_MOST_LISTED]
    ]
    print_columns(("event", "source", "type", "what"), rows, indent=2)
    mention_rest(len(events) - _MOST_LISTED)


def _mention_suspected(count: int, log: str) -> None:
    if count:
        suggest((f"{plural(count, 'suspected finding')} left aside:", command_line("replay", log)))
