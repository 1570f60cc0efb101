"""Reading a log's events. Steps never change once written, so reading needs no lock and no long transaction.

A pruned log holds every event from `first_idx` on, the state just before that, and a few earlier events
that were kept as evidence. `events` and `event` find those too. Whatever reads a range of events in order
to fold them gets a `PrunedError` if the range begins too early, and never a range with holes in it.
"""

import operator
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from hindcast.core.errors import InputError, PrunedError
from hindcast.core.model.events import Event, Record, decode_event
from hindcast.core.text.times import in_seconds, is_virtual, iso_time_ns
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.chain import BODY, SELECTED, StoredStep, checked_steps
from hindcast.store.log.database import Database
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.text import storable
from hindcast.store.log.event_rows import UNREADABLE, EventRow, event_row
from hindcast.store.log.format import (
    GENESIS_HASH,
    read_head,
)
from hindcast.store.log.positions import At, index_or_time, latest_ns

_EVENTS_A_QUERY = 2000

_Result = TypeVar("_Result")


class EventReader:
    """The steps that were durable when it was opened, or last refreshed. Ranges are inclusive."""

    def __init__(self, database: Database) -> None:
        self.database, self.name = database, database.name
        self.head = read_head(database)

    @property
    def last_idx(self) -> int:
        return self.head.last_idx

    @property
    def first_idx(self) -> int:
        """1, unless the log was pruned. The earliest state that it can show is after `first_idx - 1`."""
        return self.head.first_idx

    @property
    def unfinished(self) -> str | None:
        """Why finding nothing wrong in this log is no all-clear, if it is none."""
        if job := self.head.unfinished_job:
            return (
                f"the log is unfinished: the {job} that writes it was interrupted, or is still running. "
                f"To finish it, repeat that `hindcast {job}` with --append."
            )
        return None if self.last_idx else "the log has no events, so nothing was checked."

    def refresh(self) -> int:
        self.database.check_present()
        self.head = read_head(self.database)
        return self.last_idx

    def end_at(self, idx: int) -> None:
        """Seem to end with this step, until the next refresh."""
        self.head = self.head._replace(last_idx=idx, hash=self.hash_at(idx))

    def despite_pruning(self, read: Callable[[], _Result]) -> _Result:
        """Read again whenever a writer pruned what was being read, since the new beginning may serve as well."""
        while True:
            first_idx = self.first_idx
            try:
                return read()
            except PrunedError:
                if self.first_idx == first_idx:
                    raise

    # Positions

    def index_of(self, at: At) -> int:
        """The index that `at` names. 0 is before the first event."""
        at = index_or_time(at)
        if (
            isinstance(at, str)
            and in_seconds(at)
            and self.last_idx
            and not is_virtual(self.time_of(self.last_idx))
        ):
            raise InputError(
                f"{self.name}: {at!r} is a time in a scenario; give one such as 2026-03-01T09:30:00Z."
            )
        if isinstance(at, str | datetime):
            if (idx := self.last_by(latest_ns(at, self.name))) < self.first_idx - 1:
                raise self.pruned(f"the state at {at}")
            return idx
        if not 0 <= at <= self.last_idx:
            raise InputError(f"{self.name}: index {at} is out of range: the last event is {self.last_idx}.")
        if at < self.first_idx - 1:
            raise self.pruned(f"the state after event {at}")
        return operator.index(at)

    def last_by(self, at_ns: int) -> int:
        """The last event at or before a time. It is below `first_idx - 1` if that time was pruned."""
        indexes = range(max(self.first_idx - 1, 1), self.last_idx + 1)
        return indexes.start - 1 + bisect_right(indexes, at_ns, key=self.time_of)  # time never goes back

    def time_of(self, idx: int) -> int:
        return int(self._row("at_ns", idx)[0])

    def hash_at(self, idx: int) -> bytes:
        """Of the step that ends with this event."""
        return self._row("hash", idx)[0] if idx else GENESIS_HASH

    def holds(self, idx: int) -> bool:
        """Whether this event is in the log, and not pruned."""
        sql = "select 1 from event_log where idx = ?"
        return self.first_idx <= idx <= self.last_idx or bool(self.database.scalar(sql, idx))

    def pruned(self, what: str) -> PrunedError:
        begins = f"{self.first_idx}, after {iso_time_ns(self.time_of(self.first_idx - 1))}"
        return PrunedError(f"{self.name}: {what} was pruned; the log now begins with event {begins}.")

    def resolve(self, at: At | None) -> int:
        """The end of the step that holds `at`."""
        return self.last_idx if at is None else self.step_bounds(self.index_of(at))[1]

    def step_bounds(self, idx: int) -> tuple[int, int]:
        """The first and last index of the step that holds an event."""
        if self.index_of(idx) == 0:
            return 0, 0
        sql = "select step, idx from event_log where idx >= ? and length(hash) > 0 order by idx limit 1"
        if not (rows := self.database.rows(sql, idx)):
            raise self.database.damaged(f"the step that holds event {idx} has no end")
        return rows[0][0], rows[0][1]

    # Events

    def records(
        self, first: int | None = None, last: int | None = None, *, sources: bool = True
    ) -> Iterator[Record]:
        """From `first_idx` by default. Without `sources`, `origin` and `source` are left out, which is faster."""
        columns = f"idx, step, at_ns, {BODY}, " + ("origin, source" if sources else "'', ''")
        for page in self._pages(columns, self.first_idx if first is None else first, last):
            for idx, step, at_ns, body, origin, source in page:
                yield Record(idx, step, at_ns, self._decode(idx, body), origin or None, source or None)

    def steps(
        self, first: int | None = None, last: int | None = None, *, sources: bool = True
    ) -> Iterator[list[Record]]:
        for _, step in groupby(self.records(first, last, sources=sources), attrgetter("step")):
            yield list(step)

    def verified_rows(
        self, first: int, last: int, stage: str = "", progress: Progress = silent
    ) -> Iterator[list[Row]]:
        """The rows of some whole steps, each step only after it has matched its hash."""
        pages = self._pages(SELECTED, first, last, stage, progress)
        return chain.from_iterable(self._verified_pages(pages, first, last))

    def _verified_pages(self, pages: Iterable[list[Row]], first: int, last: int) -> Iterator[list[list[Row]]]:
        yield from checked_steps(self.database, pages, self.hash_at(first - 1))
        if last == self.last_idx and self.hash_at(last) != self.head.hash:
            raise self.database.damaged(f"its last step, at event {last}, is not the one that was written")

    def verified_steps(self, stage: str, progress: Progress = silent) -> Iterator[StoredStep]:
        """Every step from `first_idx` on."""
        for step in self.verified_rows(self.first_idx, self.last_idx, stage, progress):
            records = [
                Record(idx, first, at_ns, self._decode(idx, body), origin or None, source or None)
                for idx, first, at_ns, _, _, _, _, _, body, origin, source in step
            ]
            yield StoredStep(records, step)

    def events(
        self,
        first: int = 1,
        last: int | None = None,
        *,
        app: str | None = None,
        node: str | None = None,
        key: str | None = None,
        types: Sequence[str] = (),
        any_of: bool = False,
        newest_first: bool = False,
        limit: int | None = None,
    ) -> Iterator[EventRow]:
        """The events about all of the given objects, or with `any_of` about any of them."""
        named = {"app_id": app, "node_id": node, "alloc_key": key}
        given = {column: storable(name) for column, name in named.items() if name is not None}
        conditions = ["idx between ? and ?"]
        if given:
            conditions.append(
                f"({(' or ' if any_of else ' and ').join(f'{column} = ?' for column in given)})"
            )
        if types:
            conditions.append(f"type in ({', '.join('?' * len(types))})")
        sql = (
            f"select {SELECTED} from event_log where {' and '.join(conditions)} "
            f"order by idx {'desc' if newest_first else 'asc'} limit ?"
        )
        last, left = self._clip(last), self.last_idx if limit is None else limit
        while first <= last and left > 0:
            size = min(left, _EVENTS_A_QUERY)
            page = self.database.rows(sql, first, last, *given.values(), *map(storable, types), size)
            yield from (event_row(self.database, row) for row in page)
            if len(page) < size:
                return
            left -= size
            first, last = (first, page[-1][0] - 1) if newest_first else (page[-1][0] + 1, last)

    def event(self, idx: int) -> EventRow:
        if idx == 0:
            raise InputError(f"{self.name}: index 0 is out of range: events are numbered from 1.")
        return event_row(
            self.database, self._row(SELECTED, idx if 0 < idx < self.first_idx else self.index_of(idx))
        )

    def _clip(self, last: int | None) -> int:
        return self.last_idx if last is None else min(last, self.last_idx)

    def _row(self, columns: str, idx: int) -> Row:
        if rows := self.database.rows(f"select {columns} from event_log where idx = ?", idx):
            return tuple(rows[0])
        raise self._missing(idx)

    def _missing(self, idx: int) -> Exception:
        # A writer may have pruned the log since it was opened.
        self.head = self.head._replace(first_idx=read_head(self.database).first_idx)
        if idx < self.first_idx - 1:
            return self.pruned(f"event {idx}")
        return self.database.damaged(f"event {idx} is missing")

    def _pages(
        self,
        columns: str,
        first: int,
        last: int | None,
        stage: str = "",
        progress: Progress = silent,
        *,
        without_pause: bool = False,
    ) -> Generator[list[Any], None, None]:
        """For a caller that reads `without_pause` and then closes this, one query serves several pages."""
        first, last = max(first, 1), self._clip(last)
        if first < self.first_idx and first <= last:
            raise self.pruned(f"this needs the whole history from event {first} on, which")
        sql = f"select {columns} from event_log where idx between ? and ? order by idx"
        size = _EVENTS_A_QUERY if without_pause else self.database.page_events
        for start in range(first, last + 1, size):
            end, expected = min(start + size - 1, last), start
            with closing(self.database.pages(sql, start, end)) as pages:
                for page in pages if without_pause else list(pages):
                    if page[-1][0] != expected + len(page) - 1:
                        raise self._missing(next(n for n, row in enumerate(page, expected) if row[0] != n))
                    expected += len(page)
                    yield page
            if expected <= end:
                raise self._missing(expected)
            progress(stage, end - first + 1, last - first + 1)

    def _decode(self, idx: int, body: str | bytes) -> Event:
        try:
            return decode_event(body)
        except UNREADABLE as error:
            hint = " (or a newer Hindcast wrote it)" if isinstance(error, msgspec.ValidationError) else ""
            raise self.database.damaged(f"event {idx} cannot be read{hint}: {error}") from None
