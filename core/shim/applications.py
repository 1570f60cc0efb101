"""The application that a pod begins. Its first pod settles everything, and its namespace adds quotas."""

import msgspec

from hindcast.core.config.quantities import MAX_RESOURCE_TYPES
from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.objects import Amounts, ApiObject
from hindcast.core.kubernetes.sizes import to_quantities
from hindcast.core.model.events.requests import AddApp
from hindcast.core.model.resources import Units
from hindcast.core.model.tags import FORCE_CREATE
from hindcast.core.shim.cache import LivePod
from hindcast.core.shim.nodes import within_type_limit

_MOST_TYPES = MAX_RESOURCE_TYPES // 2  # whatever a namespace's quota invents, the rest are left for nodes
_decode_amounts = msgspec.json.Decoder(Amounts).decode


def application_of(pod: LivePod, namespace: ApiObject | None, units: Units) -> AddApp:
    seen = pod.seen
    notes = namespace.metadata.annotations if namespace else {}
    older_quota = {"cpu": notes.get(names.NAMESPACE_MAX_CPU), "memory": notes.get(names.NAMESPACE_MAX_MEMORY)}
    quota = notes.get(names.NAMESPACE_QUOTA) or msgspec.json.encode(
        {k: v for k, v in older_quota.items() if v}
    )
    tags = {
        "namespace": seen.namespace,
        "namespace.resourcequota": _resource_tag(quota, units),
        "namespace.resourceguaranteed": _resource_tag(notes.get(names.NAMESPACE_GUARANTEED, "{}"), units),
        "namespace.resourcemaxapps": notes.get(names.NAMESPACE_MAX_APPS),
        "namespace.parentqueue": notes.get(names.PARENT_QUEUE),
        FORCE_CREATE: seen.node and "true",  # a pod that runs must be accounted for, whatever its queue
    }
    present = {name: value for name, value in tags.items() if value}
    return AddApp(pod.app, seen.queue or "", seen.user or "", seen.groups or (), present)


def _resource_tag(annotation: str | bytes, units: Units) -> str | None:
    """As in YuniKorn, an annotation that is malformed sets no quota."""
    try:
        amounts = within_type_limit(units, to_quantities(_decode_amounts(annotation)), _MOST_TYPES)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    resources = {name: {"value": amount} for name, amount in amounts.items()}
    return msgspec.json.encode({"resources": resources}).decode() if resources else None
