"""What stands in for the events that were pruned.

A fold of a pruned log starts from its base: the state and the checker's memory at the cut. Unlike a
snapshot it cannot be made again, so it is checked against a digest, and damage to it is damage to the log.
The digest also covers the hash that the chain goes on from, and the earlier events that were kept.
"""

import zlib
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple, Self

import msgspec

from hindcast.core import snapshot
from hindcast.core.errors import LogError
from hindcast.core.history import History
from hindcast.store.log.chain import SELECTED, hash_of_rows
from hindcast.store.log.database import Database
from hindcast.store.log.database.base import Row

Starts = dict[str, list[Any]]
"""By table, when each row that holds at the cut began. A state does not say since when it has been so."""

_PAGE_EVENTS = 2000


class LogBase(NamedTuple):
    idx: int  # of the last event before the cut
    step_hash: bytes  # of the step that it ends
    kept_hash: bytes  # of the events up to it that the log still holds
    version: int  # of the snapshot in `state`
    state: bytes
    starts: bytes

    @classmethod
    def of(
        cls, idx: int, state: bytes, starts: dict[str, msgspec.Raw], step_hash: bytes, kept_hash: bytes
    ) -> Self:
        """`state` is a snapshot that is compressed already, and each table of `starts` is encoded."""
        return cls(
            idx, step_hash, kept_hash, snapshot.VERSION, state, zlib.compress(msgspec.json.encode(starts), 1)
        )

    @property
    def digest(self) -> bytes:
        return sha256(msgspec.msgpack.encode(tuple(self))).digest()

    def history(self, database: Database) -> History:
        if self.version != snapshot.VERSION:
            raise LogError(f"{database.name}: the log is too new: install the Hindcast that pruned it.")
        try:
            return History.restore(zlib.decompress(self.state))
        except (zlib.error, msgspec.DecodeError) as error:
            raise database.damaged(f"the state that it begins with cannot be read: {error}") from None

    def decoded_starts(self) -> Starts:
        return msgspec.json.decode(zlib.decompress(self.starts), type=Starts)

    def save(self, database: Database) -> None:
        database.execute("delete from log_base")
        database.insert("log_base", (*self._fields, "digest"), [(*self, self.digest)])


def read_base(database: Database) -> LogBase:
    """Of a log that was pruned."""
    rows = database.rows(
        f"select {', '.join(LogBase._fields)}, digest from log_base where idx = (select first_idx - 1 from log_head)"
    )
    if len(rows) != 1 or (base := LogBase(*rows[0][:-1])).digest != rows[0][-1]:
        raise database.damaged("the record of its state where it was pruned is missing or changed")
    return base


def verified_base(database: Database) -> LogBase:
    """`read_base`, once the events that were kept have matched it."""
    base = read_base(database)
    if hash_of_rows(kept_rows(database, base.idx)) == base.kept_hash:
        return base
    if read_base(database) != base:  # a writer pruned the log again meanwhile
        return verified_base(database)
    raise database.damaged(f"the events kept from before event {base.idx + 1} do not match their hash")


def kept_rows(database: Database, last: int) -> Iterator[Row]:
    """The rows that there are up to an index."""
    sql = f"select {SELECTED} from event_log where idx > ? and idx <= ? order by idx limit {_PAGE_EVENTS}"
    after = 0
    while page := database.rows(sql, after, last):
        yield from page
        after = page[-1][0]
