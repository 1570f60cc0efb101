"""Events as results show them."""

from typing import Any

import msgspec
from msgspec import Struct

from hindcast.core.text.times import iso_time_ns
from hindcast.store.log.database import Database
from hindcast.store.log.database.base import Row

UNREADABLE = (msgspec.DecodeError, RecursionError, TypeError, UnicodeDecodeError)


class EventRow(Struct, frozen=True):
    """A row of the `events` view."""

    idx: int
    step: int
    at_ns: int
    time: str
    kind: str
    type: str
    app_id: str | None
    node_id: str | None
    alloc_key: str | None
    body: dict[str, Any]
    origin: str | None
    source: str | None


def event_row(database: Database, row: Row) -> EventRow:
    idx, step, at_ns, kind, tag, app, node, key, body, origin, source, _ = row
    try:
        time, fields = iso_time_ns(at_ns), msgspec.json.decode(body)
    except UNREADABLE as error:
        raise database.damaged(f"event {idx} cannot be read: {error}") from None
    names = app or None, node or None, key or None
    return EventRow(idx, step, at_ns, time, kind, tag, *names, fields, origin or None, source or None)
