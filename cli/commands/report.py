from pathlib import Path
from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument, SchedulerVersionOption
from hindcast.cli.output import print_json, say, suggest
from hindcast.cli.progress import progress_bar
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural


def command(
    log: LogArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="FILE.html for a page, FILE.md for a ticket.")],
    scheduler_version: SchedulerVersionOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one self-contained HTML page, or the text of a ticket.

    Both hold names and source lines from the log. To hide them, report on a redacted copy.

    \b
    Examples:
      hindcast report incident.db --out incident.html
      hindcast report incident.db --out ticket.md
    """
    from hindcast.store.api.report import report
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = report(log, out, scheduler_version=scheduler_version, progress=progress)
    if as_json:
        print_json(result)
    else:
        say(
            f"Wrote {result.path}: {plural(result.findings, 'finding')}, {result.size_bytes / 1024:,.0f} KiB."
        )
        hidden = command_line("copy", display(log), "public.db", "--redact")
        suggest(("It shows the log's names. To hide them, report on this copy:", hidden))
