"""The one reason for which a pod waits. It is cheap enough to ask for every pod of a backlog.

The first of these that holds is the reason: what keeps the pod from the scheduler or from its bind
(`holds.py`); a limit; being too large for every node; constraints; and only then a lack of room.
`waiting` lists it, and `explain` leads with it before it goes into the figures.
"""

from collections import Counter

from hindcast.core.explain import holds, remarks
from hindcast.core.explain.answers import WaitingReason, Why
from hindcast.core.explain.blocked import blocker_of, headroom_cap, waits_for
from hindcast.core.explain.constraints import REFUSED_FOR, rule_behind
from hindcast.core.explain.context import ExplainContext, sizes_are_known
from hindcast.core.explain.phrases import joined, out_of, part, shortfall, spelled
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules import limits
from hindcast.core.rules.limits import Cap, room
from hindcast.core.rules.neighbours import refusal_of
from hindcast.core.rules.nodes import Refusal, has_room, is_large_enough, shape_of
from hindcast.core.text.wording import plural, quantities

LIMITS: frozenset[WaitingReason] = frozenset({"queue_max", "max_applications", "user_limit", "group_limit"})


def reason_for(context: ExplainContext, pod: Pod | ClusterPod) -> Why:
    """For an ask, an allocation that is not bound, or a pod that only Kubernetes knows of."""
    if isinstance(pod, ClusterPod):
        ask = context.ask_for(pod.key)
        return reason_for(context, ask) if ask else holds.before_the_core(context, pod)
    if pod.phase == "allocated":
        return holds.before_the_bind(context, pod)
    if held := holds.despite_its_ask(context, pod):
        return held
    blocker = blocker_of(pod, context.state)
    match blocker and blocker.kind:
        case "replacing" | "winding-down" | "placeholder":
            return Why("gang", f"It waits for {waits_for(pod, context.state)}.")
        case "not-a-leaf":
            return Why("not_a_leaf", f"A reload has left {pod.app.queue} where no pass visits it.")
    cap = limit_on(context, pod)
    if cap and not limits.is_cluster_size(cap):
        return _limit(context, pod, cap)
    if reported := remarks.reported_limit(context, pod):
        return reported
    why = _on_nodes(context, pod)
    if why.reason not in ("its_turn", "unknown", "no_room", "reserved"):
        return why
    if cap and why.reason != "reserved" and not why.leaks:
        full = _limit(context, pod, cap)
        # Where the nodes lack room too, a leak in the cluster's total is not all that holds it.
        return full._replace(leaks=()) if why.reason == "no_room" else full
    if why.reason != "its_turn" and why.reason != "unknown":
        return why
    if blocker:
        return Why("back_off", f"It waits for {waits_for(pod, context.state)}.")
    return remarks.reported_refusal(context, pod) or why


def limit_on(context: ExplainContext, pod: Pod) -> Cap | None:
    """The first that it has reached, which may be the size of the cluster."""
    blocker = blocker_of(pod, context.state)
    return blocker and (blocker.cap or headroom_cap(pod))


def reason_of(cap: Cap) -> WaitingReason:
    if cap.book.scope == "queue":
        return "max_applications" if cap.slots else "no_room" if limits.is_cluster_size(cap) else "queue_max"
    return "user_limit" if cap.book.scope == "user" else "group_limit"


def _limit(context: ExplainContext, pod: Pod, cap: Cap) -> Why:
    partition, units = pod.app.partition, pod.app.partition.units
    if cap.lanes:
        limited = [name for name in pod.spec.resources if units.mask([name]) & cap.lanes]
        short = shortfall(pod, cap.limit - cap.book.recorded, limited)
        limit, used, asked = (
            part(units, amount, short) for amount in (cap.limit, cap.book.recorded, pod.size)
        )
        opening = "The cluster is full" if limits.is_cluster_size(cap) else f"{cap} is reached"
        detail = f"{opening}: it needs {spelled(asked)}, with {out_of(used, limit)} in use."
    else:
        detail = f"{cap} is {cap.limit:,}, and no slot is free."
    if limits.is_reached(cap, partition, pod.size, context.without_leaks):
        return Why(reason_of(cap), detail)
    return Why(reason_of(cap), detail, context.leaks_in(filter(None, (cap.book, cap.slots))))


def _on_nodes(context: ExplainContext, pod: Pod) -> Why:
    partition, judged = pod.app.partition, context.as_judged(pod)
    if not pod.size:
        return Why("unknown", "The log does not give its size.")
    if not sizes_are_known(partition) and pod.reserved_node is None:
        return Why("unknown", "The log does not give every node's size.")
    if not partition.nodes:
        return Why("no_room", "The cluster has no nodes.")
    neighbours = context.nodes(partition).neighbours_of(judged)
    name = (
        partition,
        shape_of(judged),
        neighbours and neighbours.name,
        pod.spec.required_node,
        pod.reserved_node,
    )
    if name not in context.verdicts:
        context.verdicts[name] = _survey(context, judged, context.knows_constraints(pod))
    return context.verdicts[name]


def may_use(context: ExplainContext, pod: Pod, node: Node) -> bool:
    """Whether it could run there if the node were empty of all but the pods that its constraints read."""
    spec = pod.spec
    return (
        (node.capacity is None or is_large_enough(pod, node))
        and spec.required_node in (None, node.id)
        and (node.schedulable or node.id in (spec.required_node, pod.reserved_node))
        and context.nodes(node.partition).accepts(pod, node)
    )


def _survey(context: ExplainContext, pod: Pod, known: bool) -> Why:
    """`known` says whether its constraints are."""
    partition, units = pod.app.partition, pod.app.partition.units
    own = partition.nodes.get(pod.reserved_node or pod.spec.required_node or "")
    usable = own if own and may_use(context, pod, own) else None
    if usable and has_room(pod, usable):
        return _unhindered(context, usable)
    # With its constraints unknown, a reservation shows that the nodes with room have refused it.
    refused = pod.spec.required_node or (usable and not known)
    if not refused and (taker := context.nodes(partition).first_fit(pod)):
        return _unhindered(context, taker)
    if not usable and not any(units.has_room(pod.size, size) for size in context.node_sizes(partition)):
        return Why("too_large", f"It needs {quantities(pod.spec.resources)}, and no node is that large.")
    if not usable and not any(may_use(context, pod, node) for node in partition.nodes.values()):
        return Why("constraints", _refusals(context, pod))
    freed = (
        node
        for node in context.leaking_nodes(partition)
        if not shortfall(pod, room(node, context.without_leaks))
    )
    books = [
        book for node in freed if may_use(context, pod, node) for book in (node.allocated, node.occupied)
    ]
    leaks = context.leaks_in(books)
    if usable and pod.reserved_node:
        return Why("reserved", f"It has reserved {usable.id}, and waits for room there.", leaks)
    for node in context.reserved_nodes(partition):
        if has_room(pod, node) and may_use(context, pod, node):
            return Why("reserved", f"{node.id} has room for it, but is reserved for another pod.", leaks)
    return Why("no_room", f"No node that it may use has room for {quantities(pod.spec.resources)}.", leaks)


def _unhindered(context: ExplainContext, node: Node) -> Why:
    if context.state.imported:
        return Why("unknown", f"Nothing that this log shows holds it. {node.id} has room for it.")
    return Why("its_turn", f"{node.id} has room for it.")


def _refusals(context: ExplainContext, pod: Pod) -> str:
    partition = pod.app.partition
    nodes, neighbours = list(partition.nodes.values()), context.nodes(partition).neighbours_of(pod)
    if (required := pod.spec.required_node) is not None:
        nodes = [node for node in nodes if node.id == required]
        if not nodes or not is_large_enough(pod, nodes[0]):
            return f"It must run on {required}, which {'is too small' if nodes else 'does not exist'}."
    refused: dict[Refusal | None, list[Node]] = {}
    for node in nodes:
        if is_large_enough(pod, node):
            refused.setdefault(refusal_of(pod, node, neighbours), []).append(node)
    counts = Counter({refusal: len(its) for refusal, its in refused.items()})
    parts = [
        f"{plural(count, 'node')} "
        + (
            f"{REFUSED_FOR[refusal]} ({rule_behind(refusal, pod, refused[refusal])})"
            if refusal
            else "drained"
        )
        for refusal, count in counts.most_common()
    ]
    return f"Every node that is large enough is ruled out: {joined(parts)}."
