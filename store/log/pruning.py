"""Replacing a log's oldest events with a base, in one transaction, so that a kill loses nothing."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import msgspec

from hindcast.core.forensics.findings import findings
from hindcast.core.invariants.violations import Violation
from hindcast.core.snapshot import with_only_violations
from hindcast.store.log.chain import hash_of_rows
from hindcast.store.log.database import Database
from hindcast.store.log.database.text import storable
from hindcast.store.log.kept_events import events_to_keep
from hindcast.store.log.log_base import LogBase, kept_rows, verified_base
from hindcast.store.log.projections import Projector
from hindcast.store.log.snapshot_names import names_in
from hindcast.store.log.snapshots import compressed
from hindcast.store.log.writer import Writer

_KEPT_A_STATEMENT = 1000


class Cut(NamedTuple):
    removed: int  # events
    violation_ids: set[int]  # those that remain


def prune(writer: Writer, projector: Projector, idx: int, base: bytearray) -> Cut:
    """`base` is the snapshot after event `idx`. It is emptied, for it may be the largest thing in memory."""
    log, database = writer.log, writer.database
    violations = log.violations()
    remaining = list(_not_over(violations, idx))
    ids = {violation.id for violation in remaining}
    state = compressed(with_only_violations(base, ids))
    living = dict.fromkeys((kind, storable(name)) for kind, name in names_in(base))
    base.clear()
    # What is kept gets a new hash, so it must match the old one first.
    earlier = kept_rows(database, verified_base(database).idx) if log.first_idx > 1 else ()
    rows = chain(earlier, chain.from_iterable(log.verified_rows(log.first_idx, idx)))
    kept = events_to_keep(rows, idx, living, remaining)
    living.clear()
    starts = {}
    for table, its in projector.starts(idx):
        kept.update(start[0] for start in its)  # the views read their times
        starts[table] = msgspec.Raw(msgspec.json.encode(its))
    with writer.changing(first_idx=idx + 1):
        removed = _delete_all_but(database, sorted(kept))
        projector.prune(idx, [violation.id for violation in violations if violation.id not in ids])
        LogBase.of(idx, state, starts, log.hash_at(idx), hash_of_rows(kept_rows(database, idx))).save(
            database
        )
    return Cut(removed, ids)


def _not_over(violations: list[Violation], idx: int) -> Iterator[Violation]:
    """A finding stays whole, since the violation that names its cause best may be one that healed."""
    for finding in findings(violations):
        if any(v.healed_idx is None or v.healed_idx > idx for v in finding.violations):
            yield from finding.violations


def _delete_all_but(database: Database, kept: list[int]) -> int:
    """Up to the last of `kept`."""
    removed = after = 0
    for start in range(0, len(kept), _KEPT_A_STATEMENT):
        some = kept[start : start + _KEPT_A_STATEMENT]
        sql = f"delete from event_log where idx > ? and idx <= ? and idx not in ({', '.join(map(str, some))})"
        removed += database.execute(sql, after, some[-1])
        after = some[-1]
    return removed


def sweep(writer: Writer) -> None:
    """Delete the small rows that nothing refers to any more. It scans the projections, so it is done seldom."""
    from hindcast.store.log.schema import shape_columns

    used = " union ".join(
        f"select {column} from {table} where {column} is not null" for table, column in shape_columns()
    )
    database = writer.database
    with writer.changing():
        # `except`, because Postgres makes a `not in` that outgrows its memory quadratic.
        unused = f"select shape_id from shapes except select * from ({used}) used"
        for table in ("shape_amounts", "shapes"):
            database.execute(f"delete from {table} where shape_id in ({unused})")
        unused = "select queue from queue_ancestors except select queue from app_spans"
        database.execute(f"delete from queue_ancestors where queue in ({unused})")
        database.execute("delete from acknowledgement_log where idx < ?", writer.log.first_idx)
