"""The difference between two states, for a person."""

from typing import Any

from hindcast.cli.output import heading, print_columns, say, suggest
from hindcast.core.forensics.diff import BookChange, ObjectChange
from hindcast.core.forensics.narration import UUID
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.text.book_names import book_label, owner_name
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import figure, quantities
from hindcast.store.api.diff import Diff
from hindcast.store.log.reader import Log
from hindcast.store.overview.search import pod_names

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_KINDS = {"ask": "waiting pod", "allocation": "placed pod", "node entry": "pod counted on a node"}


def show_changes(result: Diff, log: Log) -> None:
    span = f"between the states after events {result.from_idx} and {result.to_idx}"
    say(f"Changes {span}" if result.objects or result.books else f"Nothing changed {span}.", bold=True)
    names = pod_names(log, dict.fromkeys(key[0] for c in result.objects if (key := UUID.match(c.name))))
    for partition in sorted({c.partition for c in result.objects} | {c.partition for c in result.books}):
        where = "" if partition == DEFAULT_PARTITION else f" in partition {partition}"
        if objects := [object_row(c) for c in result.objects if c.partition == partition]:
            heading(f"Added (+), removed (-) and changed (~){where}")
            rows = (
                (sign, kind, UUID.sub(lambda key: names.get(key[0], key[0]), name), fields)
                for sign, kind, name, fields in objects
            )
            print_columns((), rows, indent=2)
        wrong_first = sorted(
            (c for c in result.books if c.partition == partition), key=lambda c: not c.differs
        )
        if wrong_first:
            heading(f"Totals{where}")
            header = ("of", "total", "resource", "scheduler says", "should be", "")
            print_columns(header, map(book_row, wrong_first), indent=2)
    first, last = sorted((result.from_idx, result.to_idx))
    if first < last:
        suggest(
            ("Which events did that?", command_line("events", log.name, "--from", first + 1, "--to", last))
        )


def object_row(change: ObjectChange) -> tuple[str, ...]:
    if change.before is not None and change.after is not None:
        fields = [f"{f} {_value(old)} -> {_value(change.after[f])}" for f, old in change.before.items()]
    else:
        fields = [f"{f} {_value(value)}" for f, value in (change.before or change.after or {}).items()]
    return _SIGNS[change.change], _KINDS.get(change.kind, change.kind), change.name, "; ".join(fields)


def book_row(change: BookChange) -> tuple[str, ...]:
    def move(before: int | None, after: int | None) -> str:
        was, now = ("not reported" if n is None else figure(change.resource, n) for n in (before, after))
        return now if before == after else f"{was} -> {now}"

    return (
        owner_name(change.scope, change.name, change.queue),
        book_label(change.book),
        change.resource,
        move(change.recorded_before, change.recorded_after),
        move(change.recounted_before, change.recounted_after),
        "differs" if change.differs else "",
    )


def _value(value: Any) -> str:
    return quantities(value) if isinstance(value, dict) else "none" if value is None else str(value)
