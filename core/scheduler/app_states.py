"""The application state machine.

Like YuniKorn, it asks the books and not the facts whether a gang is full or an application is
empty, so a wrong book shows here as a wrong state.
"""

from enum import Enum, auto

from hindcast.core.faults.fault import Safeguard
from hindcast.core.model.events.base import AppState
from hindcast.core.model.events.decisions import (
    AppStateChanged,
    AskRemoved,
    Releasing,
    TimerEnded,
    TimerKind,
    TimerSet,
)
from hindcast.core.model.resources import to_ns
from hindcast.core.model.state import App, Pod
from hindcast.core.scheduler.context import DecisionContext


class Trigger(Enum):
    ASKED = auto()
    RAN = auto()  # a real allocation, or the whole gang
    EMPTIED = auto()  # nothing is pending, and no real allocation is left
    DRAINED = auto()  # what it was waiting to release has gone
    HARD_TIMEOUT = auto()
    SOFT_TIMEOUT = auto()


NEXT_STATE: dict[tuple[AppState, Trigger], AppState] = {
    ("New", Trigger.ASKED): "Accepted",
    ("Accepted", Trigger.RAN): "Running",
    ("Accepted", Trigger.EMPTIED): "Completing",
    ("Accepted", Trigger.HARD_TIMEOUT): "Failing",
    ("Accepted", Trigger.SOFT_TIMEOUT): "Resuming",
    ("Running", Trigger.EMPTIED): "Completing",
    ("Completing", Trigger.ASKED): "Running",
    ("Completing", Trigger.RAN): "Running",
    ("Completing", Trigger.DRAINED): "Completed",
    ("Failing", Trigger.DRAINED): "Failed",
    ("Resuming", Trigger.DRAINED): "Accepted",
}


def advance(context: DecisionContext, app: App, trigger: Trigger, reason: str | None = None) -> None:
    if (state := NEXT_STATE.get((app.state, trigger))) is not None:
        context.decide(AppStateChanged(app.id, state, reason, partition=app.partition.name))
        if state == "Completing":
            start_timer(context, app, "completing", to_ns(context.state.settings.completing_timeout_s))


def start_timer(context: DecisionContext, app: App, timer: TimerKind, delay_ns: int) -> None:
    context.decide(TimerSet(timer, app.id, context.now_ns + delay_ns, partition=app.partition.name))


def stop_gang_timer_if_done(context: DecisionContext, app: App) -> None:
    if not app.placeholder.recorded and ("gang", app.id) in app.partition.timers:
        context.decide(TimerEnded("gang", app.id, partition=app.partition.name))


def is_empty(app: App) -> bool:
    return not app.pending.recorded and not app.allocated.recorded


def in_key_order(app: App) -> list[Pod]:
    return [app.pods[key] for key in sorted(app.pods)]


def time_out(context: DecisionContext, pod: Pod) -> None:
    if pod.phase == "allocated" and not (pod.releasing and context.applies(Safeguard.NO_LATE_TIMEOUT, pod)):
        context.decide(Releasing(pod.key, pod.app.id, pod.node, "TIMEOUT", partition=pod.app.partition.name))


def time_out_placeholders(context: DecisionContext, app: App) -> None:
    for pod in in_key_order(app):
        if pod.spec.placeholder:
            time_out(context, pod)


def after_allocation(context: DecisionContext, pod: Pod, replaced: bool) -> None:
    app = pod.app
    if app.state == "Running":
        return
    if pod.spec.placeholder:
        if app.state == "Accepted" and app.placeholder.recorded == pod.size and app.spec.gang_timeout_ns:
            start_timer(context, app, "gang", app.spec.gang_timeout_ns)
        if app.placeholder.recorded == app.partition.units.pack(app.spec.placeholder_ask or {}):
            advance(context, app, Trigger.RAN)
    elif not replaced or app.allocated.recorded != pod.size or app.state == "Completing":
        advance(context, app, Trigger.RAN)
    # A pod recovered while the application is being emptied would hold that up for good.
    overdue = app.state == "Completing" and ("completing", app.id) not in app.partition.timers
    if app.state == "Failing" or (pod.spec.placeholder and (app.state == "Resuming" or overdue)):
        time_out(context, pod)


def after_release(context: DecisionContext, pod: Pod, replaced: bool) -> None:
    app = pod.app
    last_placeholder = pod.spec.placeholder and not app.placeholder.recorded
    if last_placeholder:
        stop_gang_timer_if_done(context, app)
    if app.state == "Failing":
        if not any(other.phase == "allocated" for other in app.pods.values()):
            for ask in in_key_order(app):
                context.decide(AskRemoved(ask.key, app.id, "TIMEOUT", partition=app.partition.name))
            advance(context, app, Trigger.DRAINED)
    elif last_placeholder and app.state in ("Resuming", "Completing"):
        if not replaced:
            advance(context, app, Trigger.DRAINED)
    elif (last_placeholder or not pod.spec.placeholder) and is_empty(app):
        advance(context, app, Trigger.EMPTIED)


def after_ask_removed(context: DecisionContext, app: App) -> None:
    if is_empty(app) and not app.placeholder.recorded:
        advance(context, app, Trigger.EMPTIED)


def completing_timer_fired(context: DecisionContext, app: App) -> None:
    if app.placeholder.recorded:
        time_out_placeholders(context, app)
    else:
        advance(context, app, Trigger.DRAINED)
