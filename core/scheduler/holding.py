"""Giving a pod to its application and taking it away: what every route to either has in common."""

from typing import Literal

from hindcast.core.model.events.base import Termination
from hindcast.core.model.events.decisions import (
    Allocated,
    AppChanged,
    AskRemoved,
    NodeRefunded,
    Released,
    RolledBack,
    SlotTaken,
    SwapCancelled,
)
from hindcast.core.model.state import App, Pod
from hindcast.core.rules.limits import choose_group, configured_group
from hindcast.core.scheduler import app_states
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.preemption import quota


def allocate(
    context: DecisionContext,
    pod: Pod,
    node: str | None,
    how: Literal["scheduled", "recovered", "replacement"],
) -> None:
    app = pod.app
    if app.group is None and not app.counted and (group := choose_group(app)):
        context.decide(AppChanged(app.id, group=group, partition=app.partition.name))
    context.decide(Allocated(pod.spec.key, app.id, node, how, partition=app.partition.name))
    app_states.after_allocation(context, pod, replaced=how == "replacement")


def choose_group_again(context: DecisionContext, app: App) -> None:
    """An application that has stopped counting comes back under the limits of the day."""
    if not app.counted and app.group is not None and (group := configured_group(app)) != app.group:
        context.decide(AppChanged(app.id, group=group, partition=app.partition.name))


def take_slot(context: DecisionContext, app: App) -> None:
    """An application that a pass gave anything to, even a reservation, counts as starting."""
    if app.state == "Accepted" and not app.holds_slot:
        context.decide(SlotTaken(app.id, partition=app.partition.name))


def partner_of(pod: Pod) -> Pod | None:
    return None if pod.partner is None else pod.app.pods.get(pod.partner)


def cancel_swap(context: DecisionContext, ask: Pod) -> None:
    partition = ask.app.partition
    if charge := partition.charges.get(ask.key):
        context.decide(NodeRefunded(ask.key, charge.spec.node, ask.app.id, partition=partition.name))
    context.decide(SwapCancelled(ask.key, ask.app.id, partition=partition.name))


def discard(context: DecisionContext, pod: Pod, reason: Termination) -> None:
    """End a pod in any phase, leaving the application's state to the caller."""
    app = pod.app
    if other := partner_of(pod):
        cancel_swap(context, pod if pod.phase == "replacing" else other)
    if pod.phase == "allocated":
        context.decide(Released(pod.spec.key, app.id, pod.node, reason, partition=app.partition.name))
        if app.partition.spec.quota_preemption:
            quota.clear_deadlines(context, app)
    else:
        context.decide(AskRemoved(pod.key, app.id, reason, partition=app.partition.name))


def end(context: DecisionContext, pod: Pod, reason: Termination) -> None:
    """End a pod, and move its application on. If it was half of a swap, the other half stays."""
    app, was_allocated, freed = pod.app, pod.phase == "allocated", partner_of(pod)
    discard(context, pod, reason)
    if not was_allocated:
        return app_states.after_ask_removed(context, app)
    if freed is not None:
        app_states.advance(context, app, app_states.Trigger.ASKED)
    app_states.after_release(context, pod, replaced=False)


def finish_swap(context: DecisionContext, placeholder: Pod, ask: Pod) -> None:
    app = ask.app
    context.decide(
        Released(
            placeholder.key, app.id, placeholder.node, "PLACEHOLDER_REPLACED", partition=app.partition.name
        )
    )
    app_states.after_release(context, placeholder, replaced=True)
    allocate(context, ask, ask.node, "replacement")


def roll_back(context: DecisionContext, pod: Pod) -> None:
    app = pod.app
    context.decide(RolledBack(pod.key, app.id, pod.node, partition=app.partition.name))
    app_states.stop_gang_timer_if_done(context, app)
    app_states.advance(context, app, app_states.Trigger.ASKED)
