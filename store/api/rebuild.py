"""`rebuild`: derive a log's projections and snapshots again from its events."""

from msgspec import Struct

from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.location import Location
from hindcast.store.log.writer import take_over


class Rebuilt(Struct, frozen=True):
    events: int
    violations: int


def rebuild(log: Location, *, progress: Progress = silent) -> Rebuilt:
    """The events are verified on the way, and never changed. A failure keeps the old projections."""
    with take_over(log) as writer:
        history = writer.rebuild(progress)
        return Rebuilt(history.state.idx - writer.log.first_idx + 1, len(history.violations()))
