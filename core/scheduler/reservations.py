"""Making reservations, and the pass that tries to honour them."""

from collections.abc import Iterable

from hindcast.core.faults.fault import Safeguard
from hindcast.core.model.events.decisions import Reserved, Unreserved
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.blockers import Blocker, first_blocker
from hindcast.core.rules.limits import reservation_expiry_ns, reserving_age_ns
from hindcast.core.rules.nodes import has_room, is_large_enough
from hindcast.core.scheduler import holding
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.node_search import NodeSearch
from hindcast.core.scheduler.outcomes import Done, Outcome, Proposal
from hindcast.core.scheduler.preemption import queues, required_node


def reserve(context: DecisionContext, pod: Pod, node: Node) -> None:
    if pod.reserved_node != node.id:
        unreserve(context, pod, "it preempted on another node")
        context.decide(Reserved(pod.key, pod.app.id, node.id, partition=node.partition.name))
    holding.take_slot(context, pod.app)


def unreserve(context: DecisionContext, pod: Pod, reason: str) -> None:
    if pod.reserved_node is not None:
        context.decide(
            Unreserved(pod.key, pod.app.id, pod.reserved_node, reason, partition=pod.app.partition.name)
        )


def choose_node(context: DecisionContext, nodes: NodeSearch, pod: Pod) -> Node | Blocker:
    """The node for an ask that fits nowhere to reserve, or else why it reserves none. It decides nothing."""
    if pod.reserved_node is not None:
        return Blocker("no-room")
    if not context.state.settings.reservations:
        return Blocker("reservations-off")
    if context.now_ns < reserving_age_ns(context.state, pod):
        return Blocker("too-young-to-reserve")
    if nodes.best_to_reserve(pod) is None:
        return Blocker("nothing-to-reserve")
    node = candidate(context, nodes, pod)
    return node if node and nodes.accepts(pod, node) else Blocker("best-node-refuses")


def candidate(context: DecisionContext, nodes: NodeSearch, pod: Pod) -> Node | None:
    """The one node that is put to the predicates. If they refuse it, YuniKorn tries no other."""
    if context.state.settings.reservation_policy != "latest":
        return nodes.best_to_reserve(pod)
    order = nodes.in_order()
    node = next((node for node in reversed(order) if is_large_enough(pod, node)), None)
    for fault in context.faults:
        node = fault.last_reservable(((other, is_large_enough(pod, other)) for other in order), node)
    return node


def try_required_node(context: DecisionContext, nodes: NodeSearch, pod: Pod) -> Outcome:
    """The ordinary pass, for an ask that can run on one node only. It outranks other reservations."""
    if pod.reserved_node is not None:
        return Blocker("reserved-node-full")
    node = pod.app.partition.nodes.get(pod.spec.required_node or "")
    if node is None or not is_large_enough(pod, node):
        return Blocker("required-node-unusable")
    if ordinary := [other for other in node.reservations.values() if not other.spec.required_node]:
        for other in ordinary:
            unreserve(context, other, f"{pod.key} requires the node")
        context.end_step()
    if not node.reservations and has_room(pod, node) and nodes.accepts(pod, node):
        return Proposal(pod, node)
    if node.reservations and not context.applies(Safeguard.SHARE_REQUIRED_NODE, pod):
        return Blocker("required-node-unusable", retry=True)
    reserve(context, pod, node)
    return Done.CYCLE_ENDED


def try_reserved_node(context: DecisionContext, nodes: NodeSearch, pod: Pod) -> Outcome:
    """The first round of the reserved pass."""
    expired = context.now_ns >= reservation_expiry_ns(context.state, pod)
    if blocker := first_blocker(pod, by_reservation=True):
        if not expired or blocker.kind != "headroom":
            return blocker
        unreserve(context, pod, f"it timed out while {blocker.cap} forbade the ask")
        return Done.GO_ON
    node = pod.app.partition.nodes[pod.reserved_node or ""]
    if has_room(pod, node):  # draining is ignored here, as in YuniKorn
        if nodes.accepts(pod, node):
            return Proposal(pod, node)
    elif (
        pod.spec.required_node and not pod.triggered_preemption and required_node.preempt(context, pod, node)
    ):
        return Done.GO_ON
    # An expired reservation lasts only as long as headroom does, which any step may end.
    return Blocker("reserved-node-full", retry=expired)


def try_other_nodes(nodes: NodeSearch, pod: Pod) -> Outcome:
    """The second round: an ask that has reserved one node may still go to any other."""
    if blocker := first_blocker(pod, by_reservation=True):
        return blocker
    node = nodes.first_fit(pod)
    return Proposal(pod, node) if node else Blocker("no-room")


def reserve_by_preempting(
    context: DecisionContext, nodes: NodeSearch, stale: Iterable[Pod], ask: Pod, nodes_tried: bool
) -> bool:
    """`stale` are the asks that are old enough to lose their reservations to this one."""
    node = queues.preempt(context, nodes, ask, nodes_tried, lambda: _cancel_stale(context, stale, ask))
    if node is not None:
        reserve(context, ask, node)
    return node is not None


def _cancel_stale(context: DecisionContext, stale: Iterable[Pod], ask: Pod) -> None:
    """Very old asks of lower priority must not keep every node from being preempted on."""
    outranked = (holder for holder in stale if holder.spec.priority < ask.spec.priority)
    for holder in sorted(outranked, key=lambda holder: holder.reserved_idx):
        keeps_it = holder.spec.required_node or holder.triggered_preemption
        if not keeps_it and context.applies(Safeguard.CANCEL_STALE_RESERVATION, holder):
            unreserve(context, holder, f"it is stale, and {ask.key} is preempting")
    context.end_step()  # so that the index counts the freed nodes as open
