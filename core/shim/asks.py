"""A pod as a request to the scheduler, and what keeps one from being made."""

from msgspec.structs import replace

from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.objects import ApiObject
from hindcast.core.model.constraints import Constraints
from hindcast.core.model.events.decisions import AskAdded, NodeCharged
from hindcast.core.model.events.requests import Ask, Foreign
from hindcast.core.model.resources import SECOND_NS, Quantities, Units
from hindcast.core.model.tags import NAMESPACE, POD_CREATED, POD_NAME
from hindcast.core.shim.cache import PRIORITY_CLASSES, LivePod, ObjectCache
from hindcast.core.shim.volumes import Held, VolumeNeeds

_UNCONSTRAINED = Constraints()


class NoSuchResource(Held):
    """Only a new kind of node can help, so an autoscaler should hear of it."""


def check_supported(pod: LivePod, units: Units) -> None:
    """Raises `Held` for a pod that is gated, or that could be placed only by ignoring something."""
    spec = pod.object.spec
    if pod.seen.hold == "scheduling_gate":
        raise Held("scheduling_gate", pod.seen.detail or "")
    if spec.resource_claims:
        raise Held("unsupported", "it has a dynamic resource claim, which Hindcast cannot allocate")
    for volume in spec.volumes:
        if volume.aws_elastic_block_store or volume.gce_persistent_disk or volume.iscsi or volume.rbd:
            problem = f"its volume {volume.name} is a disk named in the pod itself"
            raise Held("unsupported", f"{problem}, which Hindcast cannot check; use a PersistentVolumeClaim")
    check_offered(pod.seen.resources or {}, units)


def check_offered(size: Quantities, units: Units) -> None:
    """A log holds few resource types, so only nodes and quotas may add one, and never a tenant's pod."""
    if not size.keys() <= units.shifts.keys():
        unknown = ", ".join(sorted(size.keys() - units.shifts.keys()))
        raise NoSuchResource("unsupported", f"it needs {unknown}, which no node has offered")


def constraints_with(pod: LivePod, volumes: VolumeNeeds, avoided_nodes: tuple[str, ...]) -> Constraints:
    own = pod.seen.constraints or _UNCONSTRAINED
    if volumes.affinity is None and not avoided_nodes:
        return own
    return replace(own, volume_affinity=volumes.affinity, avoided_nodes=avoided_nodes)


def ask_for(
    cache: ObjectCache, pod: LivePod, app: str, size: Quantities, constraints: Constraints | None, first: bool
) -> Ask:
    seen = pod.seen
    tags = {NAMESPACE: seen.namespace or "", POD_NAME: seen.pod or ""}
    if seen.created_ns:
        tags[POD_CREATED] = str(seen.created_ns // SECOND_NS)
    return Ask(
        app,
        pod.key,
        size,
        priority=seen.priority or 0,
        task_group=seen.task_group,
        placeholder=bool(seen.placeholder),
        required_node=seen.required_node,
        node_selector=seen.node_selector or None,
        node=seen.node,
        can_preempt=bool(seen.can_preempt),
        preemptible=_class_allows_preemption(cache, pod) if seen.preemptible is None else seen.preemptible,
        originator=first,
        tags=tags,
        labels=seen.labels,
        constraints=constraints,
        terminating=bool(seen.terminating),
    )


def foreign_for(pod: LivePod, node: str, size: Quantities) -> Foreign:
    seen = pod.seen
    return Foreign(
        pod.key, node, size, seen.namespace, seen.pod, seen.labels, seen.constraints, bool(seen.terminating)
    )


def is_current(
    known: AskAdded | NodeCharged, pod: LivePod, size: Quantities, constraints: Constraints | None
) -> bool:
    """Whether the scheduler has the latest of all that can change in a pod."""
    seen = pod.seen
    return (known.resources, known.labels, known.constraints, known.terminating) == (
        size,
        seen.labels,
        constraints,
        seen.terminating,
    )


def _class_allows_preemption(cache: ObjectCache, pod: LivePod) -> bool:
    priority_class: ApiObject | None = cache.get(PRIORITY_CLASSES, pod.object.spec.priority_class_name)
    return (
        priority_class is None or priority_class.metadata.annotations.get(names.ALLOW_PREEMPTION) != "false"
    )
