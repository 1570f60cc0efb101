"""Reading a log. Steps never change once written, so reading needs no lock and no long transaction."""

import copy
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Event, Record, decode_event
from hindcast.core.text.times import iso_time_ns
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log import snapshots
from hindcast.store.log.chain import COLUMNS, StoredStep, checked_steps
from hindcast.store.log.database import Database, connect
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.text import storable
from hindcast.store.log.format import PROJECTIONS_VERSION, REVISIONS, needs_upgrade, read_head, require_log
from hindcast.store.log.location import Location
from hindcast.store.log.positions import At, index_or_time, latest_ns
from hindcast.store.log.queries import QuerySession

__all__ = ["At", "EventRow", "Log", "open_log"]

_SHORT_UUID = re.compile("[0-9a-f]{8}")  # as our own listings cut one
_POD_TABLES = ("ask_spans", "allocation_spans")
_PAGE_EVENTS = 2000
_BODY = "cast(body as text)"  # as it was hashed, whatever the column's type
_UNREADABLE = (msgspec.DecodeError, RecursionError, TypeError, UnicodeDecodeError)
_ALL_COLUMNS = ", ".join(_BODY if column == "body" else column for column in COLUMNS)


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


def open_log(location: "LogOrLocation") -> "Log":
    """A log for reading, which a writer may be extending.

    A log that is open already is lent: the result reads through the same connection, and closing the
    result leaves that open. So each job opens whatever it is given, and need not care which it was.
    """
    if isinstance(location, Log):
        return location.lend()
    database = connect(location)
    try:
        if require_log(database) != REVISIONS[-1]:
            raise needs_upgrade(database, "its format is")
        return Log(database, location)
    except BaseException:
        database.close()
        raise


class Log:
    """The steps that were durable when it was opened, or last refreshed. Ranges are inclusive."""

    def __init__(self, database: Database, location: Location) -> None:
        self.database, self.location = database, location
        self.name = database.name
        self.head = read_head(database)
        self._is_lent = False

    @property
    def last_idx(self) -> int:
        return self.head.last_idx

    def refresh(self) -> int:
        self.head = read_head(self.database)
        return self.last_idx

    def lend(self) -> Self:
        lent = copy.copy(self)
        lent._is_lent = True
        return lent

    def close(self) -> None:
        if not self._is_lent:
            self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Positions

    def index_of(self, at: At) -> int:
        """The index that `at` names. 0 is before the first event."""
        at = index_or_time(at)
        if isinstance(at, str | datetime):
            sql = "select idx from event_log where idx <= ? and at_ns <= ? order by idx desc limit 1"
            return self.database.scalar(sql, self.last_idx, latest_ns(at, self.name)) or 0
        if not 0 <= at <= self.last_idx:
            raise InputError(f"{self.name}: index {at} is out of range: the last event is {self.last_idx}.")
        return operator.index(at)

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

    def records(self, first: int = 1, last: int | None = None, *, sources: bool = True) -> Iterator[Record]:
        """Without `sources`, `origin` and `source` are left out, which is faster."""
        columns = f"idx, step, at_ns, {_BODY}, " + ("origin, source" if sources else "'', ''")
        for page in self._pages(columns, first, last):
            for idx, step, at_ns, body, origin, source in page:
                yield Record(idx, step, at_ns, self._decode(idx, body), origin or None, source or None)

    def steps(
        self, first: int = 1, last: int | None = None, *, sources: bool = True
    ) -> Iterator[list[Record]]:
        for _, step in groupby(self.records(first, last, sources=sources), attrgetter("step")):
            yield list(step)

    def verified_steps(self, stage: str, progress: Progress = silent) -> Iterator[StoredStep]:
        """Every step, each only after it has matched its hash."""
        rows = chain.from_iterable(self._pages(_ALL_COLUMNS, 1, None, stage, progress))
        for step in checked_steps(self.database, rows, self.head):
            records = [
                Record(idx, first, at_ns, self._decode(idx, body), origin or None, source or None)
                for idx, first, at_ns, _, _, _, _, _, body, origin, source in step
            ]
            yield StoredStep(records, step)

    def check_storage(self) -> None:
        """Raise if the database's pages are damaged, or hold events outside the chain."""
        self.database.check_storage()
        sql = "select min(idx) from event_log where idx < 1 or idx > (select last_idx from log_head)"
        if (stray := self.database.scalar(sql)) is not None:
            raise self.database.damaged(f"event {stray} was not written by its writer")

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
            f"select {_ALL_COLUMNS} from event_log where {' and '.join(conditions)} "
            f"order by idx {'desc' if newest_first else 'asc'} limit ?"
        )
        last, left = self._clip(last), self.last_idx if limit is None else limit
        while first <= last and left > 0:
            size = min(left, _PAGE_EVENTS)
            page = self.database.rows(sql, first, last, *given.values(), *map(storable, types), size)
            yield from map(self._event_row, page)
            if len(page) < size:
                return
            left -= size
            first, last = (first, page[-1][0] - 1) if newest_first else (page[-1][0] + 1, last)

    def event(self, idx: int) -> EventRow:
        if self.index_of(idx) == 0:
            raise InputError(f"{self.name}: index 0 is out of range: events are numbered from 1.")
        return self._event_row(next(self._pages(_ALL_COLUMNS, idx, idx))[0])

    def keys_of(self, name: str) -> list[str]:
        """The keys of the pods called `namespace/pod`, or the one UUID that `name` is short for; else `name`."""
        namespace, _, pod = storable(name).partition("/")
        if not (pod or _SHORT_UUID.fullmatch(name)):
            return [name]
        self._require_projections()
        if not pod:
            where = "where alloc_key = ? or alloc_key like ?"
            tables = (*_POD_TABLES, "charge_spans")
            sql = " union ".join(f"select alloc_key from {table} {where}" for table in tables)
            found = self.database.rows(sql, *(name, f"{name}-%") * len(tables))
            return [found[0][0] if len(found) == 1 else name]
        sql = " union ".join(
            f"select alloc_key from {t} where namespace = ? and pod = ?" for t in _POD_TABLES
        )
        return sorted(key for (key,) in self.database.rows(sql, namespace, pod, namespace, pod)) or [name]

    def _clip(self, last: int | None) -> int:
        return self.last_idx if last is None else min(last, self.last_idx)

    def _pages(
        self, columns: str, first: int, last: int | None, stage: str = "", progress: Progress = silent
    ) -> Iterator[list[Any]]:
        first, last = max(first, 1), self._clip(last)
        sql = f"select {columns} from event_log where idx between ? and ? order by idx"
        size = self.database.page_events
        for start in range(first, last + 1, size):
            end = min(start + size - 1, last)
            page = self.database.rows(sql, start, end)
            if len(page) != end - start + 1:
                missing = set(range(start, end + 1)) - {row[0] for row in page}
                raise self.database.damaged(f"event {min(missing, default=start)} is missing")
            yield page
            progress(stage, end - first + 1, last - first + 1)

    def _decode(self, idx: int, body: str | bytes) -> Event:
        try:
            return decode_event(body)
        except _UNREADABLE as error:
            hint = " (or a newer Hindcast wrote it)" if isinstance(error, msgspec.ValidationError) else ""
            raise self.database.damaged(f"event {idx} cannot be read{hint}: {error}") from None

    def _event_row(self, row: Row) -> EventRow:
        idx, step, at_ns, kind, tag, app, node, key, body, origin, source, _ = row
        try:
            time, fields = iso_time_ns(at_ns), msgspec.json.decode(body)
        except _UNREADABLE as error:
            raise self.database.damaged(f"event {idx} cannot be read: {error}") from None
        return EventRow(
            idx,
            step,
            at_ns,
            time,
            kind,
            tag,
            app or None,
            node or None,
            key or None,
            fields,
            origin or None,
            source or None,
        )

    # State

    def history_at(self, at: At | None = None) -> History:
        """The state and the checker after a step, from the latest snapshot before it and the tail."""
        last = self.resolve(at)
        return self.fold(snapshots.load(self.database, last), last)

    def snapshot_before(self, idx: int) -> int:
        """The index of the latest snapshot up to this one, or 0."""
        return snapshots.latest_idx(self.database, idx)

    def fold(self, history: History, last: int | None = None, progress: Progress = silent) -> History:
        """Carry a history on from where it stands to the end of the step that holds `last`."""
        first, last = history.state.idx + 1, self.resolve(last)
        if history.listeners:
            history.feed(self._reporting(self.records(first, last), first, last, progress))
        else:
            pages = self._pages(
                f"idx, step, at_ns, {self.database.raw_body}", first, last, "Replaying", progress
            )
            history.skim(chain.from_iterable(map(self._decode_page, pages)))
        return history

    def _decode_page(self, page: list[Any]) -> Iterator[tuple[int, int, int, Event]]:
        indexes, steps, times, bodies = zip(*page, strict=True)
        try:
            events = list(map(decode_event, bodies))
        except _UNREADABLE:
            events = list(map(self._decode, indexes, bodies))  # again, slowly, to name the event
        return zip(indexes, steps, times, events, strict=True)

    @staticmethod
    def _reporting(records: Iterable[Record], first: int, last: int, progress: Progress) -> Iterator[Record]:
        for done, record in enumerate(records, 1):
            yield record
            if not done % _PAGE_EVENTS:
                progress("Replaying", done, last - first + 1)

    def violations(self, at: At | None = None) -> list[Violation]:
        """Those established by then, in order of detection. One that healed later is shown open."""
        self._require_projections()
        last = self.resolve(at)
        rows = self.database.rows("select body from violation_log where detected_idx <= ? order by id", last)
        try:
            found = [msgspec.json.decode(body, type=Violation) for (body,) in rows]
        except msgspec.DecodeError as error:
            raise self.database.damaged(
                f"a violation cannot be read ({error}); run `hindcast rebuild`"
            ) from None
        for violation in found:
            if violation.healed_idx is not None and violation.healed_idx > last:
                violation.healed_idx = violation.healed_by = None
        return self.violation_rows(found)

    def violation_rows(self, violations: Iterable[Violation]) -> list[Violation]:
        """Copies of a checker's violations, each with the origin of the event that it blames."""
        violations = list(violations)
        blamed = sorted({violation.idx for violation in violations})
        origins: dict[int, str] = {}
        for start in range(0, len(blamed), _PAGE_EVENTS):
            indexes = ", ".join(f"{idx:d}" for idx in blamed[start : start + _PAGE_EVENTS])
            origins.update(self.database.rows(f"select idx, origin from event_log where idx in ({indexes})"))
        return [replace(violation, origin=origins.get(violation.idx) or None) for violation in violations]

    def queries(self) -> QuerySession:
        self._require_projections()
        return QuerySession(connect(self.location), self.resolve)

    def _require_projections(self) -> None:
        if self.head.projections_version != PROJECTIONS_VERSION:
            raise needs_upgrade(self.database, "its projections are")


LogOrLocation = Log | Location
