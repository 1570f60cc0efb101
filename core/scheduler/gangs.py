"""Replacing placeholders with real pods, and giving up on a gang that takes too long."""

from collections.abc import Iterable
from operator import attrgetter

from hindcast.core.model.events.decisions import NodeCharged, Releasing, SwapStarted
from hindcast.core.model.state import App, Pod
from hindcast.core.rules.blockers import PLACEHOLDER, WINDING_DOWN, Blocker
from hindcast.core.rules.limits import is_winding_down
from hindcast.core.rules.nodes import has_room
from hindcast.core.scheduler import app_states, holding
from hindcast.core.scheduler.app_states import Trigger
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.node_search import NodeSearch
from hindcast.core.scheduler.ordering import ask_rank
from hindcast.core.scheduler.outcomes import Done, Outcome


def try_swap(context: DecisionContext, nodes: NodeSearch, app: App, members: Iterable[Pod]) -> Outcome:
    """`members` are the real asks of its task groups. No limit is checked: the placeholders have passed them."""
    if is_winding_down(app):
        return WINDING_DOWN
    partition = app.partition
    units, before, fallback = partition.units, context.state.idx, None
    standing = [pod for pod in app.pods.values() if pod.spec.placeholder and pod.phase == "allocated"]
    standing.sort(key=attrgetter("placed_idx"))
    for ask in sorted(members, key=ask_rank):
        for placeholder in standing:
            if placeholder.releasing or placeholder.spec.task_group != ask.spec.task_group:
                continue
            if not units.fits(ask.size, placeholder.size, units.signs):
                too_small = Releasing(
                    placeholder.key, app.id, placeholder.node, "TIMEOUT", ask.key, partition=partition.name
                )
                context.decide(too_small)
            elif (node := partition.nodes.get(placeholder.node or "")) and nodes.first_for_member(
                ask, placeholder, [node]
            ):
                return _start_swap(context, ask, placeholder, node.id)
            elif fallback is None:
                fallback = ask, placeholder
    if context.state.idx != before:
        return Done.GO_ON
    if fallback is None:
        return PLACEHOLDER
    ask, placeholder = fallback
    roomy = (node for node in nodes.in_order() if has_room(ask, node))
    if (node := nodes.first_for_member(ask, placeholder, roomy)) is None:
        return Blocker("no-node-for-member")
    context.decide(NodeCharged(ask.key, node.id, ask.spec.resources, app.id, partition=partition.name))
    return _start_swap(context, ask, placeholder, node.id)


def _start_swap(context: DecisionContext, ask: Pod, placeholder: Pod, node: str) -> Done:
    context.decide(SwapStarted(ask.key, ask.app.id, node, placeholder.key, partition=ask.app.partition.name))
    return Done.CYCLE_ENDED


def gang_timer_fired(context: DecisionContext, app: App) -> None:
    if app.state != "Accepted":
        return app_states.time_out_placeholders(context, app)
    trigger = Trigger.HARD_TIMEOUT if app.spec.gang_style == "Hard" else Trigger.SOFT_TIMEOUT
    app_states.advance(context, app, trigger, "ResourceReservationTimeout")
    pods = app_states.in_key_order(app)
    for pod in pods:
        app_states.time_out(context, pod)
    for pod in pods:
        if pod.phase != "allocated":
            holding.discard(context, pod, "TIMEOUT")
