from typing import TYPE_CHECKING, Annotated, Any

import typer

from hindcast.cli.options import JsonOption, LogArgument
from hindcast.cli.output import heading, print_columns, print_json, say
from hindcast.core.text.wording import figure, quantities

if TYPE_CHECKING:
    from hindcast.core.forensics.diff import BookChange, ObjectChange

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def command(
    log: LogArgument,
    start: Annotated[str, typer.Argument(metavar="N", help="An index or ISO 8601 time; 0 is the start.")],
    to: Annotated[str, typer.Argument(metavar="M", help="Another.")],
    as_json: JsonOption = False,
) -> None:
    """Show what changed between two events.

    Lists the objects added, removed and changed, and the books that moved.

    \b
    Example:
      hindcast diff incident.db 4210 4211
    """
    from hindcast.store.api.diff import diff

    result = diff(log, start, to)
    if as_json:
        print_json(result)
        return
    span = f"between the states after events {result.from_idx} and {result.to_idx}"
    say(f"Changes {span}" if result.objects or result.books else f"Nothing changed {span}.", bold=True)
    for partition in sorted({c.partition for c in result.objects} | {c.partition for c in result.books}):
        where = "" if partition == "default" else f" in partition {partition}"
        if objects := [_object_row(c) for c in result.objects if c.partition == partition]:
            heading(f"Objects{where}")
            print_columns((), objects, indent=2)
        if books := [_book_row(c) for c in result.books if c.partition == partition]:
            heading(f"Books{where}")
            print_columns(("owner", "book", "resource", "recorded", "recounted", ""), books, indent=2)


def _object_row(change: "ObjectChange") -> tuple[str, ...]:
    if change.before is not None and change.after is not None:
        fields = [f"{f} {_value(old)} -> {_value(change.after[f])}" for f, old in change.before.items()]
    else:
        fields = [f"{f} {_value(value)}" for f, value in (change.before or change.after or {}).items()]
    return _SIGNS[change.change], change.kind, change.name, "; ".join(fields)


def _book_row(change: "BookChange") -> tuple[str, ...]:
    def move(before: int | None, after: int | None) -> str:
        was, now = ("unknown" if n is None else figure(change.resource, n) for n in (before, after))
        return now if before == after else f"{was} -> {now}"

    return (
        f"{change.scope} {change.name}" + (f" in {change.queue}" if change.queue else ""),
        change.book,
        change.resource,
        move(change.recorded_before, change.recorded_after),
        move(change.recounted_before, change.recounted_after),
        "" if change.recorded_after in (None, change.recounted_after) else "differs",
    )


def _value(value: Any) -> str:
    return quantities(value) if isinstance(value, dict) else "none" if value is None else str(value)
