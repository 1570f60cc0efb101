from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument, SchedulerVersionOption
from hindcast.cli.output import print_json
from hindcast.cli.progress import progress_bar


def command(
    log: LogArgument,
    scheduler_version: SchedulerVersionOption = None,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Try every finding in full, however long it takes.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Name the known bug behind each finding, and say what to do about it.

    A bug is reproduced with our model of it where the log has its cause. Otherwise it is recognised by
    its symptoms, for which a state dump is enough. It also counts how often a bug's conditions arose and
    did no harm, which shows whether a clean log has exercised a fix.

    \b
    Examples:
      hindcast diagnose incident.db
      hindcast diagnose incident.db --scheduler-version 1.6.3
    """
    from hindcast.cli.display.diagnosis import show_diagnosis
    from hindcast.store.api.diagnose import diagnose
    from hindcast.store.log.reader import open_log

    with open_log(log) as opened:
        with progress_bar() as progress:
            result = diagnose(
                opened, scheduler_version=scheduler_version, thorough=thorough, progress=progress
            )
        if as_json:
            return print_json(result)
        options = ("--scheduler-version", scheduler_version) if scheduler_version else ()
        show_diagnosis(result, opened, options)
