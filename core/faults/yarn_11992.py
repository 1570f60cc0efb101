from collections.abc import Iterable

from hindcast.core.faults.fault import Fault
from hindcast.core.model.state import Node


class LostReservation(Fault):
    id = "YARN-11992"
    mechanism = (
        "The walk over candidate nodes keeps only its latest result, so a node that is skipped "
        "overwrites the offer of a reservation from a node before it."
    )
    harms = ("starved",)

    def last_reservable(self, walk: Iterable[tuple[Node, bool]], winner: Node | None) -> Node | None:
        result = None
        for node, reservable in walk:
            result = node if reservable else None
        return result
