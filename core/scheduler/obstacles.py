"""Names the reasons for which an ask waits, and what each of them watches."""

from collections.abc import Callable

from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import Cap, cluster_cap, is_cluster_size, is_reached, recorded, shape_of
from hindcast.core.scheduler.index.gates import Obstacle, Signal
from hindcast.core.scheduler.index.partition_index import PartitionIndex


def limit(cap: Cap, pod: Pod) -> Obstacle:
    partition, size = pod.app.partition, pod.size if cap.lanes else 0
    if is_cluster_size(cap):
        watch = (cap.book, Signal.CAPACITY)
        return Obstacle((cap.book, size), watch, lambda: cluster_cap(partition, size, recorded) is not None)
    books = (cap.book, cap.slots) if cap.slots else (cap.book,)
    return Obstacle((cap, size), books, lambda: is_reached(cap, partition, size, recorded))


def no_node_fits(index: PartitionIndex, pod: Pod) -> Obstacle:
    find = index.pool.fit_search(pod).find
    return Obstacle(("fit", shape_of(pod)), (Signal.NODE_GAINED,), lambda: not find())


def no_node_is_large_enough(index: PartitionIndex, pod: Pod) -> Obstacle:
    find = index.pool.offer_search(pod.size).find
    return Obstacle(("size", pod.size), (Signal.NODE_GAINED,), lambda: not find())


def winner_refused(index: PartitionIndex, pod: Pod, winner: Callable[[], Node | None]) -> Obstacle:
    fit = index.pool.fit_search(pod)

    def holds() -> bool:
        return not fit.find() and not ((node := winner()) and fit.accepts(node))

    return Obstacle(("refused", shape_of(pod)), (Signal.NODE_CHANGED,), holds)


def until_next_cycle(waiter: object) -> Obstacle:
    return Obstacle(("cycle", waiter), (Signal.CYCLE,))


def required_node_unusable(pod: Pod) -> Obstacle:
    return Obstacle(("required", pod.spec.required_node, pod.size), (Signal.CAPACITY,))


def reserved_node_is_full(pod: Pod, node: Node) -> Obstacle:
    return Obstacle(pod, (node,))
