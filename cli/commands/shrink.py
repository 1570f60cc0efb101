from pathlib import Path
from typing import Annotated

import typer

from hindcast.cli.options import InvariantOption, JsonOption, LogArgument
from hindcast.cli.output import print_json
from hindcast.cli.progress import progress_bar


def command(
    log: LogArgument,
    out: Annotated[Path | None, typer.Option(metavar="SCENARIO", help="Write the requests here.")] = None,
    out_log: Annotated[
        str | None, typer.Option(metavar="LOG2", help="Write the recorded events here, as a new log.")
    ] = None,
    invariant: InvariantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cut a log down to what its first violation needs.

    The result shows the same violation on the same object, under the original names. A scenario needs
    a fault model that reproduces it; recorded events need none.

    \b
    Examples:
      hindcast shrink incident.db --out reproduction.jsonl
      hindcast shrink incident.db --invariant stuck --out-log evidence.db
    """
    from hindcast.cli.display.reproduction import show_shrunk
    from hindcast.store.api.shrink import shrink
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = shrink(log, out=out, out_log=out_log, invariant=invariant, progress=progress)
    if as_json:
        print_json(result)
    else:
        show_shrunk(result, invariant, out is not None or out_log is None, display(log))
