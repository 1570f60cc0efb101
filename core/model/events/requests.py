"""Requests, with the fields of a scenario file. Times are seconds."""

from hindcast.core.model.config import Settings
from hindcast.core.model.constraints import Constraints, Labels, Taint
from hindcast.core.model.events.base import Request, Termination
from hindcast.core.model.resources import Quantities

NodeSelector = dict[str, str | tuple[str, ...]]


class Configure(Request, frozen=True, tag="configure"):
    config: str
    settings: Settings | None = None  # None keeps the current ones


class AddNode(Request, frozen=True, tag="add_node"):
    node: str
    capacity: Quantities
    attributes: dict[str, str] = {}
    drained: bool = False
    taints: tuple[Taint, ...] = ()


class UpdateNode(Request, frozen=True, tag="update_node"):
    """What is None stays as it is."""

    node: str
    capacity: Quantities | None = None
    attributes: Labels | None = None
    taints: tuple[Taint, ...] | None = None


class DrainNode(Request, frozen=True, tag="drain_node"):
    node: str


class UndrainNode(Request, frozen=True, tag="undrain_node"):
    node: str


class RemoveNode(Request, frozen=True, tag="remove_node"):
    node: str


class SetNamespace(Request, frozen=True, tag="set_namespace"):
    """A namespace's labels, which pod affinity can select it by."""

    namespace: str
    labels: Labels = {}


class AddApp(Request, frozen=True, tag="add_app"):
    app: str
    queue: str = ""
    user: str = "nobody"
    groups: tuple[str, ...] = ()
    tags: dict[str, str] = {}
    placeholder_ask: Quantities | None = None
    gang_style: str = "Soft"
    gang_timeout: float = 900


class RemoveApp(Request, frozen=True, tag="remove_app"):
    app: str


class Ask(Request, frozen=True, tag="ask"):
    app: str
    key: str
    resources: Quantities
    priority: int = 0
    task_group: str | None = None
    placeholder: bool = False
    required_node: str | None = None
    node_selector: NodeSelector | None = None
    node: str | None = None
    can_preempt: bool = True
    preemptible: bool = True
    originator: bool = False
    tags: dict[str, str] | None = None
    duration: float | None = None
    labels: Labels | None = None
    constraints: Constraints | None = None
    terminating: bool = False


class Foreign(Request, frozen=True, tag="foreign"):
    key: str
    node: str
    resources: Quantities
    namespace: str | None = None
    pod: str | None = None
    labels: Labels | None = None
    constraints: Constraints | None = None
    terminating: bool = False


class Release(Request, frozen=True, tag="release"):
    app: str | None = None
    key: str | None = None
    reason: Termination = "STOPPED_BY_RM"


# What may land inside a cycle.
Change = (
    Configure
    | AddNode
    | UpdateNode
    | DrainNode
    | UndrainNode
    | RemoveNode
    | SetNamespace
    | AddApp
    | RemoveApp
    | Ask
    | Foreign
    | Release
)


class Schedule(Request, frozen=True, tag="schedule"):
    during: tuple[Change, ...] = ()


class Restart(Request, frozen=True, tag="restart"):
    pass


class Wait(Request, frozen=True, tag="wait"):
    pass


AnyRequest = Change | Schedule | Restart | Wait
