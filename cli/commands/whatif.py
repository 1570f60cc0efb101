from pathlib import Path
from typing import Annotated

import typer

from hindcast.cli.options import DaskOption, JsonOption, LogArgument, WorkersOption
from hindcast.cli.output import print_json
from hindcast.cli.progress import progress_bar
from hindcast.core.text.shell import command_line


def command(
    log: LogArgument,
    more_configs: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="FILE")] = None,
    configs: Annotated[
        list[str] | None,
        typer.Option("--config", metavar="FILE...", help="One or more queues.yaml files to try."),
    ] = None,
    nodes: Annotated[
        list[str] | None,
        typer.Option(
            "--nodes",
            metavar="P%",
            help="This share of the nodes, or P%:KEY=VALUE of those with a label. Repeatable.",
        ),
    ] = None,
    load: Annotated[
        list[str] | None, typer.Option("--load", metavar="P%", help="This share of the arrivals. Repeatable.")
    ] = None,
    repeats: Annotated[
        int, typer.Option("--repeats", metavar="N", help="Run each this often, with ties broken differently.")
    ] = 5,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="N", help="Switch after this event: an index or ISO 8601 time."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option("--save", metavar="DIR", help="Keep each run's log here.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE.html", help="Write the answer as a page with charts."),
    ] = None,
    workers: WorkersOption = None,
    dask: DaskOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a log's workload with other queues, nodes or load.

    Each value is a run of its own, and is called better, worse or within noise beside the unchanged run.
    Each pod runs for as long as it did, so one that is placed later also ends later.

    \b
    Examples:
      hindcast whatif tuesday.db --config more-etl.yaml fair.yaml --from 2026-12-22T09:00:00Z
      hindcast whatif tuesday.db --nodes 80% --nodes 50%:pool=gpu --load 150% --save runs
    """
    from hindcast.cli.display.forecast import show_forecast
    from hindcast.store.api.whatif import whatif
    from hindcast.store.log.location import display

    if more_configs and (not configs or more_configs[0].endswith("%")):
        raise typer.BadParameter(f"{more_configs[0]} needs its own --config, --nodes or --load before it")
    all_configs = [*(configs or ()), *(more_configs or ())]
    with progress_bar() as progress:
        result = whatif(
            log,
            all_configs,
            nodes=nodes or (),
            load=load or (),
            repeats=repeats,
            start=start,
            save=save,
            out=out,
            workers=workers,
            dask=dask,
            progress=progress,
        )
    if as_json:
        return print_json(result)
    given = {"--config": all_configs, "--nodes": nodes, "--load": load, "--from": [start] if start else None}
    options = [word for flag, values in given.items() for value in values or () for word in (flag, value)]
    show_forecast(result, out, command_line("whatif", display(log), *options, "--save", "runs"))
