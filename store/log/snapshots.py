"""Saved states, so that no reader or restart folds more than a short tail. They are only a cache."""

import zlib
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from hindcast.core import snapshot
from hindcast.core.history import History
from hindcast.store.log.database import Database
from hindcast.store.log.database.statements import Statements

LEAST_EVENTS_APART = 20_000
# A snapshot's cost follows the live state, so spacing them by it keeps their total time and size a
# small, fixed share of the log's.
EVENTS_PER_OBJECT = 3
_PIECE_BYTES = 2**16


def latest_idx(database: Database, at_most: int) -> int:
    sql = "select max(idx) from snapshots where version = ? and idx <= ?"
    return database.scalar(sql, snapshot.VERSION, at_most) or 0


def nearest_idx(database: Database, target: int, at_most: int) -> int:
    sql = "select idx from snapshots where version = ? and idx <= ? order by abs(idx - ?), idx limit 1"
    return database.scalar(sql, snapshot.VERSION, at_most, target) or 0


def events_apart(history: History) -> int:
    objects = len(history.checker.violations) + sum(
        len(partition.pods) + len(partition.nodes) + len(partition.apps) + len(partition.queues)
        for partition in history.state.partitions.values()
    )
    return max(LEAST_EVENTS_APART, EVENTS_PER_OBJECT * max(objects, len(history.state.cluster.pods)))


def is_due(history: History, previous_idx: int) -> bool:
    return history.state.idx - previous_idx >= events_apart(history)


def compressed(pieces: Iterable[snapshot.Piece]) -> bytes:
    compressor = zlib.compressobj(1)
    return b"".join([*map(compressor.compress, pieces), compressor.flush()])


def read(database: Database, idx: int) -> bytearray | None:
    """The snapshot that was saved after this event, unless it is damaged or has just been pruned."""
    stored = memoryview(database.scalar("select data from snapshots where idx = ?", idx) or b"")
    data, decompressor = bytearray(), zlib.decompressobj()
    try:
        for start in range(0, len(stored), _PIECE_BYTES):  # in one call, the result would be held twice
            data += decompressor.decompress(stored[start : start + _PIECE_BYTES])
    except zlib.error:  # its checksum notices damage
        return None
    return data if decompressor.eof else None


def resource_types(database: Database, idx: int) -> list[str]:
    """Those of a snapshot, in the order of their lanes, without building its state. A damaged one has none."""
    with suppress(msgspec.DecodeError):
        return snapshot.decode(read(database, idx) or b"").units
    return []


def save(statements: Statements, history: History) -> None:
    row = (
        history.state.idx,
        snapshot.VERSION,
        compressed(snapshot.encode_in_pieces(history.state, history.checker)),
    )
    statements.insert("snapshots", ("idx", "version", "data"), [row])


def load(database: Database, at_most: int) -> History | None:
    """The latest usable snapshot up to an index."""
    while idx := latest_idx(database, at_most):
        with suppress(msgspec.DecodeError):
            if (data := read(database, idx)) and (history := History.restore(data)).state.idx == idx:
                return history
        at_most = idx - 1
    return None
