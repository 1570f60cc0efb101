from pathlib import Path
from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json, say
from hindcast.cli.progress import progress_bar
from hindcast.core.text.wording import plural


def command(
    log: LogArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    as_json: JsonOption = False,
) -> None:
    """Write one self-contained HTML page to attach to a ticket.

    The page holds names and source lines from the log. To hide them, report on a redacted copy.

    \b
    Example:
      hindcast report incident.db --out incident.html
    """
    from hindcast.store.api.report import report

    with progress_bar() as progress:
        result = report(log, out, progress=progress)
    if as_json:
        print_json(result)
    else:
        say(
            f"Wrote {result.path}: {plural(result.findings, 'finding')}, {result.size_bytes / 1024:,.0f} KiB."
        )
