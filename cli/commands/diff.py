from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import heading, print_columns, print_json, say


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
    from hindcast.cli.display.changes import book_row, object_row
    from hindcast.store.api.diff import diff

    result = diff(log, start, to)
    if as_json:
        print_json(result)
        return
    span = f"between the states after events {result.from_idx} and {result.to_idx}"
    say(f"Changes {span}" if result.objects or result.books else f"Nothing changed {span}.", bold=True)
    for partition in sorted({c.partition for c in result.objects} | {c.partition for c in result.books}):
        where = "" if partition == "default" else f" in partition {partition}"
        if objects := [object_row(c) for c in result.objects if c.partition == partition]:
            heading(f"Added (+), removed (-) and changed (~){where}")
            print_columns((), objects, indent=2)
        if books := [book_row(c) for c in result.books if c.partition == partition]:
            heading(f"Totals{where}")
            print_columns(("of", "total", "resource", "scheduler says", "should be", ""), books, indent=2)
