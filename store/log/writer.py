"""The one writer that a log may have.

A lock keeps a second writer out while this one lives. In case the lock is lost with its owner still
running, each writer also takes the next epoch, and every write is conditional on it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hindcast.core.errors import LogError
from hindcast.core.history import History
from hindcast.store.execution.progress import Progress
from hindcast.store.log.database import Database, connect
from hindcast.store.log.format import (
    PROJECTIONS_VERSION,
    REVISIONS,
    Head,
    create_tables,
    create_views,
    require_log,
    upgrade_tables,
)
from hindcast.store.log.location import Location
from hindcast.store.log.log_base import verified_base
from hindcast.store.log.projections import Projector
from hindcast.store.log.reader import Log

BATCH_EVENTS = 20_000


class Writer:
    def __init__(self, database: Database, location: Location, revision: str | None) -> None:
        """Take over a log of this revision, or create one if it is None."""
        self.database, self.found_revision = database, revision or REVISIONS[-1]
        database.start_writing()
        if revision is None:
            create_tables(database)
        elif revision != REVISIONS[-1]:
            upgrade_tables(database)
        with database.transaction():
            database.execute("update log_head set epoch = epoch + 1")
            self.log = Log(database, location)

    @property
    def stale(self) -> bool:
        return self.log.head.projections_version != PROJECTIONS_VERSION

    @contextmanager
    def changing(self, **changes: Any) -> Iterator[None]:
        """A transaction that leaves these fields of the head changed, and the projections current."""
        head = self.log.head._replace(projections_version=PROJECTIONS_VERSION)._replace(**changes)
        with moving_head(self.database, self.log.head, head):
            yield
        self.log.head = head

    def mark(self, job: str, idx: int = 0) -> None:
        """Say which job has yet to finish the log, if any, and where that job started."""
        with self.changing(unfinished_job=job, unfinished_idx=idx):
            pass

    def rebuild(self, progress: Progress) -> History:
        """Derive the projections and snapshots again, in one transaction: a failure keeps the old ones."""
        from hindcast.store.log.schema import DURABLE, metadata

        database = self.database
        with self.changing():
            for table in sorted(metadata.tables.keys() - DURABLE):
                database.execute(f"delete from {table}")
            history = project_log(self.log, database, "Rebuilding", progress)
            create_views(database)
        database.analyze()
        return history


@contextmanager
def moving_head(database: Database, old: Head, new: Head) -> Iterator[None]:
    """A transaction that replaces the log's head, unless another writer has done so."""
    assignments = ", ".join(f"{field} = ?" for field in Head._fields)
    with database.transaction():
        # First, so that the row's lock also holds off a new writer until this commits.
        sql = f"update log_head set {assignments} where epoch = ? and last_idx = ?"
        if not database.execute(sql, *new, old.epoch, old.last_idx):
            raise LogError(f"{database.name}: another writer has taken over the log; nothing was written.")
        yield


def project_log(
    log: Log, database: Database, stage: str, progress: Progress, *, with_snapshots: bool = True
) -> History:
    """Fill a database's empty derived tables from a log's verified events."""
    base = verified_base(log.database) if log.first_idx > 1 else None
    history = base.history(log.database) if base else History()
    projector, written_idx = Projector(database, history), history.state.idx
    if base:
        projector.project_base(base.decoded_starts())
    history.listeners.append(projector.project)
    for step in log.verified_steps(stage, progress):
        history.feed(step.records)
        if history.state.idx - written_idx >= BATCH_EVENTS or history.state.idx == log.last_idx:
            projector.take_statements(with_snapshot=with_snapshots).run(database)
            written_idx = history.state.idx
    projector.take_statements(with_snapshot=False).run(database)  # a base with no event after it
    history.listeners.clear()
    return history


@contextmanager
def take_over(location: Location) -> Iterator[Writer]:
    """The writer of a log that must exist."""
    connect(location).close()  # a writer's connection would create the file
    with connect(location, writer=True) as database:
        yield Writer(database, location, require_log(database))
