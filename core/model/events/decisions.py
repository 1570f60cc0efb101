"""Decisions, ours or another scheduler's. Where a field is None, it is unknown or unchanged."""

from typing import Literal

from hindcast.core.model.config import PartitionSpec, QueueSpec, Settings
from hindcast.core.model.constraints import Constraints, Labels, Taint
from hindcast.core.model.events.base import AppState, Decision, Termination
from hindcast.core.model.events.requests import NodeSelector
from hindcast.core.model.resources import Quantities

TimerKind = Literal["gang", "completing", "backoff", "quota"]
QueueState = Literal["Active", "Draining"]

# The scheduler and its configuration


class Started(Decision, frozen=True, tag="started"):
    """A scheduler process began, knowing nothing."""

    scheduler: str = "hindcast"
    version: str | None = None
    restart: bool = False


class Configured(Decision, frozen=True, tag="configured"):
    """A configuration was accepted. The partition and queue events that follow apply it."""

    config: str
    settings: Settings = Settings()


class PartitionSet(Decision, frozen=True, tag="partition_set"):
    spec: PartitionSpec


class PartitionRemoved(Decision, frozen=True, tag="partition_removed"):
    pass


class QueueSet(Decision, frozen=True, tag="queue_set"):
    queue: str
    spec: QueueSpec = QueueSpec()
    state: QueueState = "Active"


class QueueRemoved(Decision, frozen=True, tag="queue_removed"):
    queue: str


class NamespaceSet(Decision, frozen=True, tag="namespace_set"):
    namespace: str
    labels: Labels = {}


class TimerSet(Decision, frozen=True, tag="timer_set"):
    timer: TimerKind
    name: str  # a queue for `quota`, else an application
    due_ns: int


class TimerEnded(Decision, frozen=True, tag="timer_ended"):
    timer: TimerKind
    name: str
    fired: bool = False


class Rejected(Decision, frozen=True, tag="rejected"):
    """The request was refused, and the resource manager told."""

    reason: str
    app: str | None = None
    node: str | None = None
    key: str | None = None


class Ignored(Decision, frozen=True, tag="ignored"):
    """The request changed nothing."""

    reason: str
    app: str | None = None
    node: str | None = None
    key: str | None = None


# Nodes


class NodeAdded(Decision, frozen=True, tag="node_added"):
    node: str
    capacity: Quantities | None = None
    attributes: dict[str, str] = {}
    schedulable: bool = True
    taints: tuple[Taint, ...] = ()


class NodeChanged(Decision, frozen=True, tag="node_changed"):
    node: str
    capacity: Quantities | None = None
    schedulable: bool | None = None
    attributes: dict[str, str] | None = None
    taints: tuple[Taint, ...] | None = None


class NodeRemoving(Decision, frozen=True, tag="node_removing"):
    """The node's capacity has left root's maximum, but its allocations are still there."""

    node: str


class NodeRemoved(Decision, frozen=True, tag="node_removed"):
    """The node's books, charges and reservations go with it. Allocations do not."""

    node: str


class NodeCharged(Decision, frozen=True, tag="node_charged"):
    """The node carries something that no application holds: a foreign pod, or a placement in flight.

    A repeat replaces it. `allocated` with the same key and node takes over a placement.
    """

    key: str
    node: str
    resources: Quantities
    app: str | None = None
    foreign: bool = False
    namespace: str | None = None
    pod: str | None = None
    labels: Labels | None = None
    constraints: Constraints | None = None
    terminating: bool = False


class NodeRefunded(Decision, frozen=True, tag="node_refunded"):
    """The end of a charge that never became an allocation."""

    key: str
    node: str
    app: str | None = None


# Applications


class AppAdded(Decision, frozen=True, tag="app_added"):
    app: str
    queue: str | None = None
    user: str | None = None
    groups: tuple[str, ...] = ()
    groups_sent: bool = False  # they came with the request, and so are remembered for the user
    tags: dict[str, str] = {}
    placeholder_ask: Quantities | None = None
    gang_style: str | None = None
    gang_timeout_ns: int | None = None


class AppChanged(Decision, frozen=True, tag="app_changed"):
    """Where the application's usage is charged. What it holds moves with it."""

    app: str
    queue: str | None = None
    user: str | None = None
    group: str | None = None  # the one whose limits apply; empty for none


class AppStateChanged(Decision, frozen=True, tag="app_state_changed"):
    """Running, or finishing, gives up the application's slot."""

    app: str
    state: AppState
    reason: str | None = None


class SlotTaken(Decision, frozen=True, tag="slot_taken"):
    """An Accepted application counts against `maxapplications` at every level, until it runs."""

    app: str


class AppRemoved(Decision, frozen=True, tag="app_removed"):
    """The application is gone, and so is whatever it still held."""

    app: str


# Asks and allocations


class AskAdded(Decision, frozen=True, tag="ask_added"):
    key: str
    app: str
    resources: Quantities
    priority: int = 0
    task_group: str | None = None
    placeholder: bool = False
    required_node: str | None = None
    node_selector: NodeSelector | None = None
    can_preempt: bool = True
    preemptible: bool = True
    originator: bool = False
    duration_ns: int | None = None
    created_ns: int | None = None  # when not the time of this event
    ahead: bool = False  # it goes before the asks that it ties with
    recovered: bool = False  # it arrived already placed
    namespace: str | None = None
    pod: str | None = None
    labels: Labels | None = None
    constraints: Constraints | None = None  # in an import, None is unknown
    terminating: bool = False


class AskRemoved(Decision, frozen=True, tag="ask_removed"):
    """An ask ended without being placed."""

    key: str
    app: str
    reason: Termination = "STOPPED_BY_RM"


class PodChanged(Decision, frozen=True, tag="pod_changed"):
    """An ask or allocation was resized or relabelled, or a source told more about it."""

    key: str
    app: str
    resources: Quantities | None = None
    node: str | None = None
    priority: int | None = None
    task_group: str | None = None
    placeholder: bool | None = None
    required_node: str | None = None
    originator: bool | None = None
    namespace: str | None = None
    pod: str | None = None
    labels: Labels | None = None
    constraints: Constraints | None = None
    terminating: bool | None = None


class Proposed(Decision, frozen=True, tag="proposed"):
    """A cycle chose a node, and requests landed before it could commit."""

    key: str
    app: str
    node: str


class ProposalDropped(Decision, frozen=True, tag="proposal_dropped"):
    """The commit found that a request had overtaken the proposal."""

    key: str
    app: str
    node: str
    reason: str


class CommitFailed(Decision, frozen=True, tag="commit_failed"):
    """A valid placement was refused by a queue, because some other change was half applied."""

    reason: str
    queue: str | None = None
    key: str | None = None
    app: str | None = None
    node: str | None = None
    resources: Quantities | None = None  # of the ask, where the source does not name it


class Allocated(Decision, frozen=True, tag="allocated"):
    """The application holds the pod. Its reservation, if any, ends."""

    key: str
    app: str
    node: str | None
    how: Literal["scheduled", "recovered", "replacement"] = "scheduled"
    resources: Quantities | None = None  # only if no `ask_added` came before


class Releasing(Decision, frozen=True, tag="releasing"):
    """The scheduler asked for a release. The pod stays charged until that is confirmed."""

    key: str
    app: str
    node: str | None
    reason: Termination
    for_key: str | None = None  # the ask that it makes way for


class Released(Decision, frozen=True, tag="released"):
    key: str
    app: str
    node: str | None
    reason: Termination = "STOPPED_BY_RM"


class RolledBack(Decision, frozen=True, tag="rolled_back"):
    """Binding failed, so the allocation is a pending ask again."""

    key: str
    app: str
    node: str | None


class SwapStarted(Decision, frozen=True, tag="swap_started"):
    """The ask stops pending, and its placeholder is releasing."""

    key: str
    app: str
    node: str | None
    placeholder: str


class SwapCancelled(Decision, frozen=True, tag="swap_cancelled"):
    """The ask is pending again. The placeholder stays releasing."""

    key: str
    app: str


class Reserved(Decision, frozen=True, tag="reserved"):
    key: str
    app: str
    node: str


class Unreserved(Decision, frozen=True, tag="unreserved"):
    key: str
    app: str
    node: str
    reason: str | None = None


class PreemptionTried(Decision, frozen=True, tag="preemption_tried"):
    """An ask's first attempt to preempt, or one that succeeded. Retries keep time with the first."""

    key: str
    app: str
    triggered: bool = False


AnyDecision = (
    Started
    | Configured
    | PartitionSet
    | PartitionRemoved
    | QueueSet
    | QueueRemoved
    | NamespaceSet
    | TimerSet
    | TimerEnded
    | Rejected
    | Ignored
    | NodeAdded
    | NodeChanged
    | NodeRemoving
    | NodeRemoved
    | NodeCharged
    | NodeRefunded
    | AppAdded
    | AppChanged
    | AppStateChanged
    | SlotTaken
    | AppRemoved
    | AskAdded
    | AskRemoved
    | PodChanged
    | Proposed
    | ProposalDropped
    | CommitFailed
    | Allocated
    | Releasing
    | Released
    | RolledBack
    | SwapStarted
    | SwapCancelled
    | Reserved
    | Unreserved
    | PreemptionTried
)
