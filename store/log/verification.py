"""Checking that a log is as it was written: its pages, its events, and all that is derived from them.

The derived rows are made again in a scratch file, and each table is compared with the log's own. Rows and
sets of quantities are numbered in the order in which they were met, which pruning changes. So a table is
compared as a bag of rows, with each number replaced by the quantities that it stands for.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec

from hindcast.core.errors import LogError
from hindcast.core.text.wording import plural
from hindcast.store.execution.progress import Progress
from hindcast.store.log.database import Database, connect
from hindcast.store.log.format import PROJECTIONS_VERSION, create_tables
from hindcast.store.log.log_base import LogBase, verified_base
from hindcast.store.log.reader import Log
from hindcast.store.log.schema import DURABLE, metadata, shape_columns
from hindcast.store.log.views import stored_views
from hindcast.store.log.writer import project_log

_LOOKUPS = frozenset(
    {"shapes", "shape_amounts", "queue_ancestors"}
)  # compared through the rows that use them
_pack = msgspec.msgpack.Encoder(order="sorted").encode


class _Fingerprint(NamedTuple):
    rows: int
    checksum: int  # whatever their order


class IntactLog(NamedTuple):
    steps: int
    base_hash: bytes | None


def check_log(log: Log, progress: Progress) -> IntactLog:
    """Raises `LogError`, naming the first damage. The log is brought up to date with its writer first."""
    database = log.database
    with database.transaction(reading=True):
        log.refresh()
        base = _checked_base(log)
        stray = database.scalar("select min(idx) from event_log where idx < 1 or idx > ?", log.last_idx)
        steps = database.scalar("select count(*) from event_log where idx >= ? and idx = step", log.first_idx)
        # Nothing reads another version's rows, and the next writer replaces them.
        stored = _stored(log) if log.head.projections_version == PROJECTIONS_VERSION else None
    expected = _derived_again(log, progress)  # first, since damaged events are the graver news
    if stray is not None:
        raise database.damaged(f"event {stray} was not written by its writer")
    database.check_storage()
    if isinstance(stored, str):
        raise _needs_rebuild(database, stored)
    for table, (rows, checksum) in (stored or {}).items():
        if rows != expected[table].rows:
            raise _needs_rebuild(
                database, f"{table} has {plural(rows, 'row')} where the events give {expected[table].rows:,}"
            )
        if checksum != expected[table].checksum:
            raise _needs_rebuild(database, f"rows of {table} were changed")
    return IntactLog(steps, base.digest if base else None)


def _checked_base(log: Log) -> LogBase | None:
    if log.first_idx == 1:
        return None
    base = verified_base(log.database)
    if base.step_hash != log.hash_at(base.idx):
        raise log.database.damaged(f"it does not begin at event {base.idx + 1}, where it was pruned")
    return base


def _stored(log: Log) -> dict[str, _Fingerprint] | str:
    """Or else what is wrong."""
    database = log.database
    if lost := sorted(stored_views(database.dialect).keys() - database.relations().keys()):
        return f"the view {lost[0]} is missing"
    try:
        for (idx,) in database.rows("select idx from snapshots"):
            zlib.decompress(database.scalar("select data from snapshots where idx = ?", idx))
        return dict(_fingerprints(database, log.first_idx))
    except (msgspec.DecodeError, zlib.error, TypeError):
        return "a snapshot or a derived value cannot be read"


def _derived_again(log: Log, progress: Progress) -> dict[str, _Fingerprint]:
    with (
        TemporaryDirectory(prefix="hindcast-") as folder,
        connect(Path(folder, "derived.db"), writer=True) as fresh,
    ):
        fresh.execute("pragma synchronous = off")
        create_tables(fresh)
        with fresh.transaction():
            project_log(log, fresh, "Verifying", progress, with_snapshots=False)
            return dict(_fingerprints(fresh, log.first_idx))


def _needs_rebuild(database: Database, problem: str) -> LogError:
    return database.damaged(f"{problem}. The events are intact, so `hindcast rebuild` will repair it")


def _fingerprints(database: Database, first_idx: int) -> Iterator[tuple[str, _Fingerprint]]:
    shapes, ancestors = _shapes(database), defaultdict[str, list[str]](list)
    for queue, ancestor in sorted(database.rows("select queue, ancestor from queue_ancestors")):
        ancestors[queue].append(ancestor)
    for name in sorted(metadata.tables.keys() - DURABLE - _LOOKUPS - {"snapshots"}):
        selected, readers = list[str](), dict[int, Any]()
        for column in metadata.tables[name].columns:
            if column.name == "id" and name.endswith("_spans"):
                continue
            if (name, column.name) in shape_columns():
                readers[len(selected)] = shapes.get
            elif (name, column.name) == ("app_spans", "queue"):
                readers[len(selected)] = lambda queue: (queue, ancestors[queue])
            elif (kind := column.type.__visit_name__) in ("JSON", "boolean"):
                readers[len(selected)] = bool if kind == "boolean" else _document
            selected.append(column.name)
        # Keys that were pruned stay until the next sweep.
        where = f"where idx >= {first_idx:d}" if name == "acknowledgement_log" else ""
        rows = checksum = 0
        for row in map(list, database.stream(f"select {', '.join(selected)} from {name} {where}")):
            for position, read in readers.items():
                if row[position] is not None:
                    row[position] = read(row[position])
            rows, checksum = rows + 1, checksum + int.from_bytes(sha256(_pack(row)).digest())
        yield name, _Fingerprint(rows, checksum)


def _shapes(database: Database) -> dict[int, bytes]:
    amounts = defaultdict[int, dict[str, int]](dict)
    for shape_id, resource, amount in database.stream("select shape_id, resource, amount from shape_amounts"):
        amounts[shape_id][resource] = amount
    documents = database.stream("select shape_id, resources from shapes")
    return {shape_id: _pack((_document(stored), amounts[shape_id])) for shape_id, stored in documents}


def _document(stored: object) -> object:
    """Postgres's driver has decoded it already."""
    return msgspec.json.decode(stored) if isinstance(stored, str) else stored
