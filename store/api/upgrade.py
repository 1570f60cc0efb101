"""`upgrade`: bring a log that another version wrote to this version's format."""

from msgspec import Struct

from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.format import REVISIONS
from hindcast.store.log.location import Location
from hindcast.store.log.writer import take_over


class Upgraded(Struct, frozen=True):
    from_revision: str
    to_revision: str
    rebuilt: bool  # whether the projections had to be derived again


def upgrade(log: Location, *, progress: Progress = silent) -> Upgraded:
    """Migrate the tables, and rebuild the projections if they are stale. No event is rewritten."""
    with take_over(log) as writer:
        if stale := writer.stale:
            writer.rebuild(progress)
        return Upgraded(writer.found_revision, REVISIONS[-1], stale)
