from pathlib import Path
from typing import Annotated

import typer

from hindcast.cli.options import JsonOption
from hindcast.cli.output import print_json


def command(
    scenario: Annotated[
        Path, typer.Argument(metavar="SCENARIO", help="The requests, as shrink writes them.")
    ],
    go_test: Annotated[Path, typer.Option("--go-test", metavar="FILE_test.go", help="The test to write.")],
    as_json: JsonOption = False,
) -> None:
    """Turn a scenario into a Go test for YuniKorn's core.

    The test sends the requests to the real core, 1.6.0 or later, and fails if the core's totals differ
    from a recount. It suits a pull request, and git bisect run.

    \b
    Example:
      hindcast export reproduction.jsonl --go-test release_race_test.go
    """
    from hindcast.cli.display.reproduction import show_go_test
    from hindcast.store.api.export import export

    result = export(scenario, go_test)
    print_json(result) if as_json else show_go_test(result)
