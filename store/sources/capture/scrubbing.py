"""Kubernetes' objects without the parts that often hold secrets, for files that are kept and passed around.

Only what is known to be harmless stays of a container, a volume or the annotations. `kubectl apply` and
other tools copy a pod's whole specification into an annotation, environment and all.
"""

from collections.abc import Callable, Collection
from typing import Any

_CONTAINER = ("name", "image", "resources", "ports", "restartPolicy")
_CLAIM = ("name", "persistentVolumeClaim")
_FIELD_MANAGER = ("manager", "operation", "subresource", "time")
_OUR_DOMAINS = ("yunikorn.apache.org/", "internal.yunikorn.apache.org/")


def scrubbed(value: Any) -> Any:
    """Any JSON that may hold such objects, as a state dump does."""
    if isinstance(value, list):
        return list(map(scrubbed, value))
    if isinstance(value, dict):
        return {key: _RULES.get(key, scrubbed)(part) for key, part in value.items()}
    return value


def _each(rule: Callable[[dict[str, Any]], dict[str, Any]]) -> Callable[[Any], Any]:
    """Elsewhere the same key may hold a count, or name a label."""
    return lambda parts: (
        [rule(part) for part in parts if isinstance(part, dict)]
        if isinstance(parts, list)
        else scrubbed(parts)
    )


def _only(keys: Collection[str]) -> Callable[[Any], Any]:
    return _each(lambda part: {key: value for key, value in part.items() if key in keys})


def _our_annotations(annotations: Any) -> Any:
    if not isinstance(annotations, dict):
        return annotations
    return {key: value for key, value in annotations.items() if key.startswith(_OUR_DOMAINS)}


_RULES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("containers", "initContainers", "ephemeralContainers"), _only(_CONTAINER)),
    "volumes": _each(lambda volume: {key: part if key in _CLAIM else {} for key, part in volume.items()}),
    "managedFields": _only(_FIELD_MANAGER),
    "annotations": _our_annotations,
}
