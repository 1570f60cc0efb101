from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json
from hindcast.cli.progress import progress_bar


def command(
    log: LogArgument,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Try every finding in full, however long it takes.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Say which known bug reproduces each finding.

    Each finding is shrunk, and run with each fault model in turn. It also counts how often each bug
    had its chance and did no harm, which shows whether a clean log has exercised a fix.

    \b
    Example:
      hindcast diagnose incident.db
    """
    from hindcast.cli.display.reproduction import show_diagnosis
    from hindcast.store.api.diagnose import diagnose
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = diagnose(log, thorough=thorough, progress=progress)
    print_json(result) if as_json else show_diagnosis(result, display(log))
