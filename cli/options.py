"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

from hindcast.core.errors import InputError

LogArgument = Annotated[
    str, typer.Argument(metavar="LOG", help="A Hindcast log: a SQLite file or a postgresql:// URL.")
]
LogOption = Annotated[
    str, typer.Option("--log", metavar="LOG", help="The log to write: a SQLite file or a postgresql:// URL.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
AppendOption = Annotated[
    bool, typer.Option("--append", help="Add to a log that has events, or finish it after an interruption.")
]
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", help="The queue configuration: a queues.yaml, ConfigMap or Helm values."
    ),
]
FaultOption = Annotated[
    list[str] | None,
    typer.Option("--fault", metavar="ID", help="Switch on a bug that `hindcast faults` lists. Repeatable."),
]
AtOption = Annotated[
    str | None,
    typer.Option("--at", metavar="N", help="After this event: an index or ISO 8601 time. Default: the last."),
]
ToOption = Annotated[
    str | None, typer.Option("--to", metavar="N", help="Stop at this event: an index or ISO 8601 time.")
]
InvariantOption = Annotated[
    str | None,
    typer.Option(
        "--invariant",
        metavar="NAME",
        help="Only this check: totals (a total differs from a recount), references (a node and an application "
        "disagree on a pod), pods (Kubernetes and the scheduler do), app-state, lifecycle, commit, stuck, idle or starved.",
    ),
]
SchedulerVersionOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler-version", metavar="VERSION", help="Such as 1.6.3. Default: the one that the log states."
    ),
]
AppOption = Annotated[str | None, typer.Option("--app", metavar="ID", help="Only this application.")]
NodeOption = Annotated[str | None, typer.Option("--node", metavar="ID", help="Only this node.")]
WorkersOption = Annotated[
    int | None, typer.Option("--workers", metavar="N", help="Local processes. Default: one a core.")
]
DaskOption = Annotated[
    str | None, typer.Option("--dask", metavar="ADDRESS", help="Run on this Dask cluster instead.")
]
KeepOption = Annotated[
    str | None,
    typer.Option("--keep", metavar="PERIOD", help="Prune events older than this, such as 12h or 30d."),
]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")]


def one_format(as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise InputError("--csv and --json cannot be combined; choose one.")
