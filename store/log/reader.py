"""Opening a log, and reading what follows from its events: states, violations and SQL."""

import copy
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import reduce
from itertools import chain
from operator import iadd, itemgetter
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from hindcast.core.errors import LogWarning
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Event, Record, decode_event
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log import snapshots
from hindcast.store.log.chain import COLUMNS, SELECTED
from hindcast.store.log.database import Database, connect
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.text import storable
from hindcast.store.log.event_reader import EventReader
from hindcast.store.log.event_rows import UNREADABLE, EventRow
from hindcast.store.log.format import (
    PROJECTIONS_VERSION,
    REVISIONS,
    needs_upgrade,
    require_log,
)
from hindcast.store.log.location import Location
from hindcast.store.log.log_base import read_base
from hindcast.store.log.positions import At
from hindcast.store.log.queries import QuerySession

__all__ = ["At", "EventRow", "Log", "open_log"]

_SHORT_UUID = re.compile("[0-9a-f]{8}")  # as our own listings cut one
_POD_TABLES = ("ask_spans", "allocation_spans", "pod_spans")
_REPORT_EVERY = _INDEXES_A_STATEMENT = 2000
_IDX, _STEP, _AT_NS, _LAST = map(itemgetter, (0, 1, 2, -1))
_STORED_BODY = itemgetter(COLUMNS.index("body"))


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


class Log(EventReader):
    def __init__(self, database: Database, location: Location) -> None:
        super().__init__(database)
        self.location = location
        self._is_lent = False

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

    def base_history(self) -> History:
        """Where a fold of this log starts: an empty history, or the one just before `first_idx`."""
        if self.first_idx == 1:
            return History()
        if (base := read_base(self.database)).idx >= self.first_idx:
            raise self._missing(self.first_idx - 1)
        return base.history(self.database)

    def history_at(self, at: At | None = None) -> History:
        """The state and the checker after a step, from the latest snapshot before it and the tail."""
        return self.despite_pruning(lambda: self._history_at(self.resolve(at)))

    def _history_at(self, last: int) -> History:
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
            history.skim(chain.from_iterable(self._decode_page(page, _LAST) for page in pages))
        return history

    def fold_verified(self, history: History, last: int, progress: Progress = silent) -> History:
        """`fold`, for a history without listeners, with each step checked against the hash chain first."""
        first = history.state.idx + 1
        with closing(self._pages(SELECTED, first, last, "Replaying", progress, without_pause=True)) as stored:
            pages = (reduce(iadd, steps, list[Row]()) for steps in self._verified_pages(stored, first, last))
            history.skim(chain.from_iterable(self._decode_page(page, _STORED_BODY) for page in pages))
        return history

    def _decode_page(
        self, page: list[Row], body: Callable[[Row], Any]
    ) -> Iterator[tuple[int, int, int, Event]]:
        try:
            events = list(map(decode_event, map(body, page)))
        except UNREADABLE:
            events = [self._decode(_IDX(row), body(row)) for row in page]  # again, slowly, to name the event
        return zip(map(_IDX, page), map(_STEP, page), map(_AT_NS, page), events, strict=True)

    @staticmethod
    def _reporting(records: Iterable[Record], first: int, last: int, progress: Progress) -> Iterator[Record]:
        for done, record in enumerate(records, 1):
            yield record
            if not done % _REPORT_EVERY:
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
        for start in range(0, len(blamed), _INDEXES_A_STATEMENT):
            indexes = ", ".join(f"{idx:d}" for idx in blamed[start : start + _INDEXES_A_STATEMENT])
            origins.update(self.database.rows(f"select idx, origin from event_log where idx in ({indexes})"))
        return [replace(violation, origin=origins.get(violation.idx) or None) for violation in violations]

    def queries(self) -> QuerySession:
        self._require_projections()
        return QuerySession(connect(self.location), self.resolve)

    def _require_projections(self) -> None:
        if self.head.projections_version != PROJECTIONS_VERSION:
            raise needs_upgrade(self.database, "its projections are")


LogOrLocation = Log | Location
