"""Conversions between the records that `core` works on and the rows that results hold."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from hindcast.core.model.events import AnyEvent, Record, encode_event
from hindcast.store.log.reader import EventRow, Log


def as_record(row: EventRow) -> Record:
    return Record(row.idx, row.step, row.at_ns, msgspec.convert(row.body, AnyEvent), row.origin, row.source)


def event_rows(log: Log, records: Iterable[Record]) -> list[EventRow]:
    """The log's rows, with the bodies of the records, which an excerpt may have cut down."""
    return [
        replace(log.event(record.idx), body=msgspec.json.decode(encode_event(record.event)))
        for record in records
    ]
