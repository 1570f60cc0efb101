"""A log as YuniKorn's event records, numbered from 0, and its counts minute by minute.

A record's number depends on everything before it, so the first use reads the whole log. Later uses read
only what is new. The latest records are kept; older ones are made again from a snapshot.

Pruning raises the lowest number, as when YuniKorn's own buffer wraps. Where it has taken events that were
not read yet, the numbers begin again under a new instance, as after YuniKorn's restart.
"""

import uuid
from array import array
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from hindcast.core.errors import LogError
from hindcast.core.history import History
from hindcast.core.model.events import encode_event
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import State
from hindcast.core.yunikorn.rest.apps import listed
from hindcast.core.yunikorn.rest.events import Translator
from hindcast.core.yunikorn.rest.fields import Json
from hindcast.store.log.location import Location
from hindcast.store.log.reader import At, Log
from hindcast.store.service.event_lines import BATCH_EVENTS, LineBatch
from hindcast.store.service.shared_reader import SharedReader

KEPT_RECORDS = 20_000
OLD_STEPS_APART = 1000
_MINUTE_NS = 60 * SECOND_NS
_MOST_MINUTES = 24 * 60


class RecordBatch(NamedTuple):
    instance: str
    lowest: int
    total: int
    records: list[bytes]


class MinuteCounts(NamedTuple):
    at_ns: int
    applications: int
    containers: int


class YuniKornEvents(SharedReader):
    def __init__(self, location: Location, end_idx: int | None) -> None:
        super().__init__(location, end_idx)
        self.stopping = False  # cuts short a reading of the whole log
        self.forget()

    def forget(self) -> None:
        self._begin(History())

    def _begin(self, history: History) -> None:
        self._translator, self._instance = Translator(history), ""
        self._recent = deque[bytes](maxlen=KEPT_RECORDS)
        # The end of each step that gave records, and how many there were by then. Of the steps before
        # position `_thinned`, only one in OLD_STEPS_APART is left.
        self._ends, self._totals = array("q", [history.state.idx]), array("q", [0])
        self._thinned = 0
        # The columns of MinuteCounts, at the end of each minute that had an event: 24 bytes a minute.
        self._minutes = array("q"), array("q"), array("q")

    def batch(self, start: int, count: int, at: At | None = None) -> RecordBatch:
        with self.reading() as log:
            return log.despite_pruning(lambda: self._batch(log, start, count, at))

    def _batch(self, log: Log, start: int, count: int, at: At | None) -> RecordBatch:
        total = self._total_at(log, self._catch_up(log, at))
        lowest = self._totals[0]
        records = self._between(log, start, min(start + count, total)) if start >= lowest else []
        return RecordBatch(self._instance, lowest, total, records)

    def lines(self, start: int, at: At | None = None) -> LineBatch:
        batch = self.batch(start, BATCH_EVENTS, at)
        if not batch.lowest <= start <= batch.total:
            raise LogError("the records that this stream was following have been pruned.")
        return LineBatch(batch.records, start + len(batch.records))

    def minutes(self, at: At | None) -> list[MinuteCounts]:
        """One for each whole minute of the last day, oldest first."""
        with self.reading() as log:
            idx = log.despite_pruning(lambda: self._catch_up(log, at))
            times_ns, applications, containers = self._minutes
            if not (idx and times_ns):
                return []
            last_ns = log.event(idx).at_ns // _MINUTE_NS * _MINUTE_NS
            first_ns = max(times_ns[0], last_ns - (_MOST_MINUTES - 1) * _MINUTE_NS)
            rows = {
                at_ns: bisect_right(times_ns, at_ns) - 1 for at_ns in range(first_ns, last_ns + 1, _MINUTE_NS)
            }
            return [MinuteCounts(at_ns, applications[row], containers[row]) for at_ns, row in rows.items()]

    def _catch_up(self, log: Log, at: At | None) -> int:
        if self._translator.history.state.idx < log.first_idx - 1:
            self._begin(log.base_history())
        elif self._ends[0] < log.first_idx - 1:
            self._drop_pruned(log)
        idx, state = log.resolve(at), self._translator.history.state
        if not (self._instance and state.idx):
            # The same for every copy of the log, and across restarts, because the numbers are.
            first = [(r.at_ns, encode_event(r.event)) for r in log.records(log.first_idx, log.first_idx)]
            self._instance = str(uuid.uuid5(uuid.NAMESPACE_OID, repr(first)))
        for step in log.steps(state.idx + 1, idx, sources=False):
            if self.stopping:
                raise LogError("the service is stopping.")
            if state.idx and step[0].at_ns // _MINUTE_NS > state.now_ns // _MINUTE_NS:
                for column, value in zip(self._minutes, _count(state), strict=True):
                    column.append(value)
            if records := self._translator.step(step):
                self._recent.extend(map(msgspec.json.encode, records))
                self._ends.append(state.idx)
                self._totals.append(self._totals[-1] + len(records))
                self._thin_old_steps()
        return idx

    def _drop_pruned(self, log: Log) -> None:
        history, cut = self._translator.history, log.first_idx - 1
        if self._ends[-1] < cut:
            self._ends.append(cut)
            self._totals.append(self._totals[-1])
        gone = bisect_left(self._ends, cut)
        del self._ends[:gone], self._totals[:gone]
        self._thinned = max(self._thinned - gone, 0)
        gone = max(bisect_left(self._minutes[0], log.time_of(cut)) - 1, 0)
        for column in self._minutes:
            del column[:gone]
        history.checker.tracker.keep_only({v.id for v in history.checker.violations if v.healed_idx is None})

    def _thin_old_steps(self) -> None:
        if len(self._ends) - self._thinned > KEPT_RECORDS + OLD_STEPS_APART:
            dropped = slice(self._thinned + 1, self._thinned + OLD_STEPS_APART)
            del self._ends[dropped], self._totals[dropped]
            self._thinned += 1

    def _total_at(self, log: Log, idx: int) -> int:
        if (before := bisect_right(self._ends, idx) - 1) < 0:
            return self._totals[0]
        if before >= self._thinned:
            return self._totals[before]
        return self._totals[before] + sum(1 for _ in _records_after(log, self._ends[before], idx))

    def _between(self, log: Log, start: int, stop: int) -> list[bytes]:
        if start >= stop:
            return []
        if start >= (kept := self._totals[-1] - len(self._recent)):
            return list(islice(self._recent, start - kept, stop - kept))
        before = bisect_right(self._totals, start) - 1
        records, skipped = _records_after(log, self._ends[before], log.last_idx), self._totals[before]
        return list(map(msgspec.json.encode, islice(records, start - skipped, stop - skipped)))


def _records_after(log: Log, idx: int, last: int) -> Iterator[Json]:
    translator = Translator(log.history_at(idx))
    for step in log.steps(idx + 1, last, sources=False):
        yield from translator.step(step)


def _count(state: State) -> MinuteCounts:
    partitions = state.partitions.values()
    return MinuteCounts(
        (state.now_ns // _MINUTE_NS + 1) * _MINUTE_NS,
        sum(len(listed(partition, "active")) for partition in partitions),
        sum(partition.allocations.recorded for partition in partitions),
    )
