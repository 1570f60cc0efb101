import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from hindcast.cli.options import AtOption, CsvOption, JsonOption, LogArgument, one_format
from hindcast.cli.output import print_columns, print_csv, print_json_list, say, suggest
from hindcast.core.errors import InputError
from hindcast.core.text.shell import command_line


def command(
    log: LogArgument,
    query: Annotated[
        str | None,
        typer.Argument(metavar="[QUERY]", help="One statement that only reads, or - for standard input."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the query from here.")
    ] = None,
    at: AtOption = None,
    as_csv: CsvOption = False,
    as_json: JsonOption = False,
) -> None:
    """Query the state after any event with read-only SQL.

    Without a query, it lists the views and their columns. Rows are printed as they are found.

    \b
    Examples:
      hindcast sql incident.db
      hindcast sql incident.db "select * from books where recorded <> recounted" --at 4211
      hindcast sql incident.db --csv < waits.sql
    """
    from hindcast.cli.display.next_steps import LONGEST_WAITS
    from hindcast.store.files.reading import STDIN, read_text
    from hindcast.store.log.queries import as_objects
    from hindcast.store.log.reader import open_log

    one_format(as_csv, as_json)
    if file is not None and query is not None:
        raise InputError("give a query or --file, but not both.")
    with open_log(log) as opened, opened.queries() as session:
        if file is not None or query == STDIN:
            query = read_text(STDIN if file is None or str(file) == STDIN else file)
        elif query is None and not sys.stdin.isatty():
            query = read_text(STDIN) or None
        elif query is not None and query.lower().endswith(".sql") and Path(query).is_file():
            query = read_text(query)
        with session.list_views() if query is None else session.stream(query, at) as (columns, rows):
            if as_json:
                print_json_list(as_objects(columns, rows))
            elif as_csv:
                print_csv(columns, rows)
            elif query is None:
                _show_views(rows)
                suggest(("Try one:", command_line("sql", opened.name, LONGEST_WAITS)))
            else:
                print_columns(columns, rows)


def _show_views(rows: Iterable[tuple[str, ...]]) -> None:
    for name, about, columns in rows:
        say(f"{name}: {about}", bold=True)
        print(textwrap.fill(columns, 100, initial_indent="    ", subsequent_indent="    "))
