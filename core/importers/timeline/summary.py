"""The period that an import covered, and the breaks in it."""

from typing import Literal

from msgspec import Struct

BreakKind = Literal["late start", "restart", "hole", "uncovered"]


class Break(Struct, frozen=True):
    """A place where the history does not simply go on. `from_ns` is None before the first record."""

    kind: BreakKind
    from_ns: int | None
    to_ns: int
    reason: str


class Summary(Struct, frozen=True):
    first_ns: int | None
    last_ns: int | None
    gaps: list[Break]
    partitions: list[str]  # all are imported as one
    skipped: int  # source events that the log already held
