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
    go_test: Annotated[
        Path | None,
        typer.Option(
            "--go-test", metavar="FILE_test.go", help="Write the requests as a test of YuniKorn's core."
        ),
    ] = None,
    invariant: InvariantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the fewest requests or events that show a log's first fault.

    The result shows the same violation on the same object, under the original names. Requests are
    found only if our model of a known bug reproduces it; recorded events always are.

    \b
    Examples:
      hindcast shrink incident.db --out reproduction.jsonl
      hindcast shrink incident.db --go-test leak_test.go
      hindcast shrink incident.db --invariant stuck --out-log evidence.db
    """
    from hindcast.cli.display.reproduction import show_shrunk
    from hindcast.core.errors import InputError
    from hindcast.store.api.shrink import shrink
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = shrink(
            log, out=out, out_log=out_log, go_test=go_test, invariant=invariant, progress=progress
        )
    if as_json:
        print_json(result)
    else:
        show_shrunk(result, invariant, bool(out or go_test) or out_log is None, display(log))
    if result.go_test_refused:
        raise InputError(f"no Go test was written: {result.go_test_refused}.")
