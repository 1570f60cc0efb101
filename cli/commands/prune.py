from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json, say
from hindcast.cli.progress import progress_bar
from hindcast.core.text.wording import plural


def command(
    log: LogArgument,
    before: Annotated[
        str, typer.Option(metavar="N", help="Keep everything from this event on: an index or ISO 8601 time.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Drop a log's oldest events, for good.

    The rest keep their numbers and give the same answers. A finding that is still open keeps its cause.
    To prune a log while it is written, give --keep to `capture` or `serve`.

    \b
    Example:
      hindcast prune cluster.db --before 2026-11-01
    """
    from hindcast.store.api.prune import prune

    with progress_bar() as progress:
        result = prune(log, before, progress=progress)
    if as_json:
        print_json(result)
        return
    say(f"Removed {plural(result.removed, 'event')}. Events {result.first_idx} to {result.last_idx} remain.")
    if result.kept:
        say(
            f"Also kept: {plural(result.kept, 'earlier event')}, about what is still wrong or was still running."
        )
