"""The JSON that YuniKorn and kubectl write, reduced to the fields that an import reads."""

from typing import Any

from msgspec import Struct, field

from hindcast.core.model.resources import Quantities


class Quantity(Struct, gc=False):
    value: int = 0


class WireResource(Struct, gc=False):
    resources: dict[str, Quantity] | None = None


class EventRecord(Struct, gc=False):
    """One record of `/ws/v1/events/stream` or `/ws/v1/events/batch`."""

    type: int
    at_ns: int = field(name="timestampNano")
    object_id: str = field(default="", name="objectID")
    reference_id: str = field(default="", name="referenceID")
    change: int = field(default=0, name="eventChangeType")
    detail: int = field(default=0, name="eventChangeDetail")
    message: str = ""
    resource: WireResource | None = None


class DumpAllocationLogEntry(Struct):
    message: str = ""
    count: int = 0


class DumpAllocation(Struct, rename="camel"):
    """An allocation, a pending ask or a foreign pod."""

    allocation_key: str
    resource: Quantities | None = None
    allocation_tags: dict[str, str] | None = None
    uuid: str = ""
    priority: str | int = 0
    node_id: str = ""
    application_id: str = ""
    required_node_id: str = ""
    placeholder: bool = False
    task_group_name: str = ""
    preempted: bool = False
    originator: bool = False
    request_time: int = 0
    allocation_time: int = 0
    allocation_log: list[DumpAllocationLogEntry] | None = None


class DumpStateChange(Struct, rename="camel"):
    time: int = 0
    application_state: str = ""


class DumpTaskGroup(Struct, rename="camel"):
    task_group_name: str = ""
    count: int = 0
    min_resource: Quantities | None = None


class DumpApp(Struct, rename="camel"):
    application_id: str = field(name="applicationID")
    queue_name: str = ""
    application_state: str = ""
    user: str = ""
    groups: list[str] | None = None
    submission_time: int = 0
    used_resource: Quantities | None = None
    pending_resource: Quantities | None = None
    requests: list[DumpAllocation] | None = None
    allocations: list[DumpAllocation] | None = None
    state_log: list[DumpStateChange] | None = None
    placeholder_data: list[DumpTaskGroup] | None = None
    reservations: list[str] | None = None


class DumpNode(Struct, rename="camel"):
    node_id: str = field(name="nodeID")
    attributes: dict[str, str] | None = None
    capacity: Quantities | None = None
    allocated: Quantities | None = None
    occupied: Quantities | None = None
    allocations: list[DumpAllocation] | None = None
    foreign_allocations: list[DumpAllocation] | None = None
    schedulable: bool = True
    reservations: list[str] | None = None


class DumpNodes(Struct, rename="camel"):
    nodes_info: list[DumpNode] | None = None


class DumpQueue(Struct, rename="camel"):
    queuename: str
    partition: str = ""
    is_leaf: bool = True
    is_managed: bool = True
    max_resource: Quantities | None = None
    guaranteed_resource: Quantities | None = None
    allocated_resource: Quantities | None = None
    pending_resource: Quantities | None = None
    preempting_resource: Quantities | None = None
    properties: dict[str, str] | None = None
    max_running_apps: int = 0
    running_apps: int = 0
    allocating_accepted_apps: list[str] | None = None
    children: "list[DumpQueue] | None" = None


class DumpPartition(Struct, rename="camel"):
    name: str = ""
    total_containers: int = 0


class ClusterInfo(Struct, rename="camel"):
    start_time: int = 0
    rm_build_information: list[dict[str, str]] | None = None


class PodCondition(Struct, rename="camel"):
    type: str = ""
    status: str = ""
    last_transition_time: str | None = None


class CachedStatus(Struct, rename="camel"):
    phase: str = ""
    start_time: str | None = None
    conditions: list[PodCondition] | None = None


class CachedPod(Struct, rename="camel"):
    uid: str = ""
    node_name: str = ""
    scheduler_name: str = ""
    creation_timestamp: str | None = None
    status: CachedStatus | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class CachedPodState(Struct, rename="camel"):
    assumed: bool = False  # it has been given a node, and is not known to run there yet
    all_volumes_bound: bool = False


class ShimCache(Struct, rename="camel"):
    pods: dict[str, CachedPod] | None = None  # by namespace/name
    scheduling_state: dict[str, CachedPodState] | None = None


class Diagnostics(Struct):
    cache: ShimCache | None = None


class HealthCheck(Struct, rename="pascal"):
    name: str = ""
    succeeded: bool = True
    description: str = ""
    diagnosis_message: str = ""


class HealthReply(Struct, rename="pascal"):
    """`/ws/v1/scheduler/healthcheck`."""

    health_checks: list[HealthCheck] | None = None


class QueueUsage(Struct, rename="camel"):
    queue_path: str
    resource_usage: dict[str, int | dict[str, int]] | None = None
    running_applications: list[str] | None = None
    children: "list[QueueUsage] | None" = None

    @property
    def used(self) -> Quantities:
        """Early versions put the quantities one level down, under `Resources`."""
        amounts = (v if isinstance(v, dict) else {k: v} for k, v in (self.resource_usage or {}).items())
        return {name: amount for part in amounts for name, amount in part.items()}


class UsageTracker(Struct, rename="camel"):
    """One user's or one group's part of `/ws/v1/partition/default/usage/users` or `/groups`."""

    user_name: str = ""
    group_name: str = ""
    groups: dict[str, str] | None = None  # a user's, by application
    queues: QueueUsage | None = None


class Dump(Struct, rename="camel"):
    """`/debug/fullstatedump`."""

    timestamp: int
    partitions: list[DumpPartition] | None = None
    applications: list[DumpApp] | None = None
    nodes: list[DumpNodes] | None = None
    queues: list[DumpQueue] | None = None
    cluster_info: list[ClusterInfo] | None = None
    rm_diagnostics: Diagnostics | None = None
    config: dict[str, Any] | None = None
