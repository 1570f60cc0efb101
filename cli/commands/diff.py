from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json


def command(
    log: LogArgument,
    start: Annotated[str, typer.Argument(metavar="N", help="An index or ISO 8601 time; 0 is the start.")],
    to: Annotated[str, typer.Argument(metavar="M", help="The index or time to compare it with.")],
    as_json: JsonOption = False,
) -> None:
    """Show what changed between two events.

    Lists the pods, applications, nodes and queues that came, went or changed, and the scheduler's totals
    that moved.

    \b
    Example:
      hindcast diff incident.db 4210 4211
    """
    from hindcast.cli.display.changes import show_changes
    from hindcast.store.api.diff import diff
    from hindcast.store.log.reader import open_log

    with open_log(log) as opened:
        result = diff(opened, start, to)
        print_json(result) if as_json else show_changes(result, opened)
