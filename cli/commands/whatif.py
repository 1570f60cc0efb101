from typing import Annotated

import typer

from hindcast.cli.options import DaskOption, JsonOption, LogArgument, WorkersOption
from hindcast.cli.output import print_json
from hindcast.cli.progress import progress_bar


def command(
    log: LogArgument,
    configs: Annotated[
        list[str], typer.Option("--config", metavar="FILE...", help="One or more queues.yaml files to try.")
    ],
    more_configs: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="FILE")] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="N", help="Switch after this event: an index or ISO 8601 time."),
    ] = None,
    workers: WorkersOption = None,
    dask: DaskOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a log's workload under other queue configurations.

    Each pod runs for as long as it did, so one that is placed later also ends later.

    \b
    Example:
      hindcast whatif tuesday.db --config more-etl.yaml fair.yaml --from 2026-12-22T09:00:00Z
    """
    from hindcast.cli.display.forecast import show_forecast
    from hindcast.store.api.whatif import whatif

    with progress_bar() as progress:
        files = [*configs, *(more_configs or ())]
        result = whatif(log, files, start=start, workers=workers, dask=dask, progress=progress)
    if as_json:
        print_json(result)
    else:
        show_forecast(result)
