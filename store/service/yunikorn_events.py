"""A log as YuniKorn's event records, numbered from 0, and its counts minute by minute.

A record's number depends on everything before it, so the first use reads the whole log. Later uses read
only what is new. The latest records are kept; older ones are made again from a snapshot.
"""

import uuid
from array import array
from bisect import bisect_right
from collections import deque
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
from hindcast.store.log.location import Location
from hindcast.store.log.reader import At, Log
from hindcast.store.service.event_lines import BATCH_EVENTS, LineBatch
from hindcast.store.service.shared_reader import SharedReader

KEPT_RECORDS = 20_000
_MINUTE_NS = 60 * SECOND_NS
_MOST_MINUTES = 24 * 60


class RecordBatch(NamedTuple):
    instance: str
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
        self._translator = Translator(History())
        self._recent = deque[bytes](maxlen=KEPT_RECORDS)
        # The end of each step that gave records, and how many there were by then.
        self._ends, self._totals = array("q", [0]), array("q", [0])
        self._minutes: list[MinuteCounts] = []  # at the end of each minute that had an event

    def batch(self, start: int, count: int, at: At | None = None) -> RecordBatch:
        with self.reading() as log:
            idx = self._catch_up(log, at)
            total = self._totals[bisect_right(self._ends, idx) - 1]
            # The same for every copy of the log, and across restarts, because the numbers are.
            first = [(record.at_ns, encode_event(record.event)) for record in log.records(1, 1)]
            instance = str(uuid.uuid5(uuid.NAMESPACE_OID, repr(first)))
            return RecordBatch(instance, total, self._between(log, start, min(start + count, total)))

    def lines(self, start: int, at: At | None = None) -> LineBatch:
        records = self.batch(start, BATCH_EVENTS, at).records
        return LineBatch(records, start + len(records))

    def minutes(self, at: At | None) -> list[MinuteCounts]:
        """One for each whole minute of the last day, oldest first."""
        with self.reading() as log:
            idx = self._catch_up(log, at)
            if not (idx and self._minutes):
                return []
            last_ns = log.event(idx).at_ns // _MINUTE_NS * _MINUTE_NS
            first_ns = max(self._minutes[0].at_ns, last_ns - (_MOST_MINUTES - 1) * _MINUTE_NS)
            return [
                self._minutes[bisect_right(self._minutes, at_ns, key=lambda s: s.at_ns) - 1]._replace(
                    at_ns=at_ns
                )
                for at_ns in range(first_ns, last_ns + 1, _MINUTE_NS)
            ]

    def _catch_up(self, log: Log, at: At | None) -> int:
        idx, state = log.resolve(at), self._translator.history.state
        for step in log.steps(state.idx + 1, idx, sources=False):
            if self.stopping:
                raise LogError("the service is stopping.")
            if state.idx and step[0].at_ns // _MINUTE_NS > state.now_ns // _MINUTE_NS:
                self._minutes.append(_count(state))
            if records := self._translator.step(step):
                self._recent.extend(map(msgspec.json.encode, records))
                self._ends.append(state.idx)
                self._totals.append(self._totals[-1] + len(records))
        return idx

    def _between(self, log: Log, start: int, stop: int) -> list[bytes]:
        if start >= stop:
            return []
        if start >= (kept := self._totals[-1] - len(self._recent)):
            return list(islice(self._recent, start - kept, stop - kept))
        before = bisect_right(self._totals, start) - 1
        translator, skipped = Translator(log.history_at(self._ends[before])), self._totals[before]
        steps = log.steps(self._ends[before] + 1, sources=False)
        records = (record for step in steps for record in translator.step(step))
        return list(map(msgspec.json.encode, islice(records, start - skipped, stop - skipped)))


def _count(state: State) -> MinuteCounts:
    partitions = state.partitions.values()
    return MinuteCounts(
        (state.now_ns // _MINUTE_NS + 1) * _MINUTE_NS,
        sum(len(listed(partition, "active")) for partition in partitions),
        sum(partition.allocations.recorded for partition in partitions),
    )
