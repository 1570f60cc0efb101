from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json, say, suggest
from hindcast.cli.progress import progress_bar
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural


def command(
    log: LogArgument,
    target: Annotated[str, typer.Argument(metavar="LOG2", help="The new log, on either database.")],
    redact: Annotated[
        bool, typer.Option("--redact", help="Replace names and drop labels, for sharing.")
    ] = False,
    append: Annotated[
        bool, typer.Option("--append", help="Finish a copy that was interrupted, or bring one up to date.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Copy a log, between databases or with its names hidden.

    \b
    Examples:
      hindcast copy incident.db 'postgresql://ops@db/logs?schema=incident'
      hindcast copy incident.db shareable.db --redact
    """
    from hindcast.store.api.copy import copy
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = copy(log, target, redact=redact, append=append, progress=progress)
    if as_json:
        print_json(result)
    else:
        say(f"Copied {plural(result.events, 'event')} to {display(target)}{', redacted' if redact else ''}.")
        if redact:
            suggest(("Read it through before you share it:", command_line("events", display(target))))
        else:
            suggest(("Check the copy:", command_line("verify", display(target))))
