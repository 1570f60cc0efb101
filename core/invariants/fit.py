"""Whether an ask fits a node, judged without any of the scheduler's code.

The scheduler compares whole packed vectors at once, and reads the recorded books. Here each resource
type is compared by itself, against the figure that the node or the configuration gave, and usage
comes from the recount. A mistake in either way of working therefore shows as a disagreement.
"""

from collections.abc import Hashable, Iterator

from msgspec.structs import asdict, replace

from hindcast.core.model.constraints import NODE_NAME, Labels, NodeAffinity, Selector
from hindcast.core.model.resources import LANE_BITS, MAX_QUANTITY, Amount, Quantities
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
    """Why the node itself rules the ask out, whatever room it has and whichever pods are near."""
    rules = pod.spec.constraints
    if not (rules or pod.spec.node_selector or node.taints):
        return None
    if rules and node.id in rules.avoided_nodes:
        return "binding it there has failed"
    if rules and _excludes(rules.volume_affinity, node):
        return "its volumes cannot be reached there"
    return unmet_affinity(pod, node) or unmet_taint(pod, node)


def unmet_affinity(pod: Pod, node: Node) -> str | None:
    for name, wanted in (pod.spec.node_selector or {}).items():
        allowed = [wanted] if isinstance(wanted, str) else list(wanted)
        if name not in node.attributes or node.attributes[name] not in allowed:
            return f"its selector wants {name} to be {' or '.join(allowed)}"
    if pod.spec.constraints and _excludes(pod.spec.constraints.node_affinity, node):
        return "its node affinity excludes that node"
    return None


def unmet_taint(pod: Pod, node: Node) -> str | None:
    left = node.taints
    for toleration in pod.spec.constraints.tolerations if left and pod.spec.constraints else ():
        given = {part: value for part, value in asdict(toleration).items() if value is not None}
        left = tuple(taint for taint in left if not given.items() <= asdict(taint).items())
    return f"it does not tolerate the taint {left[0].key}" if left else None


def _excludes(affinity: NodeAffinity | None, node: Node) -> bool:
    if affinity is None:
        return False
    labels = {**node.attributes, NODE_NAME: node.id}
    return not any(selected(term, labels) for term in affinity)


def selected(selector: Selector | None, labels: Labels) -> bool:
    for test in selector or ():
        if test.key not in labels:
            passes = test.operator in ("NotIn", "DoesNotExist")
        elif test.operator in ("In", "NotIn"):
            passes = (labels[test.key] in test.values) == (test.operator == "In")
        elif test.operator in ("Gt", "Lt"):
            pair = (labels[test.key], *test.values)
            passes = _ascending(pair if test.operator == "Lt" else pair[::-1])
        else:
            passes = test.operator == "Exists"
        if not passes:
            return False
    return selector is not None


def _ascending(pair: tuple[str, ...]) -> bool:
    """False unless they are two 64-bit integers."""
    unsigned = (text[1:] if text.startswith(("+", "-")) else text for text in pair if len(text) < 64)
    if len(pair) != 2 or sum(digits.isascii() and digits.isdigit() for digits in unsigned) != 2:
        return False
    return -MAX_QUANTITY - 1 <= int(pair[0]) < int(pair[1]) <= MAX_QUANTITY


def fits(pod: Pod, node: Node) -> bool:
    """As far as the node alone decides. Other pods may still bar the ask from it."""
    return has_room(pod, node) and unmet_constraint(pod, node) is None


def rounded_down(pod: Pod) -> Iterator[Pod]:
    """Asks like it, whose quantities keep none of their leading digits in base 8, then one, then two."""
    for digits in range(3):
        wanted = {
            name: amount - amount % 8 ** max(0, len(f"{amount:o}") - digits)
            for name, amount in pod.spec.resources.items()
        }
        size = pod.app.partition.units.pack(wanted)
        yield Pod(pod.app, replace(pod.spec, resources=wanted), size, pod.idx, pod.created_ns)


def demands_of(pod: Pod) -> Hashable:
    """Equal for two asks only if `fits` gives them the same answer on every node."""
    selector = pod.spec.node_selector
    return pod.size, frozenset(selector.items()) if selector else None, pod.spec.constraints
