from os.path import basename
from typing import Annotated

import typer

from hindcast.cli.options import AppOption, JsonOption, LogArgument, NodeOption, ToOption
from hindcast.cli.output import print_columns, print_json_list


def command(
    log: LogArgument,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="N", help="Start at this event: an index or ISO 8601 time."),
    ] = None,
    to: ToOption = None,
    app: AppOption = None,
    node: NodeOption = None,
    key: Annotated[
        str | None, typer.Option("--key", metavar="KEY", help="Only this pod: its UID, or namespace/pod.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the events, with the file and line that each came from.

    \b
    Example:
      hindcast events incident.db --node worker-7 --from 4200 --to 4300
    """
    from hindcast.core.forensics.narration import narrate
    from hindcast.core.text.times import moment
    from hindcast.store.api.events import events

    rows = events(log, start=start, to=to, app=app, node=node, key=key)
    if as_json:
        print_json_list(rows)
    else:
        lines = (
            (row.idx, moment(row.at_ns), basename(row.origin or ""), row.type, narrate(row.body))
            for row in rows
        )
        print_columns(("event", "time", "source", "type", "what"), lines)
