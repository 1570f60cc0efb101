from typing import TYPE_CHECKING, Annotated

import typer

from hindcast.cli.display.import_summary import show_coverage, suggest_first_steps
from hindcast.cli.options import AppendOption, ConfigOption, JsonOption, LogOption
from hindcast.cli.output import print_columns, print_json, say, warn
from hindcast.cli.progress import progress_bar

if TYPE_CHECKING:
    from hindcast.store.api.import_ import Imported

_FILES = (
    "Console logs, events, state dumps, pod lists or YARN logs; a folder of them; or - for standard input."
)


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help=_FILES)],
    log: LogOption,
    config: ConfigOption = None,
    append: AppendOption = False,
    since: Annotated[str | None, typer.Option(metavar="T", help="Begin at this ISO 8601 time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="T", help="End at this ISO 8601 time.")] = None,
    field: Annotated[
        str | None, typer.Option(metavar="NAME", help="The field or column of an export that holds the line.")
    ] = None,
    tz: Annotated[
        str | None, typer.Option(metavar="ZONE", help="For times without a zone. Default: UTC.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Turn YuniKorn's, YARN's or Kubernetes' output into a log.

    A log is Hindcast's own file of numbered events, which every other command reads. Formats are detected.

    \b
    Examples:
      hindcast import scheduler.log statedump.json --log incident.db
      kubectl -n yunikorn logs deploy/yunikorn-scheduler | hindcast import - --log incident.db
    """
    from hindcast.store.api.import_ import import_files
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        result = import_files(
            files,
            log,
            config=config,
            append=append,
            since=since,
            until=until,
            field=field,
            tz=tz,
            progress=progress,
        )
    for warning in result.warnings:
        warn(warning)
    if as_json:
        print_json(result)
    else:
        show_import(result, display(log))
        suggest_first_steps(result, display(log))


def show_import(result: "Imported", log: str) -> None:
    header = ("format", "saved as", "records used", "ignored", "not understood", "file")
    print_columns(
        header, ((f.format, f.saved_as, f.used, f.ignored, f.not_understood, f.path) for f in result.files)
    )
    if repeated := sum(file.repeated for file in result.files):
        say(f"{repeated:,} of the ignored records only repeat another file's.")
    if result.skipped:
        say("What the log already held was skipped.")
    say()
    show_coverage(result, log)
