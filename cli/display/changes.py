"""The difference between two states, for a person."""

from typing import Any

from hindcast.core.forensics.diff import BookChange, ObjectChange
from hindcast.core.text.book_names import book_label, owner_name
from hindcast.core.text.wording import figure, quantities

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_KINDS = {"ask": "waiting pod", "allocation": "placed pod", "node entry": "pod counted on a node"}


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
