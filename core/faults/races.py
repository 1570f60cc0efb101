"""Finding, in an imported log, the requests that landed inside a scheduling cycle.

No source records a race as such, so a re-run has to be told of each. If the damage alone were taken for
one, the experiment would be circular: we would script the race, and then find the damage that we began
with. So a fault whose bug is a race says what else a log must show.
"""

from dataclasses import dataclass
from typing import ClassVar

from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.requests import Release, RemoveApp, RemoveNode


@dataclass(slots=True)
class Race:
    """A request that landed between the choice of a node for an ask and the commit."""

    idx: int  # the record that the request caused
    key: str  # the ask
    request: Release | RemoveApp | RemoveNode
    evident: bool = True


class RaceFinder:
    """Each reading of a log gets an instance of its own."""

    events: ClassVar[tuple[type[Event], ...]]  # those that `see` is given

    def see(self, record: Record) -> Race | None:
        """The race that this record is the first sign of. Later records may still change its fields."""
        raise NotImplementedError
