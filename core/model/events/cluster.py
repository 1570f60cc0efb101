"""What Kubernetes holds, whether or not the scheduler knows of it.

These describe the cluster and not the scheduler, so they outlive a restart. Each says only what is
new: a field that is None is unknown or unchanged.
"""

from typing import Literal

from hindcast.core.model.constraints import Constraints, Labels, Taint
from hindcast.core.model.events.base import Observation
from hindcast.core.model.events.requests import NodeSelector
from hindcast.core.model.resources import Quantities

PodPhase = Literal["Pending", "Running", "Succeeded", "Failed", "Unknown"]
# What keeps a pod from the scheduler's core, or from its bind. Empty means that nothing does.
Hold = Literal["", "scheduling_gate", "volume", "gang", "bind_failed", "rejected", "unsupported"]

ENDED_PHASES = frozenset({"Succeeded", "Failed"})


class PodSeen(Observation, frozen=True, tag="pod_seen"):
    """A pod exists. Its key is its UID, which is also the key of its ask."""

    key: str
    namespace: str | None = None
    pod: str | None = None
    created_ns: int | None = None
    scheduler: str | None = None  # the one that it names
    # What it asks for.
    app: str | None = None
    queue: str | None = None
    user: str | None = None
    groups: tuple[str, ...] | None = None
    resources: Quantities | None = None
    priority: int | None = None
    task_group: str | None = None
    placeholder: bool | None = None
    required_node: str | None = None
    can_preempt: bool | None = None
    preemptible: bool | None = None
    node_selector: NodeSelector | None = None
    labels: Labels | None = None
    constraints: Constraints | None = None
    claims: tuple[str, ...] | None = None  # its PersistentVolumeClaims
    # How far it has come.
    node: str | None = None  # where it is bound
    phase: PodPhase | None = None
    terminating: bool | None = None
    hold: Hold | None = None
    detail: str | None = None  # why it waits, in the words of whoever said so


class PodDeleted(Observation, frozen=True, tag="pod_deleted"):
    key: str


class NodeSeen(Observation, frozen=True, tag="node_seen"):
    node: str
    capacity: Quantities | None = None
    labels: Labels | None = None
    taints: tuple[Taint, ...] | None = None
    cordoned: bool | None = None


class NodeDeleted(Observation, frozen=True, tag="node_deleted"):
    node: str


AnyClusterEvent = PodSeen | PodDeleted | NodeSeen | NodeDeleted
