from typing import Annotated

import typer

from hindcast.cli.options import AtOption, JsonOption, LogArgument
from hindcast.cli.output import print_json


def command(
    log: LogArgument,
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A pod (namespace/name, name or UID), application, node or queue."
        ),
    ],
    at: AtOption = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--kind", metavar="KIND", help="If the name is shared: pod, application, node or queue."
        ),
    ] = None,
    partition: Annotated[
        str | None, typer.Option("--partition", metavar="NAME", help="Only in this partition.")
    ] = None,
    sources: Annotated[bool, typer.Option("--sources", help="Print each event's source line.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Say why work waits, and tell any object's life story.

    \b
    Example:
      hindcast explain incident.db etl/spark-driver-7 --at 2026-03-01T09:30:00Z
    """
    from hindcast.cli.display.explanation import show_explained
    from hindcast.store.api.explain import explain
    from hindcast.store.log.reader import open_log

    with open_log(log) as opened:
        result = explain(opened, name, at=at, kind=kind, partition=partition)
        print_json(result) if as_json else show_explained(result, opened, sources)
