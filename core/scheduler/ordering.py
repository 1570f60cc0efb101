"""The sort keys of queues, applications, asks and nodes. Lower goes first, and nothing ties."""

from typing import Any

from hindcast.core.config.properties import QueuePolicy
from hindcast.core.model.books import levels
from hindcast.core.model.resources import Amount, Quantities
from hindcast.core.model.state import App, Node, Pod, Queue
from hindcast.core.rules.limits import maximum_of

Key = tuple[Any, ...]
Weights = list[tuple[str, float, int]]
NO_PRIORITY = -(2**31)  # of a queue with nothing pending
DEFAULT_WEIGHTS = {"memory": 1.0, "vcore": 1.0}


def ask_rank(pod: Pod) -> Key:
    spec = pod.spec
    return -spec.priority, pod.created_ns, -pod.idx if spec.ahead else pod.idx


def newest_first(pod: Pod) -> Key:
    """Arrivals never tie. Creation tags can."""
    return -pod.created_ns, -pod.idx if pod.spec.created_ns is None else 0


def app_key(app: App, leaf: Queue, policy: QueuePolicy, priority: int) -> Key:
    submitted = (app.submitted_ns, app.idx if app.submitted_ns == app.added_ns else 0)
    first = _usage(app, leaf) if policy.fair_apps else submitted
    if policy.sort_by_priority:
        return -priority, first, app.submitted_ns, app.idx
    return first, -priority, app.submitted_ns, app.idx


def _usage(app: App, leaf: Queue) -> Key:
    """Shares of the leaf's guarantee, largest first. Without one the raw quantity stands in."""
    guarantee = leaf.spec.guaranteed or {}
    used = app.partition.units.unpack(app.allocated.recorded)
    return tuple(sorted((amount / (guarantee.get(name) or 1) for name, amount in used.items()), reverse=True))


def reported_priority(highest_below: int, policy: QueuePolicy) -> int:
    if highest_below == NO_PRIORITY:
        return NO_PRIORITY
    offset = policy.priority_offset
    return offset if policy.priority_fence else max(NO_PRIORITY, min(2**31 - 1, highest_below + offset))


def fair_divisors(queue: Queue) -> dict[str, int]:
    """What a queue's usage is a share of: its guarantee, or else the nearest maximum above."""
    partition, divisors = queue.partition, dict[str, int]()
    for path in reversed(levels(queue.path)):
        above = partition.queues[path]
        if path == "root" and (capacity := maximum_of(above)):
            divisors |= partition.units.unpack(capacity.amount)
        divisors |= above.spec.max_resources or {}
    return divisors | (queue.spec.guaranteed or {})


def queue_key(queue: Queue, parent: QueuePolicy, priority: int, divisors: dict[str, int]) -> Key:
    """YuniKorn's "more pending" is a partial order. The sum over types agrees with it wherever it decides."""
    units = queue.partition.units
    share, pending = (
        units.largest_share(queue.allocated.recorded, divisors),
        units.total(queue.pending.recorded),
    )
    if parent.sort_by_priority:
        return -priority, share, -pending, queue.path
    return share, -priority, -pending, queue.path


def node_weights(node: Node) -> Weights:
    """Each weighted type that the node has, with its weight and capacity, in name order."""
    weights, capacity = node.partition.spec.resource_weights or DEFAULT_WEIGHTS, node.capacity or {}
    return [
        (name, weight, capacity[name])
        for name, weight in sorted(weights.items())
        if weight and capacity.get(name)
    ]


def node_score(node: Node, room: Amount, weights: Weights) -> float:
    get, available = node.partition.units.get, room + node.unscored
    usage = total = 0.0
    for name, weight, capacity in weights:
        usage += weight * (1 - get(available, name) / capacity)
        total += weight
    usage = usage / total if total else 0.0
    return 1 - usage if node.partition.spec.node_sort == "binpacking" else usage


def reservation_score(wanted: Quantities, available: Quantities) -> float:
    """How much of the node's free space the ask would leave, summed over types in name order."""
    score = 0.0
    for name, free in available.items():
        if free > 0 and (left := free - wanted.get(name, 0)) > 0:
            score += left / free
    return score
