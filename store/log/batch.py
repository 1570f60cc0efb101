"""Steps that become durable together, and the transaction that stores them."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from hindcast.core.model.events import Record
from hindcast.store.log.chain import COLUMNS, chain
from hindcast.store.log.database import Database
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.statements import Statements
from hindcast.store.log.format import PROJECTIONS_VERSION, Head
from hindcast.store.log.packed_records import pack, unchained_rows
from hindcast.store.log.writer import moving_head

_EVENTS_A_PIECE = 200  # encoded while they are still in the processor's cache


class StepBatch(Struct):
    last_idx: int
    pieces: list[bytes]  # of whole steps
    is_carried: bool  # a piece is another log's rows, without their hashes, and not packed records
    projections: Statements

    def commit(self, database: Database, head: Head) -> Head:
        """Append it to the log that ends at `head`. Returns the new head."""
        head_hash = head.hash

        def chained_rows() -> Iterator[Row]:
            nonlocal head_hash
            for rows in map(msgspec.msgpack.decode if self.is_carried else unchained_rows, self.pieces):
                head_hash = chain(rows, head_hash)
                yield from rows

        moved = head._replace(last_idx=self.last_idx, projections_version=PROJECTIONS_VERSION)
        with moving_head(database, head, moved):
            database.insert("event_log", COLUMNS, chained_rows())
            self.projections.run(database)
            database.execute("update log_head set hash = ?", head_hash)
        return moved._replace(hash=head_hash)


class WaitingSteps:
    """Those that have ended since the last batch."""

    def __init__(self) -> None:
        self.events = self._last_idx = 0
        self.carried: list[Row] = []  # the rows that another log has for the steps about to be added
        self._records: list[Record] = []
        self._pieces: list[bytes] = []
        self._is_carried = False

    def add(self, step: list[Record]) -> None:
        self._records += step
        self.events += len(step)
        if len(self._records) >= _EVENTS_A_PIECE:
            self._encode()

    def batch(self, projections: Statements) -> StepBatch:
        if self._records:
            self._encode()
        return StepBatch(self._last_idx, self._pieces, self._is_carried, projections)

    def _encode(self) -> None:
        self._is_carried = bool(self.carried)
        self._pieces.append(msgspec.msgpack.encode(self.carried) if self.carried else pack(self._records))
        self._last_idx, self._records, self.carried = self._records[-1].idx, [], []
