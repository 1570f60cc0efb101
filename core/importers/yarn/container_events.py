"""The source events that only YARN has. Where a node speaks, it prints its totals too."""

from msgspec import Struct

from hindcast.core.importers.source_events import PodEvent
from hindcast.core.model.resources import Quantities


class NodeTotals(Struct, gc=False):
    count: int
    used: Quantities
    available: Quantities
    comparable: bool  # False if the log may be a search's result, which lacks other containers' lines


class SawContainerGranted(PodEvent, kw_only=True):
    """The application's side of a placement."""

    size: Quantities | None
    node_will_say: bool  # this log has the node's side of placements too


class NodeTotalsEvent(PodEvent, kw_only=True):
    size: Quantities | None
    totals: NodeTotals


class SawContainerPlaced(NodeTotalsEvent, kw_only=True):
    granted: bool  # its application was seen to get it first


class SawContainerResized(NodeTotalsEvent):
    """Its size is the change."""


class SawContainerEnded(PodEvent, kw_only=True):
    termination: str


class SawContainerFreed(NodeTotalsEvent):
    pass
