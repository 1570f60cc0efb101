"""What a server works out about a whole log once, and then keeps up to date as the log grows."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

from hindcast.core.forensics.coverage import Coverage, CoverageTally
from hindcast.core.forensics.findings import Finding, findings
from hindcast.store.forensics.details import coverage_records
from hindcast.store.log.reader import Log


class GroupedFindings(NamedTuple):
    found: list[Finding]
    digest: int  # it changes whenever they do


class FindingsCache:
    """Decoding and grouping violations costs far more than seeing that they are the same as before."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._head: Hashable = None
        self._grouped: GroupedFindings | None = None

    def of(self, log: Log) -> GroupedFindings:
        with self._lock:
            if self._grouped is None or log.head != self._head:
                sql = "select body, healed_idx <= ? from violation_log where detected_idx <= ? order by id"
                digest = hash(tuple(map(tuple, log.database.rows(sql, log.last_idx, log.last_idx))))
                if self._grouped is None or digest != self._grouped.digest:
                    self._grouped = GroupedFindings(findings(log.violations()), digest)
                self._head = log.head
            return self._grouped


class CoverageCache:
    """No index finds the events that coverage depends on, so each is scanned only once. For one thread."""

    def __init__(self) -> None:
        self._tally = CoverageTally()
        self._first_idx, self._last_idx, self._hash = 0, 0, b""

    def of(self, log: Log) -> Coverage | None:
        if not log.last_idx:
            return None
        if not self._is_extended_by(log):
            self._tally, self._first_idx, self._last_idx = CoverageTally(), log.first_idx, log.first_idx - 1
        self._hash = b""  # if the scan fails, the next one starts again
        self._tally.add(coverage_records(log, self._last_idx + 1, log.last_idx))
        self._last_idx, self._hash = log.last_idx, log.head.hash
        return self._tally.until(log.time_of(log.last_idx))

    def _is_extended_by(self, log: Log) -> bool:
        return (
            self._first_idx == log.first_idx
            and self._first_idx <= self._last_idx <= log.last_idx
            and self._hash == log.hash_at(self._last_idx)
        )
