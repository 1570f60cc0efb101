"""For each kind of blocker, which asks share it and what must change before they are tried again."""

from hindcast.core.model.state import Pod
from hindcast.core.rules.blockers import Blocker
from hindcast.core.rules.limits import Cap, cluster_cap, is_cluster_size, is_reached, recorded
from hindcast.core.rules.neighbours import Neighbours
from hindcast.core.rules.nodes import shape_of
from hindcast.core.scheduler import reservations
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.nodes import SortedNodes
from hindcast.core.scheduler.index.wait_lists import Signal, WaitCondition

# `Backlog.wake` ends this wait, when the application changes or one of the ask's alarms rings.
_UNTIL_WOKEN = WaitCondition("woken")


def condition_for(context: DecisionContext, nodes: SortedNodes, pod: Pod, blocker: Blocker) -> WaitCondition:
    condition = _until_it_lifts(context, nodes, pod, blocker)
    if blocker.retry:
        return WaitCondition(("cycle", pod.app.queue, condition.name), (Signal.CYCLE,))
    return condition


def _until_it_lifts(
    context: DecisionContext, nodes: SortedNodes, pod: Pod, blocker: Blocker
) -> WaitCondition:
    if blocker.cap is not None:
        return _limit(blocker.cap, pod)
    match blocker.kind:
        case "no-room" | "reservations-off" | "too-young-to-reserve":
            return _no_fit(nodes, pod)
        case "no-node-for-member":
            return WaitCondition(
                ("member", pod.app), (Signal.NODE_GAINED, Signal.RELABELLED, Signal.NEIGHBOURS)
            )
        case "nothing-to-reserve":
            find_offer = nodes.offer_search(pod.size).find
            return WaitCondition(("size", pod.size), (Signal.NODE_GAINED,), lambda: not find_offer())
        case "best-node-refuses":
            return _best_node_refuses(context, nodes, pod.look_alike())
        case "required-node-unusable":
            return WaitCondition(("required", pod.spec.required_node, pod.size), (Signal.CAPACITY,))
        case "reserved-node-full":
            node = pod.app.partition.nodes[pod.reserved_node or ""]
            return _among(nodes.neighbours_of(pod), WaitCondition(pod, (node,)))
        case "asks-exhausted":
            return WaitCondition(pod.app)
    return _UNTIL_WOKEN


def _limit(cap: Cap, pod: Pod) -> WaitCondition:
    partition, size = pod.app.partition, pod.size if cap.lanes else 0
    if is_cluster_size(cap):
        return WaitCondition(
            (cap.book, size),
            (cap.book, Signal.CAPACITY),
            lambda: cluster_cap(partition, size, recorded) is not None,
        )
    books = (cap.book, cap.slots) if cap.slots else (cap.book,)
    return WaitCondition((cap, size), books, lambda: is_reached(cap, partition, size, recorded))


def _no_fit(nodes: SortedNodes, pod: Pod) -> WaitCondition:
    """Other pods are watched only if they are all that keeps the ask off some node."""
    find, name = nodes.fit_search(pod, None).find, ("fit", shape_of(pod))
    neighbours = nodes.neighbours_of(pod)
    if neighbours is None or not find():
        return WaitCondition(name, (Signal.NODE_GAINED,), lambda: not find())
    find_among = nodes.fit_search(pod, neighbours).find
    return _among(neighbours, WaitCondition(name, (Signal.NODE_GAINED,), lambda: not find_among()))


def _best_node_refuses(context: DecisionContext, nodes: SortedNodes, pod: Pod) -> WaitCondition:
    neighbours = nodes.neighbours_of(pod)
    fit = nodes.fit_search(pod, neighbours)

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
