"""The one connection that may write to a log.

A lock keeps a second writer out while this one lives. In case the lock is lost with its owner still
running, each writer also takes the next epoch, and every write is conditional on it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from hindcast.core.errors import LogError
from hindcast.core.history import History
from hindcast.store.execution.progress import Progress
from hindcast.store.log.database import Database, connect
from hindcast.store.log.format import (
    PROJECTIONS_VERSION,
    REVISIONS,
    create_tables,
    create_views,
    drop_views,
    require_log,
    upgrade_tables,
)
from hindcast.store.log.location import Location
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
    def advancing(self, last_idx: int, head_hash: bytes) -> Iterator[None]:
        """A transaction that leaves the log ending as given, with its projections current."""
        head = self.log.head
        with self.database.transaction():
            # First, so that the row's lock also holds off a new writer until this commits.
            sql = "update log_head set last_idx = ?, hash = ?, projections_version = ? where epoch = ? and last_idx = ?"
            if not self.database.execute(
                sql, last_idx, head_hash, PROJECTIONS_VERSION, head.epoch, head.last_idx
            ):
                raise LogError(
                    f"{self.log.name}: another writer has taken over the log; nothing was written."
                )
            yield
        self.log.head = head._replace(
            last_idx=last_idx, hash=head_hash, projections_version=PROJECTIONS_VERSION
        )

    def rebuild(self, progress: Progress) -> History:
        """Derive the projections and snapshots again, in one transaction: a failure keeps the old ones."""
        from hindcast.store.log.schema import metadata

        database, history, head = self.database, History(), self.log.head
        with self.advancing(head.last_idx, head.hash):
            for table in sorted(metadata.tables.keys() - {"event_log", "log_head"}):
                database.execute(f"delete from {table}")
            projector, written_idx = Projector(database, history), 0
            history.listeners.append(projector.project)
            for step in self.log.verified_steps("Rebuilding", progress):
                history.feed(step.records)
                if history.state.idx - written_idx >= BATCH_EVENTS:
                    projector.write()
                    written_idx = history.state.idx
            projector.write()
            history.listeners.clear()
            drop_views(database)
            create_views(database)
        database.analyze()
        return history


@contextmanager
def take_over(location: Location) -> Iterator[Writer]:
    """The writer of a log that must exist."""
    connect(location).close()  # a writer's connection would create the file
    with connect(location, writer=True) as database:
        yield Writer(database, location, require_log(database))
