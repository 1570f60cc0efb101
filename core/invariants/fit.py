"""Whether an ask fits a node, judged without any of the scheduler's code.

The scheduler compares whole packed vectors at once, and reads the recorded books. Here each resource
type is compared by itself, against the figure that the node or the configuration gave, and usage
comes from the recount. A mistake in either way of working therefore shows as a disagreement.
"""

from collections.abc import Hashable

from hindcast.core.model.resources import LANE_BITS, Amount, Quantities
from hindcast.core.model.state import Node, Pod

_LANE = (1 << LANE_BITS) - 1


def exceeded_type(pod: Pod, used: Amount, maximum: Quantities, if_absent: int | None) -> str | None:
    """The first resource type in which `used` and the ask together are above the maximum.

    Only types that the ask wants are judged. One that the maximum does not name is limited to
    `if_absent`, and None is no limit. `used` is a recount, so no type in it is negative.
    """
    shifts = pod.app.partition.units.shifts
    for name, wanted in pod.spec.resources.items():
        most = maximum.get(name, if_absent)
        if most is not None and (used >> shifts[name] & _LANE) + wanted > most and wanted > 0:
            return name
    return None


def is_large_enough(pod: Pod, node: Node) -> bool:
    """Whether it would have room if the node were empty."""
    return exceeded_type(pod, 0, node.capacity or {}, 0) is None


def has_room(pod: Pod, node: Node) -> bool:
    used = node.allocated.recounted + node.occupied.recounted
    return exceeded_type(pod, used, node.capacity or {}, 0) is None


def unmet_constraint(pod: Pod, node: Node) -> str | None:
    """Why the resource manager would refuse the node for this ask, whatever room it has."""
    if selector := pod.spec.node_selector:
        for name, wanted in selector.items():
            allowed = [wanted] if isinstance(wanted, str) else list(wanted)
            if name not in node.attributes or node.attributes[name] not in allowed:
                return f"its selector wants {name} to be {' or '.join(allowed)}"
    return None


def fits(pod: Pod, node: Node) -> bool:
    return has_room(pod, node) and unmet_constraint(pod, node) is None


def demands_of(pod: Pod) -> Hashable:
    """Equal for two asks only if `fits` gives them the same answer on every node."""
    selector = pod.spec.node_selector
    return pod.size, frozenset(selector.items()) if selector else None
