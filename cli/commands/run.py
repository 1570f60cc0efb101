from pathlib import Path
from typing import Annotated

import typer

from hindcast.cli.options import AppendOption, ConfigOption, FaultOption, JsonOption, LogOption
from hindcast.cli.output import print_json, say
from hindcast.cli.progress import progress_bar
from hindcast.core.text.wording import duration, plural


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

    The clock is virtual, and a built-in resource manager confirms releases.

    \b
    Example:
      hindcast run race.jsonl --log race.db --fault YUNIKORN-3481
    """
    from hindcast.core.text.shell import command_line
    from hindcast.store.api.run import run
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = run(scenario, log, config=config, faults=fault or None, append=append, progress=progress)
    if as_json:
        return print_json(result)
    say(f"Ran {plural(result.requests, 'request')}; {display(log)} holds {plural(result.events, 'event')}.")
    held, pending = plural(result.allocations, "allocation"), plural(result.pending, "pending ask")
    say(f"At {duration(result.end_ns)}: {held}, {pending}.")
    if result.violations:
        look = command_line("bisect", display(log))
        say(f"{plural(len(result.violations), 'violation')}. See: {look}", bold=True, color="red")
