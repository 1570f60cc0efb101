"""Reading a log. Steps never change once written, so reading needs no lock and no long transaction.

A pruned log holds every event from `first_idx` on, the state just before that, and a few earlier events
that were kept as evidence. `events` and `event` find those too. Whatever reads a range of events in order
to fold them gets a `PrunedError` if the range begins too early, and never a range with holes in it.
"""

import copy
import operator
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from hindcast.core.errors import InputError, LogWarning, PrunedError
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Event, Record, decode_event
from hindcast.core.text.times import iso_time_ns
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log import snapshots
from hindcast.store.log.chain import BODY, SELECTED, StoredStep, checked_steps
from hindcast.store.log.database import Database, connect
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.text import storable
from hindcast.store.log.event_rows import UNREADABLE, EventRow, event_row
from hindcast.store.log.format import (
    GENESIS_HASH,
    PROJECTIONS_VERSION,
    REVISIONS,
    needs_upgrade,
    read_head,
    require_log,
)
from hindcast.store.log.location import Location
from hindcast.store.log.log_base import read_base
from hindcast.store.log.positions import At, index_or_time, latest_ns
from hindcast.store.log.queries import QuerySession

__all__ = ["At", "EventRow", "Log", "open_log"]

_SHORT_UUID = re.compile("[0-9a-f]{8}")  # as our own listings cut one
_POD_TABLES = ("ask_spans", "allocation_spans", "pod_spans")
_PAGE_EVENTS = 2000
_AS_FOLDED = operator.itemgetter(0, 1, 2, 8)  # of a stored row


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
        log = Log(database, location)
        if missing := database.missing_part():
            warnings.warn(
                f"{log.name}: its latest events are likely missing. {missing}", LogWarning, stacklevel=1
            )
        if log.head.unfinished_job:
            warnings.warn(f"{log.name}: {log.unfinished}", LogWarning, stacklevel=1)
        return log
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
        rows = chain.from_iterable(self._pages(SELECTED, first, last, stage, progress))
        yield from checked_steps(self.database, rows, self.hash_at(first - 1))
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
            size = min(left, _PAGE_EVENTS)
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
        return sorted(key for (key,) in self.database.rows(sql, *(namespace, pod) * len(_POD_TABLES))) or [
            name
        ]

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
        self, columns: str, first: int, last: int | None, stage: str = "", progress: Progress = silent
    ) -> Iterator[list[Any]]:
        first, last = max(first, 1), self._clip(last)
        if first < self.first_idx and first <= last:
            raise self.pruned(f"this needs the whole history from event {first} on, which")
        sql = f"select {columns} from event_log where idx between ? and ? order by idx"
        size = self.database.page_events
        for start in range(first, last + 1, size):
            end = min(start + size - 1, last)
            page = self.database.rows(sql, start, end)
            if len(page) != end - start + 1:
                missing = set(range(start, end + 1)) - {row[0] for row in page}
                raise self._missing(min(missing, default=start))
            yield page
            progress(stage, end - first + 1, last - first + 1)

    def _decode(self, idx: int, body: str | bytes) -> Event:
        try:
            return decode_event(body)
        except UNREADABLE as error:
            hint = " (or a newer Hindcast wrote it)" if isinstance(error, msgspec.ValidationError) else ""
            raise self.database.damaged(f"event {idx} cannot be read{hint}: {error}") from None

    # State

    def base_history(self) -> History:
        """Where a fold of this log starts: an empty history, or the one just before `first_idx`."""
        if self.first_idx == 1:
            return History()
        if (base := read_base(self.database)).idx >= self.first_idx:
            raise self._missing(self.first_idx - 1)
        return base.history(self.database)

    def history_at(self, at: At | None = None) -> History:
        """The state and the checker after a step, from the latest snapshot before it and the tail."""
        last = self.resolve(at)
        history = snapshots.load(self.database, last)
        if history and self.first_idx > 1:  # it may remember violations that were pruned since
            history.checker.tracker.keep_only(
                {n for (n,) in self.database.rows("select id from violation_log")}
            )
        return self.fold(history or self.base_history(), last)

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

    def fold_verified(self, history: History, last: int, progress: Progress = silent) -> History:
        """`fold`, for a history without listeners, with each step checked against the hash chain first."""
        rows = chain.from_iterable(self.verified_rows(history.state.idx + 1, last, "Replaying", progress))
        pages = iter(lambda: list(map(_AS_FOLDED, islice(rows, self.database.page_events))), [])
        history.skim(chain.from_iterable(map(self._decode_page, pages)))
        return history

    def _decode_page(self, page: list[Any]) -> Iterator[tuple[int, int, int, Event]]:
        indexes, steps, times, bodies = zip(*page, strict=True)
        try:
            events = list(map(decode_event, bodies))
        except UNREADABLE:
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
