"""The parts of Kubernetes' objects that scheduling needs.

Decoding skips every field that is not declared here. That is what keeps a pod's environment and
arguments, which often hold secrets, out of the log.
"""

from datetime import datetime
from typing import Any

from msgspec import Struct, field

Amounts = dict[str, str | int | float]  # YAML leaves a plain number unquoted
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class _Part(Struct, rename="camel", gc=False, omit_defaults=True):
    pass


class Owner(_Part):
    kind: str = ""
    name: str = ""
    uid: str = ""


class FieldManager(_Part):
    time: datetime | None = None


class Metadata(_Part):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Owner] = []
    finalizers: list[str] = []
    managed_fields: list[FieldManager] = []


class ApiObject(_Part):
    metadata: Metadata = field(default_factory=Metadata)


class Condition(_Part):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None
    last_heartbeat_time: datetime | None = None


# Selectors and constraints


class Expression(_Part):
    key: str = ""
    operator: str = ""
    values: list[str] | None = None


class LabelSelector(_Part):
    match_labels: dict[str, str] = {}
    match_expressions: list[Expression] = []


class NodeSelectorTerm(_Part):
    match_expressions: list[Expression] = []
    match_fields: list[Expression] = []


class NodeSelectorTerms(_Part):
    node_selector_terms: list[NodeSelectorTerm] | None = None


class NodeAffinitySpec(_Part):
    required: NodeSelectorTerms | None = field(default=None, name=_REQUIRED)


class PodAffinityTerm(_Part):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None


class PodAffinitySpec(_Part):
    required: list[PodAffinityTerm] = field(default_factory=list, name=_REQUIRED)


class AffinitySpec(_Part):
    node_affinity: NodeAffinitySpec | None = None
    pod_affinity: PodAffinitySpec | None = None
    pod_anti_affinity: PodAffinitySpec | None = None


class TolerationSpec(_Part):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class SpreadSpec(_Part):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    match_label_keys: list[str] = []
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None


# Pods


class Requests(_Part):
    requests: Amounts = {}


class Port(_Part):
    host_port: int = 0
    protocol: str = ""
    host_ip: str = field(default="", name="hostIP")


class Container(_Part):
    name: str = ""
    resources: Requests | None = None
    ports: list[Port] = []
    restart_policy: str = ""


class Named(_Part):
    name: str = ""


class ClaimSource(_Part):
    claim_name: str = ""


class Present(_Part):
    """A field of which only the presence matters."""


class Volume(_Part):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    aws_elastic_block_store: Present | None = None
    gce_persistent_disk: Present | None = None
    iscsi: Present | None = None
    rbd: Present | None = None


class PodSpec(_Part):
    node_name: str = ""
    scheduler_name: str = ""
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    containers: list[Container] = []
    init_containers: list[Container] = []
    resources: Requests | None = None
    overhead: Amounts = {}
    node_selector: dict[str, str] = {}
    affinity: AffinitySpec | None = None
    tolerations: list[TolerationSpec] = []
    topology_spread_constraints: list[SpreadSpec] = []
    scheduling_gates: list[Named] = []
    resource_claims: list[Named] = []
    image_pull_secrets: list[Named] = []
    volumes: list[Volume] = []


class ContainerTimes(_Part):
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(_Part):
    running: ContainerTimes | None = None
    terminated: ContainerTimes | None = None


class ContainerStatus(_Part):
    name: str = ""
    allocated_resources: Amounts = {}
    resources: Requests | None = None
    state: ContainerState | None = None


class PodStatus(_Part):
    phase: str = ""
    reason: str = ""
    message: str = ""
    resize: str = ""
    start_time: datetime | None = None
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class PodObject(ApiObject):
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)


# Nodes


class TaintSpec(_Part):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: datetime | None = None


class NodeSpec(_Part):
    unschedulable: bool = False
    taints: list[TaintSpec] | None = None


class NodeStatus(_Part):
    allocatable: Amounts = {}
    conditions: list[Condition] | None = None


class NodeObject(ApiObject):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


# Events, of the core API and of events.k8s.io


class Reference(_Part):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class Series(_Part):
    last_observed_time: datetime | None = None


class EventObject(ApiObject):
    type: str = ""
    reason: str = ""
    message: str = ""
    note: str = ""
    involved_object: Reference | None = None
    regarding: Reference | None = None
    event_time: datetime | None = None
    last_timestamp: datetime | None = None
    deprecated_last_timestamp: datetime | None = None
    series: Series | None = None


# Configuration


class ConfigMapObject(ApiObject):
    data: dict[str, str] = {}
    binary_data: dict[str, str] = {}


# Volumes


class ClaimSpec(_Part):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: list[str] = []


class ClaimStatus(_Part):
    phase: str = ""


class ClaimObject(ApiObject):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: ClaimStatus = field(default_factory=ClaimStatus)


class VolumeAffinity(_Part):
    required: NodeSelectorTerms | None = None


class CsiSource(_Part):
    driver: str = ""


class PersistentVolumeSpec(_Part):
    node_affinity: VolumeAffinity | None = None
    csi: CsiSource | None = None


class PersistentVolumeObject(ApiObject):
    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)


class TopologyTerm(_Part):
    match_label_expressions: list[Expression] = []


class StorageClassObject(ApiObject):
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: list[TopologyTerm] = []


class AttachLimit(_Part):
    count: int | None = None


class CsiDriver(_Part):
    name: str = ""
    allocatable: AttachLimit | None = None


class CsiNodeSpec(_Part):
    drivers: list[CsiDriver] | None = None


class CsiNodeObject(ApiObject):
    spec: CsiNodeSpec = field(default_factory=CsiNodeSpec)


Manifest = dict[str, Any]  # an object on its way to the API server
