"""For each kind of blocker, which asks share it and what must change before they are tried again."""

from hindcast.core.model.state import Pod
from hindcast.core.rules.blockers import Blocker
from hindcast.core.rules.limits import Cap, cluster_cap, is_cluster_size, is_reached, recorded, shape_of
from hindcast.core.scheduler import reservations
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.nodes import SortedNodes
from hindcast.core.scheduler.index.wait_lists import Signal, WaitCondition

# `Backlog.wake` ends this wait, when the application changes or one of the ask's alarms rings.
_UNTIL_WOKEN = WaitCondition("woken")


def condition_for(context: DecisionContext, nodes: SortedNodes, pod: Pod, blocker: Blocker) -> WaitCondition:
    condition = _until_it_lifts(context, nodes, blocker.ask or pod, blocker)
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
            find_fit = nodes.fit_search(pod).find
            return WaitCondition(("fit", shape_of(pod)), (Signal.NODE_GAINED,), lambda: not find_fit())
        case "nothing-to-reserve":
            find_offer = nodes.offer_search(pod.size).find
            return WaitCondition(("size", pod.size), (Signal.NODE_GAINED,), lambda: not find_offer())
        case "best-node-refuses":
            return _best_node_refuses(context, nodes, pod.look_alike())
        case "required-node-unusable":
            return WaitCondition(("required", pod.spec.required_node, pod.size), (Signal.CAPACITY,))
        case "reserved-node-full":
            return WaitCondition(pod, (pod.app.partition.nodes[pod.reserved_node or ""],))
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


def _best_node_refuses(context: DecisionContext, nodes: SortedNodes, pod: Pod) -> WaitCondition:
    fit = nodes.fit_search(pod)

    def holds() -> bool:
        return not fit.find() and not (
            (node := reservations.candidate(context, nodes, pod)) and fit.accepts(node)
        )

    return WaitCondition(("refused", shape_of(pod)), (Signal.NODE_CHANGED,), holds)
