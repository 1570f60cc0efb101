from hindcast.core.faults.fault import Fault, Window
from hindcast.core.faults.races import Race, RaceFinder
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Request
from hindcast.core.model.events.decisions import (
    Allocated,
    AskAdded,
    AskRemoved,
    CommitFailed,
    NodeCharged,
    NodeRemoving,
)
from hindcast.core.model.events.requests import RemoveNode
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.model.state import Partition


class CommitInsideRemoval(Window):
    description = "a commit fell inside a node's removal"
    events = (RemoveNode, NodeRemoving, Allocated, CommitFailed)
    shown_by = "console log"

    def __init__(self) -> None:
        self._removing: str | None = None

    def enter(self, partition: Partition, record: Record) -> str | None:
        match record.event:
            case RemoveNode(node=node):
                return node if partition.proposal and node in partition.nodes else None
            case NodeRemoving(node=node):
                self._removing = None if partition.proposal else node
            case Allocated(how="scheduled") | CommitFailed() if self._removing:
                leaving, self._removing = partition.nodes.get(self._removing), None
                return leaving.id if leaving and leaving.removing_idx else None
        return None


class RefusalInsideRemoval(RaceFinder):
    """A queue's refusal is a race only if a node's removal began within the second before it.

    The refusal names no ask. It was the one of that size which the scheduler was placing, or placed next.
    """

    events = (AskAdded, AskRemoved, NodeRemoving, NodeCharged, Allocated, CommitFailed)

    def __init__(self) -> None:
        self._sizes: dict[str, Quantities] = {}  # of the asks that wait
        self._removal: tuple[Record, str] | None = None
        self._refusal: CommitFailed | None = None
        self._key: str | None = None

    def see(self, record: Record) -> Race | None:
        match event := record.event:
            case AskAdded(key=key, resources=size):
                self._sizes[key] = size
            case AskRemoved(key=key):
                self._sizes.pop(key, None)
            case NodeRemoving(node=node):
                self._removal, self._refusal, self._key = (record, node), None, None
            case CommitFailed() if self._removal and record.at_ns - self._removal[0].at_ns <= SECOND_NS:
                self._refusal = event
            case NodeCharged(key=key) if key in self._sizes:
                self._tried(key, self._sizes[key])
            case Allocated(key=key, how=how):
                placed = self._sizes.pop(key, event.resources)
                if how == "scheduled" and self._refusal:
                    self._tried(key, placed)
                elif how == "scheduled":
                    self._key = None  # this commit went through
        if not (self._removal and self._refusal and self._key):
            return None
        (removal, node), self._removal = self._removal, None
        return Race(removal.idx, self._key, RemoveNode(node))

    def _tried(self, key: str, size: Quantities | None) -> None:
        if self._removal and (self._refusal is None or self._refusal.resources in (None, size)):
            self._key = self._key or key


class NodeRemovalRace(Fault):
    id = "YUNIKORN-2171"
    mechanism = (
        "Removal lowers root's maximum first and frees the node's allocations afterwards. A commit in "
        "between finds root over its maximum."
    )
    harms = ("commit",)
    window = CommitInsideRemoval
    race_finder = RefusalInsideRemoval

    def half_apply(self, partition: Partition, request: Request) -> Decision | None:
        if isinstance(request, RemoveNode) and request.node in partition.nodes:
            return NodeRemoving(request.node, partition=partition.name)
        return None
