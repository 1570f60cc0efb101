from typing import Annotated

import typer

from hindcast.cli.options import CsvOption, JsonOption, LogArgument, one_format
from hindcast.cli.output import print_json_list


def command(
    log: LogArgument,
    by: Annotated[str, typer.Option(metavar="WHAT", help="user, queue, app, namespace or node.")] = "queue",
    every: Annotated[str | None, typer.Option(metavar="PERIOD", help="hour or day, in UTC.")] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="T", help="Count from this ISO 8601 time, or this event.")
    ] = None,
    to: Annotated[str | None, typer.Option(metavar="T", help="Count up to this time, or this event.")] = None,
    as_csv: CsvOption = False,
    as_json: JsonOption = False,
) -> None:
    """Add up resource-hours, for chargeback and planning.

    It counts what pods were allocated, whether or not they used it. Placeholders count, and a pod that
    still runs counts to the end of the log.

    \b
    Examples:
      hindcast usage cluster.db --by user
      hindcast usage cluster.db --by queue --every day --from 2026-11-01 --to 2026-12-01 --csv
    """
    from hindcast.cli.display.usage import print_usage_csv, show_usage
    from hindcast.store.api.usage import usage
    from hindcast.store.log.reader import open_log

    one_format(as_csv, as_json)
    with open_log(log) as opened:
        rows = usage(opened, by, every=every, start=start, to=to)
        if as_json:
            print_json_list(rows)
        elif as_csv:
            print_usage_csv(rows, by, every)
        else:
            show_usage(rows, by, every, opened)
