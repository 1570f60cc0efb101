"""Which asks more nodes would help. YuniKorn marks their pods `Unschedulable`, and autoscalers act on that."""

from collections import defaultdict

from hindcast.core.model.books import Book
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Partition, Pod
from hindcast.core.rules import limits
from hindcast.core.rules.blockers import application_blocker


def unschedulable(partition: Partition) -> list[Pod]:
    """The pending asks that fit what their limits have left after the asks before them. Call it at rest.

    The cluster's size is no limit here. An ask that requires a node, or can replace a placeholder, needs
    no new node. Asks are taken by priority and then by age, where YuniKorn goes queue by queue, which
    matters only under a limit that several queues share.
    """
    promised, found = defaultdict[Book, Amount](int), []

    def usage(book: Book) -> Amount:
        return book.recorded + promised[book]

    for pod in sorted(filter(_has_been_tried, partition.pods.values()), key=_turn):
        caps = limits.caps_on(pod.app)
        maxima = caps.owners + caps.queues
        if not any(limits.is_reached(cap, partition, pod.size, usage) for cap in maxima):
            for cap in maxima:
                promised[cap.book] += pod.size
            if pod.spec.required_node is None:
                found.append(pod)
    return found


def _has_been_tried(pod: Pod) -> bool:
    if pod.phase != "pending" or limits.waits_for_placeholder(pod):
        return False
    # An application backs off only after its asks have found no node.
    return application_blocker(pod.app, by_reservation=True) is None and limits.is_reachable(pod.app)


def _turn(pod: Pod) -> tuple[int, ...]:
    return -pod.spec.priority, pod.app.submitted_ns, pod.app.idx, pod.created_ns, pod.idx
