"""Our own events as lines of JSON, for followers."""

from typing import NamedTuple

import msgspec

from hindcast.core.errors import InputError
from hindcast.core.model.events import Record, subjects, type_of
from hindcast.core.text.times import iso_time_ns
from hindcast.store.log.location import Location
from hindcast.store.log.reader import Log
from hindcast.store.service.shared_reader import SharedReader

BATCH_EVENTS = 1000
_KEPT_EVENTS = 5000


class LineBatch(NamedTuple):
    lines: list[bytes]
    next: int  # where the following batch starts


def event_row(record: Record) -> dict[str, object]:
    """As in the `events` table."""
    app, node, key = subjects(record.event)
    return {
        "idx": record.idx,
        "step": record.step,
        "at_ns": record.at_ns,
        "time": iso_time_ns(record.at_ns),
        "kind": record.event.kind,
        "type": type_of(record.event),
        "app_id": app or None,
        "node_id": node or None,
        "alloc_key": key or None,
        "body": record.event,
        "origin": record.origin,
        "source": record.source,
    }


encode = msgspec.json.Encoder(order="deterministic").encode


class EventLines(SharedReader):
    """Followers that keep up share one reading of each event."""

    def __init__(self, location: Location, end_idx: int | None) -> None:
        super().__init__(location, end_idx)
        self._recent: list[bytes] = []
        self._recent_idx = 1  # of the first of them

    def start_of(self, first: str) -> int:
        """The index that a follower asked for, which may be that of the next event to come, or 0."""
        with self.reading() as log:
            if first == str(log.last_idx + 1):
                return log.last_idx + 1
            try:
                return 0 if first == "0" else max(1, log.index_of(first))
            except InputError as error:
                raise InputError(f"from: {error}") from None

    def lines(self, first: int) -> LineBatch:
        """0 is wherever the log begins, which pruning may move even while it is being read."""
        with self.reading() as log:
            return log.despite_pruning(lambda: self._lines(log, first or log.first_idx))

    def _lines(self, log: Log, first: int) -> LineBatch:
        last = min(log.last_idx, first + BATCH_EVENTS - 1)
        unread = self._recent_idx + len(self._recent)
        if not self._recent_idx <= first <= unread:
            lines = [encode(event_row(record)) for record in log.records(first, last)]
            if last == log.last_idx:
                self._recent, self._recent_idx = lines[:], first
            return LineBatch(lines, first + len(lines))
        self._recent += [encode(event_row(record)) for record in log.records(unread, last)]
        lines = self._recent[first - self._recent_idx :][:BATCH_EVENTS]
        if (surplus := len(self._recent) - _KEPT_EVENTS) > 0:
            del self._recent[:surplus]
            self._recent_idx += surplus
        return LineBatch(lines, first + len(lines))
