"""What a parser tells the timeline: this source saw this transition of this object.

A sighting is source-neutral and holds only what its record said. An empty field is unknown.
"""

from enum import Enum, auto
from typing import Any

from msgspec import Struct

from hindcast.core.model.resources import Quantities


class Saw(Enum):
    """The transitions, each with the fields it uses. Those in brackets may be unknown."""

    # About the source
    ALIVE = auto()  # nothing happened, but the source covers this moment
    REPORTS = auto()  # reason: the kind of source, detail: the books it reports from here on
    LOST = auto()  # reason: records are missing just before this moment
    ENDED = auto()  # the source says no more
    STARTED = auto()  # [reason: which scheduler], [detail: version], [flag: False if it may be a reload]
    INSTANCE = auto()  # reason: the process's ID; another one than before means a restart

    QUEUE_ADDED = auto()  # queue, [flag: dynamic]
    QUEUE_LIMITED = auto()  # queue, size, reason: "max" or "guaranteed"
    QUEUE_REMOVED = auto()  # queue

    NODE_ADDED = auto()  # node, [size], [detail: its partition]
    NODE_RESIZED = auto()  # node, size
    NODE_SCHEDULABLE = auto()  # node, flag
    NODE_REMOVING = auto()  # node
    NODE_REMOVED = auto()  # node; whatever is still on it goes too

    APP_ADDED = auto()  # app, [queue], [user], [detail: its partition]
    APP_STATE = auto()  # app, reason: the new state, by YuniKorn's name for it
    APP_REJECTED = auto()  # app, reason
    APP_ENDED = auto()  # app; it left its queue by itself
    APP_REMOVED = auto()  # app; it holds nothing now
    GANG_TIMED_OUT = auto()  # app, [reason: the gang style]

    ASKED = auto()  # app, key, size, [user], [flag: placeholder]
    ASK_REMOVED = auto()  # app, [key: empty for all of them], [reason]
    RESERVED = auto()  # key, node, [app]
    UNRESERVED = auto()  # key, node, [app]

    # An allocation has an application's side and a node's. A source that does not report the
    # node book gives only ALLOCATED and RELEASED, and the node follows.
    NODE_CHARGED = auto()  # key, node, size, [app], [flag: placeholder]
    ALLOCATED = auto()  # app, key, [node], [size], [alias], [flag: placeholder]
    RECOVERED = auto()  # as ALLOCATED, but placed without a scheduling cycle
    RESIZED = auto()  # app, key, size
    RELEASING = auto()  # key, reason: a termination type, [other: who for], [detail: why]
    RELEASED = auto()  # key, [app], [reason: a termination type], [flag: its node let go too]
    NODE_CREDITED = auto()  # key, node, [app], [size]
    RELEASE_MISSED_NODE = auto()  # app, [key]: the release found no node to credit
    SWAP_DECIDED = auto()  # app, key: the real ask, other: the placeholder, [alias]
    SWAPPED = auto()  # other: the placeholder, [key], [app], [node], [size], [flag: as RELEASED]
    SWAP_REVERSED = auto()  # app, key: the real ask
    ROLLED_BACK = auto()  # app, key
    COMMIT_ABANDONED = auto()  # app, [node: the one that was removed]
    COMMIT_FAILED = auto()  # reason, [queue]
    FOREIGN_ADDED = auto()  # key, node, size

    # YARN's. Each has app and key. Where the node speaks, there are node, size and detail: NodeTotals.
    CONTAINER_GRANTED = auto()  # size, flag: a node should say that it took it
    CONTAINER_PLACED = auto()  # by the node, flag: its application was seen to get it first
    CONTAINER_RESIZED = auto()  # by the node; size is the change
    CONTAINER_ENDED = auto()  # reason
    CONTAINER_FREED = auto()  # by the node

    USER_CHARGED = auto()  # user, queue, size
    USER_CREDITED = auto()  # user, queue, size

    POD = auto()  # key, [app], [other: namespace/name], [reason: the shim's state for it]
    TASK_GROUP = auto()  # app, other: the name of a placeholder pod, reason: its task group
    NOTE = auto()  # detail: a topic, reason: the text, [app], [key], [node]
    DUMP = auto()  # detail: a DumpView
    POD_LIST = auto()  # detail: each RealPod, by UID

    __hash__ = object.__hash__  # Enum's own is written in Python, and these key hot tables


# These say why, and change no book.
EXPLANATIONS = frozenset({Saw.NOTE, Saw.POD, Saw.TASK_GROUP})


class Sighting(Struct, gc=False):
    saw: Saw
    at_ns: int
    origin: str  # file and line, or file and record
    text: str  # the record, as it was written
    app: str = ""
    key: str = ""
    node: str = ""
    size: Quantities | None = None  # shared between sightings: never change one
    reason: str = ""
    flag: bool | None = None
    user: str = ""
    queue: str = ""
    other: str = ""
    alias: str = ""  # a second name by which later records may call the key
    detail: Any = None


class NodeTotals(Struct, gc=False):
    count: int
    used: Quantities
    available: Quantities
    comparable: bool  # False if the log may be a search's result, which lacks other containers' lines


# What a REPORTS sighting can list. Every source reports applications and their allocations.
NODE_BOOK = "node"
USER_BOOK = "user"
PENDING_BOOK = "pending"

# Why an allocation ended. All but the last are YuniKorn's termination types.
STOPPED = "STOPPED_BY_RM"
TIMEOUT = "TIMEOUT"
PREEMPTED = "PREEMPTED_BY_SCHEDULER"
REPLACED = "PLACEHOLDER_REPLACED"
BIND_FAILED = "SCHEDULING_FAILED_ON_RM"
NODE_REMOVED = "NODE_REMOVED"

# Notes that the log and the events both give, worded alike so that they join.
NO_QUEUE_SLOT = "its queue has reached maxapplications"
NO_USER_SLOT = "its user or group has reached maxapplications"
QUEUE_SLOT_FREE = "its queue has a free slot again"
USER_SLOT_FREE = "its user or group has a free slot again"


class Tally(Struct):
    """What became of one file's lines or records."""

    used: int = 0
    ignored: int = 0  # in the source's format, but of no consequence for the books
    not_understood: int = 0
