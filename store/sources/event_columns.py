"""Source events laid out for another process: a table for each kind, with a column for each field.

In a column, equal names are quickly made one string, which the receiver then allocates, hashes and
frees only once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from msgspec.structs import astuple, fields

from hindcast.core.importers.source_events import SourceEvent

Kind = type[SourceEvent]


class EventColumns(NamedTuple):
    kinds: list[Kind]  # of each event, in their order
    tables: dict[Kind, list[Sequence[Any]]]

    def events(self) -> Iterator[SourceEvent]:
        of_kind = {kind: map(_constructor(kind), *table) for kind, table in self.tables.items()}
        return map(next, map(of_kind.__getitem__, self.kinds))


def in_columns(events: list[SourceEvent]) -> EventColumns:
    kinds, rows = list(map(type, events)), defaultdict[Kind, list[tuple[Any, ...]]](list)
    for kind, row in zip(kinds, map(astuple, events), strict=True):
        rows[kind].append(row)
    tables, shared = dict[Kind, list[Sequence[Any]]](), dict[str, str]().setdefault
    for kind, alike in rows.items():
        table = tables[kind] = list(zip(*alike, strict=True))
        for position in _name_positions(kind):
            table[position] = list(map(shared, table[position], table[position]))
    return EventColumns(kinds, tables)


@cache
def _name_positions(kind: Kind) -> list[int]:
    """The fields of text, but for the record's own, which never repeat."""
    own = SourceEvent.__struct_fields__
    return [n for n, field in enumerate(fields(kind)) if field.type is str and field.name not in own]


def _constructor(kind: Kind) -> Callable[..., SourceEvent]:
    """It takes every field by position, even those that the kind takes only by keyword."""
    if kind.__match_args__ == kind.__struct_fields__:
        return kind
    return lambda *values: kind(**dict(zip(kind.__struct_fields__, values, strict=True)))
