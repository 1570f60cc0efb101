"""Making reservations, and the pass that tries to honour them."""

from functools import partial

from hindcast.core.model.events.decisions import Reserved, Unreserved
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import (
    app_count_blocker,
    headroom_blocker,
    is_winding_down,
    recorded,
    reservation_expiry_ns,
    reserving_age_ns,
    room,
    selects,
)
from hindcast.core.scheduler import holding, obstacles
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.agenda import Item
from hindcast.core.scheduler.index.backlog import OWN_NODE
from hindcast.core.scheduler.index.gates import UNTIL_ROUSED, Obstacle
from hindcast.core.scheduler.index.partition_index import PartitionIndex
from hindcast.core.scheduler.outcomes import Done, Outcome, Proposal
from hindcast.core.scheduler.preemption import required_node


def has_room(pod: Pod, node: Node) -> bool:
    return node.partition.units.has_room(pod.size, room(node, recorded))


def is_large_enough(pod: Pod, node: Node) -> bool:
    return node.partition.units.has_room(pod.size, node.size)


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


def choose_node(context: DecisionContext, index: PartitionIndex, pod: Pod) -> Node | Obstacle:
    """The node for an ask that fits nowhere to reserve, or else what it must wait for."""
    settings = context.state.settings
    if pod.reserved_node is not None or not settings.reservations:
        return obstacles.no_node_fits(index, pod)
    if context.now_ns < reserving_age_ns(context.state, pod):
        return obstacles.no_node_fits(index, pod)
    winner = index.pool.offer_search(pod.size).find
    if not pod.spec.node_selector and not winner():
        return obstacles.no_node_is_large_enough(index, pod)
    if settings.reservation_policy == "latest":
        winner = partial(_last_large_enough, context, index, pod.look_alike())
    # Only the winner is put to the predicate.
    return node if (node := winner()) and selects(pod, node) else obstacles.winner_refused(index, pod, winner)


def _last_large_enough(context: DecisionContext, index: PartitionIndex, pod: Pod) -> Node | None:
    order = index.pool.order
    node = next((place[3] for place in reversed(order) if is_large_enough(pod, place[3])), None)
    for fault in context.faults:
        node = fault.last_reservable(((place[3], is_large_enough(pod, place[3])) for place in order), node)
    return node


def try_required_node(context: DecisionContext, pod: Pod, node: Node | None) -> Outcome:
    if node is None or not is_large_enough(pod, node):
        return obstacles.required_node_unusable(pod)
    if ordinary := [other for other in node.reservations.values() if not other.spec.required_node]:
        for other in ordinary:
            unreserve(context, other, f"{pod.key} requires the node")
        context.end_step()
    if not node.reservations and has_room(pod, node) and selects(pod, node):
        return Proposal(pod, node)
    reserve(context, pod, node)
    return Done.PASS_ENDED


def try_reserved(context: DecisionContext, index: PartitionIndex, item: Item) -> Outcome:
    pod, own_node = item.pod, item.rank[0] == OWN_NODE
    if is_winding_down(pod.app):
        return UNTIL_ROUSED
    if cap := app_count_blocker(pod.app, recorded):
        return obstacles.limit(cap, pod)
    expired = own_node and context.now_ns >= reservation_expiry_ns(context.state, pod)
    if cap := headroom_blocker(pod, recorded):
        if not expired:
            return obstacles.limit(cap, pod)
        unreserve(context, pod, f"it timed out while {cap} forbade the ask")
        return Done.GO_ON
    if not own_node:
        other = index.pool.first_fit(pod)
        return Proposal(pod, other) if other else obstacles.no_node_fits(index, pod)
    node = index.partition.nodes[pod.reserved_node or ""]
    if has_room(pod, node):  # draining is ignored here, as in YuniKorn
        if selects(pod, node):
            return Proposal(pod, node)
    elif (
        pod.spec.required_node and not pod.triggered_preemption and required_node.preempt(context, pod, node)
    ):
        return Done.GO_ON
    # An expired reservation lasts only as long as headroom does, which any step may end.
    return obstacles.until_next_cycle(item) if expired else obstacles.reserved_node_is_full(pod, node)
