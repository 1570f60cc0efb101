"""What a pod or a node is to the scheduler, as the observation that says so."""

from datetime import UTC, datetime, timedelta
from sys import intern
from typing import TypeGuard, get_args

import msgspec
from msgspec import Struct

from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.normal_form import constraints_of, taints_of
from hindcast.core.kubernetes.objects import Condition, Metadata, NodeObject, PodObject
from hindcast.core.kubernetes.sizes import pod_size, to_quantities
from hindcast.core.model.constraints import NODE_NAME, Taint
from hindcast.core.model.events.cluster import Hold, NodeSeen, PodPhase, PodSeen
from hindcast.core.model.events.requests import NodeSelector
from hindcast.core.model.resources import MAX_QUANTITY

NOBODY = "nobody"
MAX_DETAIL_CHARS = 1024

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PHASES = get_args(PodPhase)
_UNIQUE = "-uniqueautogen"
_MAX_ID_CHARS = 63
_ANY_NODE: NodeSelector = {}


class _UserInfo(Struct):
    user: str = ""
    groups: tuple[str, ...] | None = None


_decode_user = msgspec.json.Decoder(_UserInfo).decode


def describe_pod(pod: PodObject) -> PodSeen:
    """Raises ValueError for a quantity that Kubernetes would not have accepted."""
    about, spec = pod.metadata, pod.spec
    notes, (user, groups), (hold, detail) = about.annotations, _user(about), _obstacle(pod)
    return PodSeen(
        about.uid,
        namespace=intern(about.namespace),
        pod=about.name,
        created_ns=stamp_ns(about.creation_timestamp) or None,
        scheduler=intern(spec.scheduler_name or "default-scheduler"),
        app=app_id(about),
        queue=about.labels.get(names.QUEUE) or notes.get(names.QUEUE) or about.labels.get("queue") or None,
        user=user,
        groups=groups or None,
        resources=pod_size(pod),
        priority=spec.priority or 0,
        task_group=notes.get(names.TASK_GROUP_NAME) or None,
        placeholder=is_placeholder(about),
        required_node=_required_node(pod),
        can_preempt=spec.preemption_policy != "Never",
        preemptible={"true": True, "false": False}.get(notes.get(names.ALLOW_PREEMPTION, "")),
        node_selector={**spec.node_selector} or _ANY_NODE,
        labels={intern(key): intern(value) for key, value in about.labels.items()},
        constraints=constraints_of(pod),
        claims=claim_names(pod) or None,
        node=intern(spec.node_name) or None,
        phase=phase if is_phase(phase := intern(pod.status.phase)) else "Pending",
        terminating=about.deletion_timestamp is not None,
        hold=hold,
        detail=detail and detail[:MAX_DETAIL_CHARS],
    )


def describe_node(node: NodeObject) -> NodeSeen:
    return NodeSeen(
        node.metadata.name,
        to_quantities(node.status.allocatable),
        node.metadata.labels,
        taints_of(node.spec.taints or ()),
        node.spec.unschedulable,
    )


def lasting_taints(taints: tuple[Taint, ...] | None) -> tuple[Taint, ...]:
    """Without those that come and go: not ready, cordoned, short of disk and the like."""
    return tuple(taint for taint in taints or () if not taint.key.startswith("node.kubernetes.io/"))


def stamp_ns(stamp: datetime | None) -> int:
    """0 for a time that is missing, has no zone, or could not be stored."""
    if stamp is None or stamp.tzinfo is None:
        return 0
    at_ns = (stamp - _EPOCH) // _MICROSECOND * 1000
    return at_ns if 0 < at_ns <= MAX_QUANTITY else 0


def is_phase(phase: str) -> TypeGuard[PodPhase]:
    return phase in _PHASES


def app_id(about: Metadata, unique: bool = False) -> str:
    """`unique` makes each pod that names no application one of its own."""
    labels = about.labels
    named = (
        labels.get(names.APP_ID)
        or about.annotations.get(names.APP_ID)
        or labels.get("applicationId")
        or labels.get("spark-app-selector")
    )
    if named:
        return f"{named.removesuffix(_UNIQUE)}-{about.uid}" if named.endswith(_UNIQUE) else intern(named)
    made_up = f"{about.namespace[:26]}-{about.uid}" if unique else f"yunikorn-{about.namespace}-autogen"
    return intern(made_up[:_MAX_ID_CHARS])


def is_placeholder(about: Metadata) -> bool:
    notes = about.annotations
    return (notes.get(names.PLACEHOLDER) or notes.get(names.OLD_PLACEHOLDER)) == "true"


def claim_names(pod: PodObject) -> tuple[str, ...]:
    return tuple(
        claim.claim_name
        if (claim := volume.persistent_volume_claim)
        else f"{pod.metadata.name}-{volume.name}"
        for volume in pod.spec.volumes
        if volume.persistent_volume_claim is not None or volume.ephemeral is not None
    )


def scheduled_condition(pod: PodObject) -> Condition | None:
    return next((each for each in pod.status.conditions or () if each.type == "PodScheduled"), None)


def _user(about: Metadata) -> tuple[str, tuple[str, ...]]:
    if text := about.annotations.get(names.USER_INFO):
        try:
            info = _decode_user(text)
        except (msgspec.DecodeError, RecursionError):
            return NOBODY, ()
        return intern(info.user or NOBODY), info.groups or ()
    return about.labels.get(names.USER_NAME) or NOBODY, ()


def _required_node(pod: PodObject) -> str | None:
    """The DaemonSet controller pins each of its pods to a node by name."""
    affinity = pod.spec.affinity
    required = affinity.node_affinity.required if affinity and affinity.node_affinity else None
    if required is None or not any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references):
        return None
    pins = [
        pin.values[0]
        for term in required.node_selector_terms or ()
        for pin in term.match_fields
        if pin.key == NODE_NAME and pin.values
    ]
    return pins[-1] if pins else None


def _obstacle(pod: PodObject) -> tuple[Hold | None, str | None]:
    """What the object itself says about why it is not bound. None leaves what events have said."""
    if pod.spec.node_name:
        return "", ""
    if gates := pod.spec.scheduling_gates:
        return "scheduling_gate", ", ".join(gate.name for gate in gates)
    if pod.status.reason == names.APPLICATION_REJECTED:
        return "rejected", pod.status.message
    condition = scheduled_condition(pod)
    if condition is None or condition.reason == "SchedulingGated" or not condition.message:
        return None, None
    return hold_in(condition.message), condition.message


def hold_in(message: str) -> Hold | None:
    """Both YuniKorn and kube-scheduler name the claim when one is what stops a pod."""
    return "volume" if "persistentvolumeclaim" in message.lower() else None
