"""The source events that only YARN has. Where a node speaks, it prints its totals too."""

from msgspec import Struct

from hindcast.core.importers.source_events import AppEvent, PodEvent, QueueEvent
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
    awaits_node: bool  # its node keeps it until its NodeManager reports it gone


class SawContainerGone(PodEvent):
    """Its NodeManager has reported it gone, after the scheduler had ended it."""


class SawContainerLocated(PodEvent):
    """A line that happens to name its node."""


class SawContainerFreed(NodeTotalsEvent):
    pass


class SawAppMoved(AppEvent):
    queue: str


class SawReserving(AppEvent):
    """Whether the application holds any reservation. Its queues count those, but their sizes may go unsaid."""

    holds_some: bool


class SawQueueTotal(QueueEvent):
    """What a queue of the CapacityScheduler says that it uses. It may be named without its parents."""

    used: Quantities
    comparable: bool  # False if the log does not show all that the queue counts
