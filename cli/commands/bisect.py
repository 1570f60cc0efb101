from typing import Annotated

import typer

from hindcast.cli.options import AppOption, InvariantOption, JsonOption, LogArgument, NodeOption
from hindcast.cli.output import print_json, verdict_exit
from hindcast.cli.progress import progress_bar


def command(
    log: LogArgument,
    invariant: InvariantOption = None,
    open_only: Annotated[bool, typer.Option("--open", help="Only what is still wrong at the end.")] = False,
    queue: Annotated[str | None, typer.Option(metavar="Q", help="Only this queue and those below.")] = None,
    node: NodeOption = None,
    app: AppOption = None,
    sql: Annotated[
        str | None, typer.Option(metavar="QUERY", help="A state is bad when this returns a row.")
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="A state is bad when this exits non-zero. It gets HINDCAST_LOG and HINDCAST_AT.",
        ),
    ] = None,
    good: Annotated[
        str | None, typer.Option(metavar="N", help="Blame only later events: an index or ISO 8601 time.")
    ] = None,
    bad: Annotated[
        str | None, typer.Option(metavar="N", help="Blame only events up to this index or time.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the event at which a leak or another fault began.

    For the built-in checks the answer is exact, even if the damage was later undone. With --sql or --run
    it is a binary search. Exits 1 if there is a bad event, and otherwise 3 if the log is unfinished.

    \b
    Examples:
      hindcast bisect incident.db
      hindcast bisect incident.db --open --queue root.etl
      hindcast bisect incident.db --sql "select 1 from apps where state = 'Failed'"
    """
    from hindcast.cli.display.findings import show_blame, show_search
    from hindcast.store.api.bisect import bisect
    from hindcast.store.log.reader import open_log

    with open_log(log) as opened:
        with progress_bar() as progress:
            result = bisect(
                opened,
                invariant=invariant,
                open_only=open_only,
                queue=queue,
                node=node,
                app=app,
                sql=sql,
                run=run,
                good=good,
                bad=bad,
                progress=progress,
            )
        if as_json:
            print_json(result)
        elif result.exact:
            show_blame(result, opened)
        else:
            show_search(result, opened.name)
    raise verdict_exit(result.idx is not None, result.unfinished)
