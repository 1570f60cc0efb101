"""For each kind of blocker, which asks share it and what must change before they are tried again.

Each change tests every list that watches it, so there must not be a list for each ask, even if no two asks
have one size. Whatever blocks a size blocks all larger ones. So once the lists are many, an ask waits with
the roundest size below its own that is blocked too. If that list wakes too soon for it, it moves to a closer one.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Partition, Pod
from hindcast.core.rules.blockers import Blocker
from hindcast.core.rules.limits import (
    Cap,
    cluster_cap,
    headroom_blocker,
    is_cluster_size,
    is_reached,
    recorded,
)
from hindcast.core.rules.neighbours import Neighbours
from hindcast.core.rules.nodes import has_room, shape_of
from hindcast.core.scheduler import reservations
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.nodes import SortedNodes
from hindcast.core.scheduler.index.wait_lists import Signal, WaitCondition

# `Backlog.wake` ends this wait, when the application changes or one of the ask's alarms rings.
_UNTIL_WOKEN = WaitCondition("woken")
_KEPT_BITS = (0, 1, 3, 5)


def condition_for(
    context: DecisionContext, nodes: SortedNodes, pod: Pod, blocker: Blocker, rounded: bool
) -> WaitCondition:
    if blocker.retry and blocker.kind == "reserved-node-full" and not pod.spec.required_node:
        return _expired_reservation(pod)
    sizes = _rounded_down(pod) if rounded else ()
    condition = _until_it_lifts(context, nodes, pod, blocker, sizes)
    if blocker.retry:
        return WaitCondition(("cycle", pod.app.queue, condition.name), (Signal.CYCLE,))
    return condition


def _rounded_down(pod: Pod) -> Iterator[Amount]:
    """Sizes no larger than its own, the roundest first."""
    for bits in _KEPT_BITS:
        amounts = (
            (name, amount, max(0, amount.bit_length() - bits)) for name, amount in pod.spec.resources.items()
        )
        yield pod.app.partition.units.pack({name: amount >> lost << lost for name, amount, lost in amounts})


def _roundest(
    condition_at: Callable[[Amount], WaitCondition], sizes: Iterable[Amount], own: Amount
) -> WaitCondition:
    return next((each for each in map(condition_at, sizes) if each.holds()), None) or condition_at(own)


def _until_it_lifts(
    context: DecisionContext, nodes: SortedNodes, pod: Pod, blocker: Blocker, sizes: Iterable[Amount]
) -> WaitCondition:
    partition = pod.app.partition
    if (cap := blocker.cap) is not None:
        if not cap.lanes:
            return _limit(cap, partition, 0)
        return _roundest(partial(_limit, cap, partition), sizes, pod.size)
    match blocker.kind:
        case "no-room" | "reservations-off" | "too-young-to-reserve":
            return _no_fit(nodes, pod, sizes)
        case "no-node-for-member":
            return WaitCondition(
                ("member", pod.app), (Signal.NODE_GAINED, Signal.RELABELLED, Signal.NEIGHBOURS)
            )
        case "nothing-to-reserve":
            return _roundest(partial(_nothing_to_reserve, nodes), sizes, pod.size)
        case "best-node-refuses":
            return _best_node_refuses(context, nodes, pod.look_alike())
        case "required-node-unusable":
            return WaitCondition(("required", pod.spec.required_node, pod.size), (Signal.CAPACITY,))
        case "reserved-node-full":
            node = partition.nodes[pod.reserved_node or ""]
            return _among(nodes.neighbours_of(pod), WaitCondition(pod, (node,)))
        case "asks-exhausted":
            return WaitCondition(pod.app)
    return _UNTIL_WOKEN


def _expired_reservation(pod: Pod) -> WaitCondition:
    """It ends when a book rises, and only falls can be watched."""
    node = pod.app.partition.nodes[pod.reserved_node or ""]
    return WaitCondition(
        ("expired", pod),
        (Signal.CYCLE,),
        lambda: not has_room(pod, node) and not headroom_blocker(pod, recorded),
    )


def _limit(cap: Cap, partition: Partition, size: Amount) -> WaitCondition:
    if is_cluster_size(cap):
        return WaitCondition(
            (cap.book, size),
            (cap.book, Signal.CAPACITY),
            lambda: cluster_cap(partition, size, recorded) is not None,
        )
    books = (cap.book, cap.slots) if cap.slots else (cap.book,)
    return WaitCondition((cap, size), books, lambda: is_reached(cap, partition, size, recorded))


def _nothing_to_reserve(nodes: SortedNodes, size: Amount) -> WaitCondition:
    find = nodes.offer_search(size).find
    return WaitCondition(("size", size), (Signal.NODE_GAINED,), lambda: not find())


def _no_fit(nodes: SortedNodes, pod: Pod, sizes: Iterable[Amount]) -> WaitCondition:
    """Other pods are watched only if they are all that keeps the ask off some node."""

    def condition_at(size: Amount, neighbours: Neighbours | None = None) -> WaitCondition:
        find = nodes.fit_search(pod, size, neighbours).find
        return WaitCondition(("fit", size, shape_of(pod)[1]), (Signal.NODE_GAINED,), lambda: not find())

    condition, neighbours = _roundest(condition_at, sizes, pod.size), nodes.neighbours_of(pod)
    if neighbours is None or condition.holds():
        return condition
    return _among(neighbours, condition_at(pod.size, neighbours))


def _best_node_refuses(context: DecisionContext, nodes: SortedNodes, pod: Pod) -> WaitCondition:
    neighbours = nodes.neighbours_of(pod)
    fit = nodes.fit_search(pod, pod.size, neighbours)

    def holds() -> bool:
        return not fit.find() and not (
            (node := reservations.candidate(context, nodes, pod)) and fit.accepts(node)
        )

    return _among(neighbours, WaitCondition(("refused", shape_of(pod)), (Signal.NODE_CHANGED,), holds))


def _among(neighbours: Neighbours | None, condition: WaitCondition) -> WaitCondition:
    """The same condition, for an ask that other pods matter to."""
    if neighbours is None:
        return condition
    return WaitCondition(
        (condition.name, neighbours.name),
        (*condition.watch, *neighbours.tallies, Signal.RELABELLED),
        lambda: neighbours.is_current and condition.holds(),
    )
