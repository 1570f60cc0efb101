"""Saved states, so that no reader or restart folds more than a short tail. They are only a cache."""

import zlib

import msgspec

from hindcast.core import snapshot
from hindcast.core.history import History
from hindcast.store.log.database import Database

LEAST_EVENTS_APART = 20_000
# A snapshot's cost follows the live state, so spacing them by it keeps their total time and size a
# small, fixed share of the log's.
EVENTS_PER_OBJECT = 3


def latest_idx(database: Database, at_most: int) -> int:
    sql = "select max(idx) from snapshots where version = ? and idx <= ?"
    return database.scalar(sql, snapshot.VERSION, at_most) or 0


def is_due(history: History, previous_idx: int) -> bool:
    objects = len(history.checker.violations) + sum(
        len(partition.pods) + len(partition.nodes) + len(partition.apps) + len(partition.queues)
        for partition in history.state.partitions.values()
    )
    return history.state.idx - previous_idx >= max(LEAST_EVENTS_APART, EVENTS_PER_OBJECT * objects)


def save(database: Database, history: History) -> None:
    row = (history.state.idx, snapshot.VERSION, zlib.compress(history.snapshot(), 1))
    database.insert("snapshots", ("idx", "version", "data"), [row])


def load(database: Database, at_most: int) -> History | None:
    """The latest usable snapshot up to an index."""
    while idx := latest_idx(database, at_most):
        try:
            # zlib's checksum notices damage.
            history = History.restore(
                zlib.decompress(database.scalar("select data from snapshots where idx = ?", idx))
            )
            if history.state.idx == idx:
                return history
        except (zlib.error, msgspec.DecodeError):
            pass
        at_most = idx - 1
    return None
