"""Everything that holds an ask, in the order in which the scheduler would meet it."""

from collections.abc import Iterable

from hindcast.core.config.properties import queue_policy
from hindcast.core.explain import caps, gangs, nodes, preemption
from hindcast.core.explain.answers import Reason, WaitingAsk
from hindcast.core.explain.blocked import blocker_of, headroom_cap, is_waiting, waits_for
from hindcast.core.explain.context import ExplainContext
from hindcast.core.model.state import App, Pod
from hindcast.core.rules import limits
from hindcast.core.rules.nodes import shape_of
from hindcast.core.text.wording import duration

MOST_WAITS = 5


def waits_among(context: ExplainContext, pods: Iterable[Pod]) -> tuple[list[WaitingAsk], int]:
    """The commonest ways in which the pods wait, and how many asks wait in other ways."""
    groups: dict[object, list[Pod]] = {}
    for pod in filter(is_waiting, pods):
        blocker = blocker_of(pod, context.state)
        # One limit holds asks of every size, but each shape has its own story with the nodes.
        shape = shape_of(pod) if blocker is None or blocker.kind == "placeholder" else None
        groups.setdefault((waits_for(pod, context.state), shape), []).append(pod)
    ranked = sorted(groups.values(), key=len, reverse=True)
    shown = [
        wait_of(context, min(group, key=lambda pod: pod.idx), len(group)) for group in ranked[:MOST_WAITS]
    ]
    return shown, sum(map(len, ranked[MOST_WAITS:]))


def wait_of(context: ExplainContext, pod: Pod, asks: int = 1) -> WaitingAsk:
    reasons = _reasons(context, pod)
    may_preempt = reasons[0].cause in (
        "resource-limit",
        "cluster-full",
        "required-node",
        "reserved",
        "no-node",
    )
    return WaitingAsk(
        key=pod.key,
        app=pod.app.id,
        resources=pod.spec.resources,
        asks=asks,
        asked_idx=pod.idx,
        waited_ns=context.state.now_ns - pod.created_ns,
        reasons=reasons,
        preemption=preemption.outlook(context, pod, headroom_cap(pod)) if may_preempt else None,
    )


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
    return _in_its_own_right(context, pod)


def _as_member(context: ExplainContext, pod: Pod) -> list[Reason]:
    reason = gangs.member_reason(context, pod)
    if reason.cause == "nothing":
        return [_unexplained(context, pod, reason)]
    unplaced = next((other for other in gangs.placeholders_for(pod) if other.phase == "pending"), None)
    if unplaced is None:
        return [reason]
    behind = _reasons(context, unplaced)
    for held in behind:
        held.text = f"Placeholder {unplaced.key}: {held.text}"
    return [reason, *behind]


def _in_its_own_right(context: ExplainContext, pod: Pod) -> list[Reason]:
    app = pod.app
    reasons = list(caps.count_reasons(context, app))
    if limits.is_backed_off(app) and pod.reserved_node is None:
        reasons.append(_backed_off(context, app))
    reasons += caps.resource_reasons(context, pod)
    on_nodes = nodes.node_reason(context, pod)
    if on_nodes.cause in ("nothing", "unknown"):
        return reasons or [_unexplained(context, pod, on_nodes)]
    if reasons:
        said_already = on_nodes.cause == "no-node" and reasons[-1].cause == "cluster-full"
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
        f"{setting} of {app.queue} is {allowed:,}, and that many of its asks found no node."
    )
    return Reason("back-off", text, setting=setting, queue=app.queue)
