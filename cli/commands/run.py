from pathlib import Path
from typing import Annotated

import typer

from hindcast.cli.options import AppendOption, ConfigOption, FaultOption, JsonOption, LogOption
from hindcast.cli.output import print_json, say, suggest
from hindcast.cli.progress import progress_bar
from hindcast.core.text.wording import plural


def command(
    scenario: Annotated[
        Path, typer.Argument(metavar="SCENARIO", help="JSON Lines or YAML, plain or gzipped.")
    ],
    log: LogOption,
    config: ConfigOption = None,
    fault: FaultOption = None,
    append: AppendOption = False,
    as_json: JsonOption = False,
) -> None:
    """Schedule a scenario, logging every request and decision.

    A scenario is a file of requests: add a node, submit an application, ask for a pod. Its clock starts
    at 0 s and does not wait, and a simulated cluster stops the pods that the scheduler releases.

    \b
    Example:
      hindcast run race.jsonl --log race.db --fault YUNIKORN-3481
    """
    from hindcast.cli.display.next_steps import to_bisect, to_browse, to_waiting
    from hindcast.core.text.times import moment
    from hindcast.store.api.run import run
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = run(scenario, log, config=config, faults=fault or None, append=append, progress=progress)
    if as_json:
        return print_json(result)
    say(f"Ran {plural(result.requests, 'request')}; {display(log)} holds {plural(result.events, 'event')}.")
    placed, waiting = plural(result.allocations, "pod"), f"{result.pending:,}"
    say(f"At {moment(result.end_ns)}: {placed} placed, {waiting} waiting.")
    if result.violations:
        say(f"The checks found {plural(len(result.violations), 'violation')}.", bold=True, color="red")
        suggest(to_bisect(display(log)))
    else:
        suggest((to_waiting if result.pending else to_browse)(display(log)))
