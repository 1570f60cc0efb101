"""What holds the members of a gang."""

from hindcast.core.explain.answers import Reason
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.phrases import part, shortfall, some, spelled
from hindcast.core.model.state import App, Pod
from hindcast.core.rules.nodes import has_room
from hindcast.core.scheduler.ordering import ask_rank
from hindcast.core.text.wording import duration, plural, quantities


def placeholders_for(pod: Pod) -> list[Pod]:
    group = pod.spec.task_group
    return [
        other for other in pod.app.pods.values() if other.spec.placeholder and other.spec.task_group == group
    ]


def swap_reason(pod: Pod) -> Reason:
    text = (
        f"It is replacing placeholder {pod.partner} on {pod.node or 'an unknown node'}, "
        "and the resource manager has yet to confirm that placeholder's release."
    )
    return Reason("unconfirmed-release", text, ["A confirmation never times out."], node=pod.node)


def winding_down_reason(app: App) -> Reason:
    held = [pod.key for pod in app.pods.values() if pod.phase == "allocated"]
    then = (
        "then it fails, and this pod is dropped"
        if app.state == "Failing"
        else "then it is scheduled as usual"
    )
    text = f"Its gang timed out, so {app.id} is {app.state}. Nothing is placed until all it held has gone; {then}."
    details = [f"The resource manager has yet to confirm the release of {some(held)}."] if held else []
    return Reason("gang-timed-out", text, details)


def member_reason(context: ExplainContext, pod: Pod) -> Reason:
    """For a real ask whose task group has placeholders outstanding."""
    partition, group = pod.app.partition, f"task group {pod.spec.task_group}"
    placeholders = placeholders_for(pod)
    placed = [other for other in placeholders if other.phase == "allocated"]
    too_small = [other for other in placeholders if shortfall(pod, other.size)]
    opening = f"While {group} has placeholders outstanding it can only replace one"
    if usable := _usable_by(pod):
        return _with_usable(context, context.as_judged(pod), usable, opening)
    if too_small:
        short = shortfall(pod, too_small[0].size)
        asked, kept = (spelled(part(partition.units, size, short)) for size in (pod.size, too_small[0].size))
        text = (
            f"It is larger than its placeholder: it needs {asked}, and {group} holds {kept} for each member."
        )
        names = some([other.key for other in too_small])
        if all(other.releasing for other in too_small):
            first = f"The resource manager has yet to confirm the release of {names}"
        else:
            first = f"Each placeholder that is too small ({names}) must be placed and then released"
        details = [
            f"{first}. After that the pod competes like any other, with nothing held for it.",
            f"To keep its place, the task group's minResource needs {quantities(short)} more.",
        ]
        return Reason("larger-than-placeholder", text, details, short=short)
    if unplaced := [other.key for other in placeholders if other.phase == "pending"]:
        text = f"{opening}, and none is ready: {some(unplaced)} must be placed first."
        return Reason("placeholders", text, timeout_line(context, pod.app))
    if placed:
        text = (
            f"{opening}, and those left ({some([other.key for other in placed])}) are being released. "
            "It competes like any other pod once the resource manager confirms that."
        )
        return Reason("unconfirmed-release", text)
    counts = pod.app.task_groups[pod.spec.task_group or ""]
    if not counts.withdrawn:
        text = f"{opening}. None is left, but the scheduler has miscounted and still expects one."
        return Reason(
            "placeholders", text, ["Only submitting the application again, or a restart, ends this wait."]
        )
    text = (
        f"{opening}, but none is left: of {counts.received:,} received, "
        f"{counts.replaced:,} replaced and {counts.timed_out:,} timed out."
    )
    why = (
        "A placeholder that is withdrawn before it is placed counts as outstanding for good, as in YuniKorn. "
        "Only a new placeholder, or submitting the application again, ends this wait."
    )
    return Reason("placeholders", text, [why])


def _with_usable(context: ExplainContext, pod: Pod, usable: list[Pod], opening: str) -> Reason:
    """For a member that some standing placeholders are large enough for."""
    partition = pod.app.partition
    nodes, ready = (
        context.nodes(partition),
        Reason("nothing", f"Placeholder {usable[0].key} is there for it to replace."),
    )
    for placeholder in usable:
        if (node := partition.nodes.get(placeholder.node or "")) and nodes.first_for_member(
            pod, placeholder, [node]
        ):
            return ready
    waiting = (ask for ask in pod.app.pods.values() if ask.phase == "pending" and not ask.spec.placeholder)
    first = next((ask for ask in sorted(waiting, key=ask_rank) if _usable_by(ask)), pod)
    roomy = (node for node in nodes.in_order() if has_room(pod, node))
    if not nodes.first_for_member(pod, min(usable, key=lambda each: each.placed_idx), roomy):
        elsewhere = "no other node takes it"
    elif first.key != pod.key:
        elsewhere = f"only the first such member, {first.key}, is tried on other nodes"
    else:
        return ready
    text = f"{opening}. Its constraints rule out each placeholder's node, and {elsewhere}."
    return Reason("placeholders", text, timeout_line(context, pod.app))


def _usable_by(pod: Pod) -> list[Pod]:
    placed = (other for other in placeholders_for(pod) if other.phase == "allocated")
    return [other for other in placed if not other.releasing and not shortfall(pod, other.size)]


def unused_placeholders(pod: Pod) -> list[str]:
    """For a real ask that competes for room although its application has placeholders standing."""
    standing = [
        other
        for other in pod.app.pods.values()
        if other.spec.placeholder and other.phase == "allocated" and not other.releasing
    ]
    if pod.spec.placeholder or not standing:
        return []
    groups = some(dict.fromkeys(other.spec.task_group or "" for other in standing))
    its = f"its task group is {pod.spec.task_group}" if pod.spec.task_group else "it names no task group"
    return [
        f"{pod.app.id} holds {plural(len(standing), 'placeholder')} for {groups}, which it cannot replace: {its}."
    ]


def timeout_line(context: ExplainContext, app: App) -> list[str]:
    if timer := app.partition.timers.get(("gang", app.id)):
        return [f"The gang times out in {duration(timer.due_ns - context.state.now_ns)}."]
    if app.state == "Accepted" and not app.placeholder.recorded and not context.state.imported:
        return ["The gang cannot time out: its clock starts only when a placeholder is placed."]
    return []
