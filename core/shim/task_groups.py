"""A gang as its first pod's annotations define it, and the placeholder pods that stand in for its members."""

import re
from collections import Counter
from functools import lru_cache
from hashlib import sha256
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.objects import Amounts, Manifest
from hindcast.core.kubernetes.sizes import PODS, to_quantities
from hindcast.core.model.events.requests import AddApp
from hindcast.core.model.resources import MAX_QUANTITY, Quantities
from hindcast.core.shim.cache import LivePod
from hindcast.core.shim.configuration import ShimConfig

MAX_PLACEHOLDERS = 10_000  # for one application

_LABEL_VALUE = re.compile(r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_TIMEOUT = re.compile(r"(?<!\S)placeholderTimeoutInSeconds=([0-9]{1,9})(?!\S)")


class TaskGroupSpec(Struct, frozen=True, rename=lambda name: name.replace("_", "")):
    """Its keys match in any case, so they are lowered before it is read."""

    name: Annotated[str, Meta(min_length=1)]
    min_member: Annotated[int, Meta(ge=1)]
    min_resource: Amounts
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    tolerations: list[Any] | None = None
    affinity: dict[str, Any] | None = None
    topology_spread_constraints: list[Any] | None = None


@lru_cache(maxsize=256)
def read_task_groups(text: str) -> tuple[TaskGroupSpec, ...]:
    """Raises ValueError."""
    try:
        written = msgspec.json.decode(text, type=list[dict[str, Any]])
        lowered = [{key.lower(): value for key, value in group.items()} for group in written]
        groups = msgspec.convert(lowered, tuple[TaskGroupSpec, ...])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if any(PODS in group.min_resource for group in groups):
        raise ValueError("minResource cannot name pods")
    if len({group.name for group in groups}) < len(groups):
        raise ValueError("two task groups have the same name")
    if sum(group.min_member for group in groups) > MAX_PLACEHOLDERS:
        raise ValueError(f"a gang can have at most {MAX_PLACEHOLDERS:,} members")
    if max(total_size(groups).values(), default=0) > MAX_QUANTITY:
        raise ValueError("the gang's size does not fit in 64 bits")
    return groups


def total_size(groups: tuple[TaskGroupSpec, ...]) -> Quantities:
    total: Counter[str] = Counter()
    for group in groups:
        size = to_quantities(group.min_resource) | {PODS: 1}
        total.update({name: amount * group.min_member for name, amount in size.items()})
    return dict(total)


def as_gang(request: AddApp, annotations: dict[str, str]) -> AddApp:
    """The application with the gang that the annotations define. Raises ValueError."""
    if not (groups := read_task_groups(text := annotations[names.TASK_GROUPS])):
        return request
    parameters = annotations.get(names.GANG_PARAMETERS, "")
    timeout = _TIMEOUT.search(parameters)
    return replace(
        request,
        tags=request.tags | {names.TASK_GROUPS: text},
        placeholder_ask=total_size(groups),
        gang_style="Hard" if "gangSchedulingStyle=Hard" in parameters.split() else "Soft",
        gang_timeout=(int(timeout[1]) if timeout else 0) or request.gang_timeout,
    )


def placeholder_name(originator: LivePod, group: TaskGroupSpec, number: int) -> str:
    """It is the same after a crash, so creating a placeholder twice is refused and not doubled."""
    suffix = sha256(f"{originator.key}/{group.name}/{number}".encode()).hexdigest()[:10]
    return re.sub("[^a-z0-9-]", "-", f"tg-{originator.app[:28]}-{group.name[:20]}-{suffix}".lower())


def placeholder_manifest(
    name: str, originator: LivePod, group: TaskGroupSpec, queue: str, scheduler_name: str, config: ShimConfig
) -> Manifest:
    first, spec = originator.object.metadata, originator.object.spec
    identity = {names.APP_ID: originator.app, names.QUEUE: queue}
    labels = {key: value for key, value in (group.labels or {}).items() if key not in identity}
    owner = {"apiVersion": "v1", "kind": "Pod", "name": first.name, "uid": first.uid}
    container = {
        "name": "pause",
        "image": config.placeholder_image,
        "imagePullPolicy": "IfNotPresent",
        "resources": {"requests": group.min_resource, "limits": group.min_resource},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }
    return {
        "metadata": {
            "name": name,
            "labels": labels
            | {key: value for key, value in identity.items() if _LABEL_VALUE.fullmatch(value)},
            "annotations": (group.annotations or {})
            | identity
            | {names.PLACEHOLDER: "true", names.TASK_GROUP_NAME: group.name},
            "ownerReferences": [owner | {"controller": False, "blockOwnerDeletion": True}],
        },
        "spec": {
            "schedulerName": scheduler_name,
            "containers": [container],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
            | config.placeholder_identity,
            "priorityClassName": spec.priority_class_name,
            "imagePullSecrets": [{"name": secret.name} for secret in spec.image_pull_secrets],
            "nodeSelector": group.node_selector,
            "tolerations": group.tolerations,
            "affinity": group.affinity,
            "topologySpreadConstraints": group.topology_spread_constraints,
        },
    }
