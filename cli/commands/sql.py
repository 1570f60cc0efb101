from typing import Annotated

import typer

from hindcast.cli.options import AtOption, JsonOption, LogArgument
from hindcast.cli.output import print_columns, print_csv, print_json_list
from hindcast.core.errors import InputError


def command(
    log: LogArgument,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One statement that only reads.")],
    at: AtOption = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Query the state after any event with read-only SQL.

    Start with the views events, nodes, queues, apps, asks, allocations, books and violations.

    \b
    Example:
      hindcast sql incident.db "select * from books where recorded <> recounted" --at 4211
    """
    from hindcast.store.api.sql import sql

    if as_csv and as_json:
        raise InputError("--csv and --json cannot be combined; choose one.")
    result = sql(log, query, at=at)
    if as_json:
        print_json_list(result.objects())
    elif as_csv:
        print_csv(result.columns, result.rows)
    else:
        print_columns(result.columns, result.rows)
