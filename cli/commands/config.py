from typing import Annotated

import typer

from hindcast.cli.options import JsonOption
from hindcast.cli.output import print_columns, print_json, say, warn
from hindcast.core.errors import InputError
from hindcast.core.text.wording import plural

command = typer.Typer(
    help="Check a queue configuration.\n\n\b\nExample:\n  hindcast config check queues.yaml",
    no_args_is_help=True,
)


@command.command()
def check(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A queues.yaml, ConfigMap or Helm values.")],
    as_json: JsonOption = False,
) -> None:
    """Report every error that YuniKorn would refuse, and what it would silently ignore.

    \b
    Examples:
      hindcast config check queues.yaml
      kubectl -n yunikorn get configmap -o yaml | hindcast config check -
    """
    from hindcast.core.config.quantities import format_quantities
    from hindcast.store.api.check_config import check_config
    from hindcast.store.files.reading import display_name

    result, name = check_config(file), display_name(file)
    for label, problems in (("warning", result.warnings), ("error", result.errors)):
        for problem in problems:
            warn(f"{name}{f':{problem.line}' if problem.line else ''}: {problem.message}", label=label)
    if as_json:
        print_json(result)
    elif not result.errors:
        rows = (
            (
                q.partition,
                q.queue,
                "leaf" if q.leaf else "parent",
                *(format_quantities(r) if r else "-" for r in (q.guaranteed_resources, q.max_resources)),
                q.max_applications or "-",
            )
            for q in result.queues
        )
        print_columns(("partition", "queue", "type", "guaranteed", "max", "applications"), rows)
        say(f"Valid: {plural(len(result.queues), 'queue')}, {plural(len(result.warnings), 'warning')}.")
    if result.errors:
        raise typer.Exit(InputError.exit_status)
