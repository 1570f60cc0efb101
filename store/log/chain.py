"""The stored rows of events, and the hash chain over them.

A step's hash is SHA-256 of the previous step's hash followed by the step's rows, as a MessagePack array
of arrays, which prefixes every value with its type and length. It is stored on the step's last row.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import compress, count, pairwise, takewhile
from operator import add, eq, itemgetter
from typing import Any, NamedTuple

import msgspec

from hindcast.core.model.events import Record
from hindcast.store.log.database import Database
from hindcast.store.log.database.base import Row

COLUMNS = (
    "idx",
    "step",
    "at_ns",
    "kind",
    "type",
    "app_id",
    "node_id",
    "alloc_key",
    "body",
    "origin",
    "source",
    "hash",
)

BODY = "cast(body as text)"  # as it was hashed, whatever the column's type
SELECTED = ", ".join(BODY if column == "body" else column for column in COLUMNS)

_pack = msgspec.msgpack.Encoder().encode
_digest = type(sha256()).digest
_HASHED, _HASH = itemgetter(slice(-1)), itemgetter(-1)
_IDX, _STEP = 0, 1
_NO_HASH = bytearray()  # SQLite's driver binds a bytearray faster than bytes


class StoredStep(NamedTuple):
    records: list[Record]
    rows: list[Row]  # as they were hashed. Encoding the records again need not give the same bytes.


def chain(rows: list[list[Any]], head_hash: bytes) -> bytes:
    """Add the hash column to the rows of some whole steps. Returns the hash of the last."""
    starts = [position for position, row in enumerate(rows) if row[_IDX] == row[_STEP]]
    for start, end in pairwise([*starts, len(rows)]):
        step = rows[start:end]
        head_hash = sha256(head_hash + _pack(step)).digest()
        for row in step:
            row.append(_NO_HASH)
        step[-1][-1] = bytearray(head_hash)
    return head_hash


def checked_steps(
    database: Database, pages: Iterable[list[Row]], previous: bytes
) -> Iterator[list[list[Row]]]:
    """For each page, the rows of the steps that it completes, without their hashes, once those have matched.

    The pages follow the step hashed `previous`. Each step's predecessor is stored beside it, so a whole
    page is checked at once, with little work in Python.
    """
    rows = list[Row]()
    for page in pages:
        hashes = list(map(_HASH, page))
        ends = list(compress(count(len(rows) + 1), hashes))
        rows += map(_HASHED, page)
        if not ends:
            continue
        stored = list(filter(None, hashes))
        steps = [rows[start:end] for start, end in pairwise([0, *ends])]
        found = map(_digest, map(sha256, map(add, [previous, *stored], map(_pack, steps))))
        matched = sum(takewhile(bool, map(eq, found, stored)))
        yield steps[:matched]
        if matched < len(steps):
            rows = steps[matched]
            break
        rows, previous = rows[ends[-1] :], stored[-1]
    if rows:
        raise database.damaged(f"the step at event {rows[0][0]} does not match its hash")


def hash_of_rows(rows: Iterable[Row]) -> bytes:
    """For the scattered events that pruning keeps, which no longer form a chain."""
    hashed = sha256()
    for row in rows:
        hashed.update(_pack(row))
    return hashed.digest()
