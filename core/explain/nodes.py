"""Why no node takes an ask that its limits let through, and by how much."""

from collections import defaultdict
from collections.abc import Iterable

from hindcast.core.explain.answers import Reason
from hindcast.core.explain.caps import blame_leak
from hindcast.core.explain.constraints import REFUSED_FOR, rule_behind
from hindcast.core.explain.context import ExplainContext, sizes_are_known
from hindcast.core.explain.phrases import joined, part, shortfall, some, spelled, unconfirmed
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import recorded, reserving_age_ns, room
from hindcast.core.rules.neighbours import refusal_of
from hindcast.core.rules.nodes import Refusal, has_room, is_large_enough
from hindcast.core.scheduler import reservations
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.text.wording import duration, plural, quantities

_SMALL, _DRAINED, _RESERVED, _FULL = "too small", "drained", "reserved for another pod", "too full"


def node_reason(context: ExplainContext, pod: Pod) -> Reason:
    """Its cause is `nothing` if a node would take the ask, and `unknown` if the log cannot say."""
    partition, pod = pod.app.partition, context.as_judged(pod)
    if not pod.size:
        return Reason("unknown", "The log does not give its size, so it cannot say whether it fits.")
    if pod.spec.required_node:
        return _required(context, pod, pod.spec.required_node)
    own = partition.nodes.get(pod.reserved_node or "")
    nodes = context.nodes(partition)
    if taker := own if own and has_room(pod, own) and nodes.accepts(pod, own) else nodes.first_fit(pod):
        return _unhindered(taker)
    if own:
        reason = _short_on(context, pod, own, Reason("reserved", f"It has reserved {own.id}"))
        since = duration(context.state.now_ns - pod.reserved_ns)
        reason.details.append(
            f"Reserved at event {pod.reserved_idx}, {since} ago. The node takes nothing else meanwhile, "
            "and the pod may still go to any other that gains room."
        )
    elif not sizes_are_known(partition):
        return Reason(
            "unknown", "The log does not give every node's size, so it cannot say whether one has room."
        )
    else:
        reason = _survey(context, pod)
    open_to_it = (n for n in partition.nodes.values() if n is own or (n.schedulable and not n.reservations))
    _check_for_leak(context, pod, reason, open_to_it)
    return reason


def _unhindered(node: Node) -> Reason:
    return Reason("nothing", f"{node.id} has room for it.", node=node.id)


def _required(context: ExplainContext, pod: Pod, name: str) -> Reason:
    reason = Reason("required-node", f"It must run on {name}", node=name)
    node = pod.app.partition.nodes.get(name)
    if node is None:
        reason.text += ", and no such node is registered."
    elif node.capacity is not None and not is_large_enough(pod, node):
        reason.short = shortfall(pod, node.size)
        size = spelled(part(node.partition.units, node.size, reason.short))
        reason.text += (
            f", which is too small even when empty: it has {size} ({quantities(reason.short)} short)."
        )
    elif has_room(pod, node) and context.nodes(node.partition).accepts(pod, node):
        return _unhindered(node)
    else:
        _check_for_leak(context, pod, _short_on(context, pod, node, reason), [node])
    return reason


def _short_on(context: ExplainContext, pod: Pod, node: Node, reason: Reason) -> Reason:
    """Finishes a sentence that ends with the node's name."""
    reason.node = node.id
    if node.capacity is None:
        reason.text += ", whose size the log does not give."
    elif refusal := refusal_of(pod, node, context.nodes(node.partition).neighbours_of(pod)):
        reason.text += f", a node {REFUSED_FOR[refusal]} ({rule_behind(refusal, pod, [node])})."
    else:
        reason.short = shortfall(pod, room(node, recorded))
        reason.text += f", and waits for room there: {_gap(pod, node)}."
        reason.details += _occupants(pod, node)
    return reason


def _gap(pod: Pod, node: Node) -> str:
    free = room(node, recorded)
    short = shortfall(pod, free)
    return f"it has {spelled(part(node.partition.units, free, short))} free ({quantities(short)} short)"


def _occupants(pod: Pod, node: Node) -> list[str]:
    partition, short = node.partition, shortfall(pod, room(node, recorded))
    held = list(partition.placed.get(node.id, {}).values())
    lines = []
    if held:
        apps = dict.fromkeys(other.app.id for other in held)
        lines.append(f"{node.id} runs {plural(len(held), 'pod')}, of {some(apps)}.")
    foreign = part(partition.units, node.occupied.recorded, short)
    if any(foreign.values()):
        lines.append(f"Pods of other schedulers occupy {quantities(foreign)} on it.")
    return lines + unconfirmed(held, short)


def _objection(pod: Pod, node: Node) -> str:
    """The most lasting one, of a node that the ask's constraints allow."""
    if not is_large_enough(pod, node):
        return _SMALL
    if not node.schedulable:
        return _DRAINED
    return _RESERVED if node.reservations else _FULL


def _nearest(pod: Pod, nodes: list[Node], when_empty: bool = False) -> Node:
    def distance(node: Node) -> tuple[float, str]:
        short = shortfall(pod, node.size if when_empty else room(node, recorded))
        return sum(amount / pod.spec.resources[name] for name, amount in short.items()), node.id

    return min(nodes, key=distance)


def _survey(context: ExplainContext, pod: Pod) -> Reason:
    partition = pod.app.partition
    if not partition.nodes:
        return Reason("no-node", f"Partition {partition.name} has no nodes.")
    refused, barred = defaultdict[str, list[Node]](list), defaultdict[Refusal, list[Node]](list)
    neighbours = context.nodes(partition).neighbours_of(pod)
    for node in partition.nodes.values():
        if refusal := refusal_of(pod, node, neighbours):
            barred[refusal].append(node)
        refused[REFUSED_FOR[refusal] if refusal else _objection(pod, node)].append(node)
    rules = [
        f"{REFUSED_FOR[refusal].capitalize()} ({rule_behind(refusal, pod, its)}): {some([node.id for node in its])}."
        for refusal, its in barred.items()
    ]
    if list(barred) == ["node selector"] and len(refused) == 1:
        return Reason(
            "no-node", f"No node matches its node selector ({rule_behind('node selector', pod, ())})."
        )
    too_large = not any(is_large_enough(pod, node) for node in partition.nodes.values())
    if too_large or (_SMALL in refused and len(refused) == len(barred) + 1):
        node = _nearest(
            pod, list(partition.nodes.values()) if too_large else refused[_SMALL], when_empty=True
        )
        short = shortfall(pod, node.size)
        text = (
            f"No node{'' if too_large else ' that its constraints allow'} is large enough, even when empty. "
            f"The nearest, {node.id}, has {spelled(part(partition.units, node.size, short))} "
            f"({quantities(short)} short)."
        )
        return Reason("too-large", text, [] if too_large else rules, node=node.id, short=short)
    ranked = sorted(refused, key=lambda why: -len(refused[why]))
    counts = joined([f"{len(refused[why]):,} {why}" for why in ranked])
    reason = Reason(
        "no-node", f"No node can take it. Of {plural(len(partition.nodes), 'node')}: {counts}.", rules
    )
    if full := refused[_FULL]:
        node = _nearest(pod, full)
        reason.node, reason.short = node.id, shortfall(pod, room(node, recorded))
        reason.details += [f"The nearest is {node.id}: {_gap(pod, node)}.", *_occupants(pod, node)]
    if roomy := [node.id for node in refused[_DRAINED] if has_room(pod, node)]:
        reason.details.append(f"With room, but drained: {some(roomy)}.")
    if taken := sorted(refused[_RESERVED], key=lambda node: not has_room(pod, node)):
        named = [
            f"{node.id} for {some(node.reservations)}{' (it has room)' if has_room(pod, node) else ''}"
            for node in taken
        ]
        reason.details.append(f"Reserved: {some(named)}.")
    return reason


def _check_for_leak(context: ExplainContext, pod: Pod, reason: Reason, nodes: Iterable[Node]) -> None:
    accepts, leaking = context.nodes(pod.app.partition).accepts, set(context.leaking_nodes(pod.app.partition))
    drifting = [node for node in nodes if node in leaking and accepts(pod, node)]
    if fitting := [node for node in drifting if not shortfall(pod, room(node, context.without_leaks))]:
        books = [book for node in fitting for book in (node.allocated, node.occupied)]
        blame_leak(
            context, reason, books, f"by a recount there is room on {some([node.id for node in fitting])}"
        )


def why_no_reservation(context: ExplainContext, pod: Pod) -> str:
    """For an ask of our own scheduler that passes its limits, fits nowhere and has reserved nothing."""
    state, partition = context.state, pod.app.partition
    choice = reservations.choose_node(DecisionContext(context.history, ()), context.nodes(partition), pod)
    if isinstance(choice, Node):
        if state.rested_idx == state.idx:
            return f"It is due a reservation on {choice.id}, yet scheduling came to rest without making one."
        return f"It will reserve {choice.id} when its turn comes."
    if choice.kind == "reservations-off":
        return "It reserves no node, because reservation.enabled is off."
    if choice.kind == "too-young-to-reserve":
        young_ns = reserving_age_ns(state, pod) - state.now_ns
        return f"It is too young to reserve a node, for another {duration(young_ns)} (reservation.delay)."
    if choice.kind == "nothing-to-reserve":
        return "It cannot reserve a node: each that is large enough is drained or reserved."
    return (
        "It cannot reserve a node: only the best candidate is tried, and its constraints rule that one out."
    )
