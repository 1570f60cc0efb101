"""Kubernetes' label selectors."""

import re
from collections.abc import Mapping

from hindcast.core.model.constraints import Requirement, Selector

_INTEGER = re.compile(r"[+-]?0*[0-9]{1,19}")


def matches(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    """An empty selector matches everything, and an absent one nothing."""
    return selector is not None and all(satisfies(each, labels.get(each.key)) for each in selector)


def satisfies(requirement: Requirement, value: str | None) -> bool:
    """`value` is that of the label, or None if the label is missing."""
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    if value is None or len(requirement.values) != 1:
        return False
    number, bound = _int64(value), _int64(requirement.values[0])
    if number is None or bound is None:
        return False
    return number > bound if requirement.operator == "Gt" else number < bound


def _int64(text: str) -> int | None:
    if len(text) > 63 or not _INTEGER.fullmatch(text):  # no label is longer
        return None
    return number if -(2**63) <= (number := int(text)) < 2**63 else None
