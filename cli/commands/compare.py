from typing import Annotated

import typer

from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import print_json, say, suggest
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural

_LEAD_UP = 20  # events


def command(
    log: LogArgument,
    other: Annotated[str, typer.Argument(metavar="LOG2", help="Another log of the same workload.")],
    as_json: JsonOption = False,
) -> None:
    """Find where two logs of one workload first decide differently.

    Exits 1 if they do, or if only one of them has some proven violation.

    \b
    Example:
      hindcast compare before.db after.db
    """
    from hindcast.cli.display.divergence import show_divergence, show_violations
    from hindcast.store.api.compare import compare
    from hindcast.store.log.location import display

    result, names = compare(log, other), (display(log), display(other))
    if as_json:
        print_json(result)
    else:
        show_divergence(result.divergence, names)
        for violations, name in zip((result.only_in_first, result.only_in_second), names, strict=True):
            if violations:
                show_violations(violations, f"only in {name}")
        if result.in_both:
            say(f"{plural(result.in_both, 'violation')} in both.")
        if result.divergence and (own := result.divergence.recorded):
            events = command_line("events", names[0], "--from", max(own.idx - _LEAD_UP, 1), "--to", own.idx)
            suggest(("What led up to it?", events))
    differing = [*result.only_in_first, *result.only_in_second]
    raise typer.Exit(1 if result.divergence or any(v.certainty == "proven" for v in differing) else 0)
