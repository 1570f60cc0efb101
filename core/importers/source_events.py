"""What a parser tells the timeline: this source saw this transition of this object.

There is a struct for each kind of transition. It holds only what its record said, and an empty field
is unknown. The names begin with `Saw` to keep them apart from the log's own events: several source
events may become one of those, or none. A kind that only one source has is defined in that source's
folder. A `size` may be shared between events, so never change one.
"""

from collections.abc import Hashable, Mapping
from typing import ClassVar, Literal, NamedTuple, Self

from msgspec import Struct

from hindcast.core.model.events.notes import Topic
from hindcast.core.model.resources import Quantities

Place = tuple[int, str, str]  # the first three fields of every source event

# The books that a source may report. Every source reports applications and their allocations.
ReportedBook = Literal["node.allocated", "user.allocated", "app.pending"]
NODE_BOOK: ReportedBook = "node.allocated"
USER_BOOK: ReportedBook = "user.allocated"
PENDING_BOOK: ReportedBook = "app.pending"

# Why an allocation ended. All but the last are YuniKorn's termination types.
STOPPED = "STOPPED_BY_RM"
TIMEOUT = "TIMEOUT"
PREEMPTED = "PREEMPTED_BY_SCHEDULER"
REPLACED = "PLACEHOLDER_REPLACED"
BIND_FAILED = "SCHEDULING_FAILED_ON_RM"
NODE_REMOVED = "NODE_REMOVED"


class Tally(Struct):
    """What became of one file's lines or records."""

    used: int = 0
    ignored: int = 0  # in the source's format, but of no consequence for the books
    not_understood: int = 0


class SourceEvent(Struct, gc=False):
    at_ns: int
    origin: str  # file and line, or file and record
    text: str  # the record, as it was written

    @property
    def place(self) -> Place:
        return self.at_ns, self.origin, self.text

    def changes(self) -> tuple[str, ...]:
        """The names of the pods, applications, nodes and queues whose books this may change."""
        return ()

    def identity(self) -> Hashable | None:
        """Equal for two sources' reports of one transition. None for a kind that is never merged."""
        return None

    def explains(self) -> Hashable | None:
        """The kind and identity of a transition for which this record is the better one to show."""
        return None

    def absorb(self, other: Self) -> None:
        """Take what another source's report of the same transition adds."""
        for name in self.__struct_fields__:
            if not getattr(self, name) and (theirs := getattr(other, name)) is not None:
                setattr(self, name, theirs)


# About the source itself


class FeedEvent(SourceEvent):
    """Says how far a source can be trusted, and nothing about the cluster."""


class SawAlive(FeedEvent):
    """Nothing happened, but the source covers this moment."""


class SawReporting(FeedEvent):
    """From here on, the source reports every change to these books."""

    kind: str  # of source, such as "console log"
    books: tuple[ReportedBook, ...]


class SawLost(FeedEvent):
    """Records are missing just before this moment."""

    reason: str


class SawEnd(FeedEvent):
    """The source says no more."""


class SawInstance(FeedEvent):
    """Names the process that wrote what follows. Another one than before means a restart."""

    instance: str


class SawStart(SourceEvent):
    scheduler: str = "yunikorn"
    version: str | None = None
    may_be_reload: bool = False  # of the configuration, which some versions report in the same way


# Queues


class QueueEvent(SourceEvent):
    queue: str

    def changes(self) -> tuple[str, ...]:
        return (self.queue,)


class SawQueueAdded(QueueEvent):
    dynamic: bool

    def identity(self) -> Hashable:
        return self.queue


class SawQueueLimit(QueueEvent):
    setting: Literal["max_resources", "guaranteed"]
    size: Quantities


class SawQueueRemoved(QueueEvent):
    def identity(self) -> Hashable:
        return self.queue


class SawCommitFailed(QueueEvent):
    """A queue refused a placement that its application had already made."""

    error: str
    size: Quantities | None


class UserEvent(QueueEvent):
    """A change to a user's usage, which names no application."""

    user: str
    size: Quantities

    def identity(self) -> Hashable:
        return self.user, self.at_ns


class SawUserCharged(UserEvent):
    pass


class SawUserCredited(UserEvent):
    pass


# Nodes


class NodeEvent(SourceEvent):
    node: str

    def changes(self) -> tuple[str, ...]:
        return (self.node,)


class SawNodeAdded(NodeEvent):
    size: Quantities | None = None
    partition: str = ""

    def identity(self) -> Hashable:
        return self.node


class SawNodeResized(NodeEvent):
    size: Quantities | None


class SawNodeSchedulable(NodeEvent):
    schedulable: bool


class SawNodeRemoving(NodeEvent):
    pass


class SawNodeRemoved(NodeEvent):
    """Whatever is still on the node goes too."""

    def identity(self) -> Hashable:
        return self.node


# Applications


class AppEvent(SourceEvent):
    app: str

    def changes(self) -> tuple[str, ...]:
        return (self.app,)


class SawAppAdded(AppEvent):
    queue: str = ""
    user: str = ""
    partition: str = ""

    def changes(self) -> tuple[str, ...]:
        return self.app, self.queue

    def identity(self) -> Hashable:
        return self.app


class SawAppState(AppEvent):
    state: str  # by YuniKorn's name for it

    def identity(self) -> Hashable:
        return self.app, self.state


class SawAppRejected(AppEvent):
    reason: str

    def identity(self) -> Hashable:
        return self.app


class SawAppEnded(AppEvent):
    """It left its queue. If it had not finished, its releases may be still to come."""

    state: str = ""

    def identity(self) -> Hashable:
        return self.app


class SawAppRemoved(AppEvent):
    """It is gone, and holds nothing now."""


class SawGangTimeout(AppEvent):
    style: str = ""


class SawCommitAbandoned(AppEvent):
    removed_node: str = ""  # empty if it was the application that was removed during the cycle

    def changes(self) -> tuple[str, ...]:
        return self.app, self.removed_node


# Asks and allocations. An allocation has an application's side and a node's. A source that does not
# report the node book gives only SawAllocated and SawReleased, and the node follows.


class PodEvent(SourceEvent):
    key: str
    app: str = ""
    node: str = ""

    def changes(self) -> tuple[str, ...]:
        return self.key, self.app, self.node

    def resolve(self, aliases: Mapping[str, str]) -> None:
        """Replace each alias that this event uses with the key that it stands for."""
        self.key = aliases.get(self.key, self.key)


class SawAsk(PodEvent):
    size: Quantities | None = None
    user: str = ""
    placeholder: bool | None = None

    def identity(self) -> Hashable:
        return self.key


class SawAskRemoved(PodEvent):
    """An empty key means all of the application's asks."""

    termination: str = ""

    def identity(self) -> Hashable:
        return self.app  # one source says "all" where another names each

    def absorb(self, other: Self) -> None:
        """Nothing: the other may be about another of the application's asks."""


class SawReserved(PodEvent):
    def identity(self) -> Hashable:
        return self.key, self.node


class SawUnreserved(PodEvent):
    def identity(self) -> Hashable:
        return self.key, self.node


class SawNodeCharged(PodEvent):
    size: Quantities | None = None
    foreign: bool = False  # the source says that it is another scheduler's pod

    def identity(self) -> Hashable:
        return self.key, self.node


class SawAllocated(PodEvent):
    size: Quantities | None = None
    placeholder: bool | None = None
    alias: str = ""  # a second name by which later records may call the key
    recovered: bool = False  # placed without a scheduling cycle

    def identity(self) -> Hashable:
        return self.key


class SawResized(PodEvent):
    size: Quantities | None = None


class SawReleasing(PodEvent):
    """The scheduler has asked the resource manager to end this pod."""

    termination: str = ""
    preemptor: str = ""  # the key of the ask that it makes room for
    too_large: str = ""  # how a gang member exceeds this placeholder, if that is why

    def changes(self) -> tuple[str, ...]:
        return self.key, self.app, self.preemptor

    def identity(self) -> Hashable:
        return self.key

    def resolve(self, aliases: Mapping[str, str]) -> None:
        super().resolve(aliases)
        self.preemptor = aliases.get(self.preemptor, self.preemptor)


class SawReleased(PodEvent):
    termination: str = ""
    size: Quantities | None = None
    node_too: bool = False  # the record shows that its node let go as well

    def identity(self) -> Hashable:
        return self.key


class SawNodeCredited(PodEvent):
    def identity(self) -> Hashable:
        return self.key, self.node


class SawReleaseMissNode(PodEvent):
    """A release found no node to credit. An empty key means the removal of the application."""

    termination: str = ""

    def explains(self) -> Hashable:
        return SawReleased, self.key


class SawRolledBack(PodEvent):
    """The shim has returned an allocation to pending."""


class SwapEvent(PodEvent):
    """A gang member, `key`, and the placeholder whose place it takes."""

    placeholder_key: str = ""

    def changes(self) -> tuple[str, ...]:
        return self.key, self.app, self.node, self.placeholder_key

    def resolve(self, aliases: Mapping[str, str]) -> None:
        super().resolve(aliases)
        self.placeholder_key = aliases.get(self.placeholder_key, self.placeholder_key)


class SawSwapDecided(SwapEvent):
    alias: str = ""


class SawSwapped(SwapEvent):
    size: Quantities | None = None

    def identity(self) -> Hashable:
        return self.placeholder_key


class SawSwapReversed(PodEvent):
    pass


# What says why, and changes no book


class ExplainingEvent(PodEvent):
    def changes(self) -> tuple[str, ...]:
        return ()


class SawNote(ExplainingEvent):
    topic: Topic = Topic.WAITING
    says: str = ""

    def identity(self) -> Hashable:
        return self.app, self.key, self.says


# Kubernetes' own objects. The kinds are in `kubernetes/cluster_events.py`.


class ClusterEvent(SourceEvent):
    """Says what the cluster holds, and nothing about the scheduler's books."""

    is_inferred: ClassVar[bool] = False  # from a later list, so it does not widen the time that is covered


# The state of many objects at one moment


class SawSnapshot(SourceEvent):
    """Without content, it stands for a state dump that the log already holds."""


class SawReply(SawSnapshot):
    """One of YuniKorn's replies that have no time. It covers none either."""


class RealPod(NamedTuple):
    name: str  # namespace/name
    node: str
    phase: str
    ours: bool  # YuniKorn schedules it
    changed_ns: int  # its newest timestamp
    may_await_volumes: bool = False


class SawPodList(SawSnapshot):
    pods: dict[str, RealPod]  # by UID
