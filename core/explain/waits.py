"""Everything that holds an ask, in the order in which the scheduler would meet it."""

from collections.abc import Iterable

from hindcast.core.config.properties import queue_policy
from hindcast.core.explain import caps, gangs, holds, nodes, preemption
from hindcast.core.explain.answers import Reason, WaitingAsk, Why
from hindcast.core.explain.blocked import blocker_of, headroom_cap, waits_for
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.deadlocks import Deadlocks
from hindcast.core.explain.reasons import LIMITS, reason_for
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.state import App, Pod
from hindcast.core.rules import limits
from hindcast.core.rules.nodes import shape_of
from hindcast.core.text.wording import duration

MOST_WAITS = 5
_PREEMPTION_MAY_HELP = ("resource-limit", "cluster-full", "required-node", "reserved", "no-node")


def waits_among(context: ExplainContext, pods: Iterable[Pod]) -> tuple[list[WaitingAsk], int]:
    """The commonest ways in which the pods wait, and how many asks wait in other ways."""
    groups: dict[object, list[Pod]] = {}
    for pod in pods:
        if not holds.waits(context, pod):
            continue
        blocker = blocker_of(pod, context.state)
        # One limit holds asks of every size, but each shape has its own story with the nodes.
        shape = shape_of(pod) if blocker is None or blocker.kind == "placeholder" else None
        groups.setdefault((reason_for(context, pod).reason, waits_for(pod, context.state), shape), []).append(
            pod
        )
    ranked = sorted(groups.values(), key=len, reverse=True)
    shown = [
        wait_of(context, min(group, key=lambda pod: pod.idx), len(group)) for group in ranked[:MOST_WAITS]
    ]
    return shown, sum(map(len, ranked[MOST_WAITS:]))


def wait_of(context: ExplainContext, pod: Pod, asks: int = 1) -> WaitingAsk:
    why = reason_for(context, pod)
    if pod.phase == "allocated":
        reasons = [Reason("not-bound", why.detail, node=pod.node)]
    else:
        reasons = _led_by(why, _reasons(context, pod))
    may_preempt = reasons[0].cause in _PREEMPTION_MAY_HELP and why.reason in (*LIMITS, "reserved", "no_room")
    wait = WaitingAsk(
        key=pod.key,
        app=pod.app.id,
        resources=pod.spec.resources,
        asks=asks,
        asked_idx=pod.idx,
        waited_ns=context.state.now_ns - holds.created_ns(context, pod),
        reasons=reasons,
        preemption=preemption.outlook(context, pod, headroom_cap(pod)) if may_preempt else None,
        reason=why.reason,
    )
    # A gang member is as stuck as its placeholder.
    _note_deadlock(context, (why.reason == "gang" and _unplaced_placeholder(pod.app)) or pod, wait)
    return wait


def wait_of_unsent(context: ExplainContext, real: ClusterPod) -> WaitingAsk:
    """For a pod that the core has no ask for."""
    why, app = reason_for(context, real), context.app_of(real)
    wait = WaitingAsk(
        key=real.key,
        app=real.seen.app or "",
        resources=real.seen.resources or {},
        asks=1,
        asked_idx=real.idx,
        waited_ns=holds.waited_ns(context, real),
        reasons=[Reason("not-sent", why.detail)],
        preemption=None,
        reason=why.reason,
    )
    if app and why.reason == "gang" and (placeholder := _unplaced_placeholder(app)):
        wait.reasons[0].details = gangs.timeout_line(context, app)
        wait.reasons += _behind(context, placeholder)
        _note_deadlock(context, placeholder, wait)
    return wait


def _unplaced_placeholder(app: App) -> Pod | None:
    return next(iter(holds.unplaced_placeholders(app)), None)


def _note_deadlock(context: ExplainContext, pod: Pod, wait: WaitingAsk) -> None:
    deadlocks = Deadlocks(context, pod.app.partition)
    if deadlocks.holds(pod):
        wait.deadlock = True
        wait.reasons[0].details.insert(0, deadlocks.describe(pod))


def _led_by(why: Why, reasons: list[Reason]) -> list[Reason]:
    """The scheduler may stop at a full cluster or a back-off, where the lasting reason lies with the nodes."""
    if why.reason in ("volume", "unsupported", "rejected", "bind_failed"):
        return [Reason("not-bound", why.detail), *(each for each in reasons if each.cause != "unknown")]
    if reasons[0].cause == "unknown" and why.reason != "unknown":
        return [Reason("unknown", why.detail)]
    if why.reason in LIMITS and reasons[0].cause not in ("resource-limit", "application-limit", "back-off"):
        return [Reason("unknown", why.detail), *reasons]  # only the scheduler's own words show the limit
    for each in reasons:
        if why.reason == "constraints" and each.cause in ("too-large", "no-node"):
            each.text = why.detail
    if why.reason == "gang" or why.reason in LIMITS:
        return sorted(reasons, key=lambda each: each.cause == "back-off")
    passing = ("back-off",) if why.reason == "no_room" else ("back-off", "cluster-full")
    return sorted(reasons, key=lambda each: each.cause in passing)


def _reasons(context: ExplainContext, pod: Pod) -> list[Reason]:
    blocker = blocker_of(pod, context.state)
    match blocker and blocker.kind:
        case "replacing":
            return [gangs.swap_reason(pod)]
        case "not-a-leaf":
            return [_unreachable(pod.app)]
        case "winding-down":
            return [gangs.winding_down_reason(pod.app)]
        case "placeholder":
            return _as_member(context, pod)
    reasons = _in_its_own_right(context, pod)
    if reasons[0].cause in _PREEMPTION_MAY_HELP:
        reasons[0].details += gangs.unused_placeholders(pod)
    return reasons


def _as_member(context: ExplainContext, pod: Pod) -> list[Reason]:
    reason = gangs.member_reason(context, pod)
    if reason.cause == "nothing":
        return [_unexplained(context, pod, reason)]
    unplaced = next((other for other in gangs.placeholders_for(pod) if other.phase == "pending"), None)
    return [reason, *_behind(context, unplaced)] if unplaced else [reason]


def _behind(context: ExplainContext, placeholder: Pod) -> list[Reason]:
    reasons = _reasons(context, placeholder)
    for held in reasons:
        held.text = f"Placeholder {placeholder.spec.pod or placeholder.key}: {held.text}"
    return reasons


def _in_its_own_right(context: ExplainContext, pod: Pod) -> list[Reason]:
    app = pod.app
    limited = blocker_of(pod, context.state) is not None
    reasons = list(caps.count_reasons(context, app)) if limited else []
    if limits.is_backed_off(app) and pod.reserved_node is None:
        reasons.append(_backed_off(context, app))
    if limited:
        reasons += caps.resource_reasons(context, pod)
    on_nodes = nodes.node_reason(context, pod)
    if on_nodes.cause in ("nothing", "unknown"):
        return reasons or [_unexplained(context, pod, on_nodes)]
    if reasons:
        said_already = on_nodes.cause == "no-node" and reasons[-1].cause == "cluster-full"
        said_already &= not on_nodes.leak and reason_for(context, pod).reason not in (
            "constraints",
            "reserved",
        )
        return reasons if said_already else [*reasons, on_nodes]
    if on_nodes.cause == "no-node" and app.partition.nodes and not context.state.imported:
        on_nodes.details.append(nodes.why_no_reservation(context, pod))
    return [on_nodes]


def _unexplained(context: ExplainContext, pod: Pod, reason: Reason) -> Reason:
    state, proposal = context.state, pod.app.partition.proposal
    if reason.cause == "unknown":
        return reason
    if state.imported:
        reason.cause, reason.text = "unknown", f"Nothing that this log shows holds it. {reason.text}"
    elif proposal and proposal.key == pod.key:
        reason.text = (
            f"Nothing holds it: the cycle under way has chosen {proposal.node}, and is about to commit."
        )
    elif state.rested_idx == state.idx:
        reason.text = f"No rule holds it, yet scheduling came to rest without placing it. {reason.text}"
    else:
        reason.text = f"Nothing holds it but its turn: scheduling has not come to rest. {reason.text}"
    return reason


def _unreachable(app: App) -> Reason:
    leaf, *above = limits.path_of(app)
    changed = next((queue for queue in above if queue.spec.leaf), leaf)
    what = "a parent" if changed is leaf else "a leaf"
    text = f"A reload made {changed.path} {what}, so no pass visits the applications in {app.queue}."
    advice = "Applications never move: undo the change, or submit the application to a leaf."
    return Reason("not-a-leaf", text, [advice], "parent", changed.path)


def _backed_off(context: ExplainContext, app: App) -> Reason:
    timer, setting = app.partition.timers["backoff", app.id], "application.unschedasks.backoff"
    allowed = queue_policy(limits.path_of(app)[0].spec.properties).backoff_asks
    text = (
        f"{app.id} sits out for another {duration(timer.due_ns - context.state.now_ns)}: "
        f"{setting} of {app.queue} is {allowed:,}, and that many of its pods found no node."
    )
    return Reason("back-off", text, setting=setting, queue=app.queue)
