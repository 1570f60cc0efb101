"""What preemption can do for an ask. The scheduler's search is run on a copy, and its result put into words."""

from hindcast.core.config.properties import queue_policy
from hindcast.core.explain.context import DryRun, ExplainContext
from hindcast.core.explain.phrases import out_of, part, shortfall, some
from hindcast.core.model.events.decisions import Releasing
from hindcast.core.model.state import Pod
from hindcast.core.rules.limits import Cap, path_of
from hindcast.core.scheduler import reservations
from hindcast.core.scheduler.ask_timers import AskTimers
from hindcast.core.scheduler.node_search import NodeSearch
from hindcast.core.scheduler.preemption import required_node
from hindcast.core.scheduler.preemption.guarantees import Candidates, Guarantees
from hindcast.core.scheduler.preemption.victims import can_be_victim
from hindcast.core.text.wording import duration, plural, quantities

_SPENT = "It has preempted once already, and a pod gets no second turn."


def outlook(context: ExplainContext, pod: Pod, cap: Cap | None) -> str | None:
    """`cap` is the maximum that holds the ask, or None if it only lacks a node."""
    state, partition = context.state, pod.app.partition
    if pod.triggered_preemption:
        leaving = any(other.releasing == "PREEMPTED_BY_SCHEDULER" for other in partition.pods.values())
        return _SPENT if leaving else f"{_SPENT} Its victims freed too little, or other pods took the room."
    if cap and cap.book.scope != "queue":
        return "It is never tried for a user's or a group's limit."
    if pod.spec.required_node:
        return None if state.imported else _on_required_node(context, pod, cap)
    if state.config is None or pod.app.queue not in partition.queues:
        return None
    if not partition.spec.preemption:
        return f"It is off: preemption.enabled is false for partition {partition.name}."
    if not pod.spec.can_preempt:
        return "The pod may not preempt others (allowPreemptOther is false)."
    path = path_of(pod.app)
    if not any(queue.spec.guaranteed for queue in path):
        above = " or any queue above it" if len(path) > 1 else ""
        return f"Only a guarantee gives the right to preempt, and there is no resources.guaranteed on {pod.app.queue}{above}."
    if state.imported:  # who opted out, and each pod's priority, are not in the sources
        return _beyond_guarantee(pod) if path[0].spec.guaranteed else None
    dry_run = context.dry_run()
    ask = dry_run.copy_of(pod)
    nodes, stale = NodeSearch(ask.app.partition), AskTimers(dry_run.state, ask.app.partition).stale
    if not reservations.reserve_by_preempting(dry_run, nodes, stale, ask, nodes_tried=cap is None):
        return _why_it_fails(pod)
    delay_ns = queue_policy(path[0].spec.properties).preemption_delay_ns
    if (left_ns := pod.created_ns + delay_ns - state.now_ns) > 0:
        when = f"in {duration(left_ns)}, once it has waited out preemption.delay of {pod.app.queue} ({duration(delay_ns)})"
    else:
        when = "at its next attempt"
    return f"It can help {when}. As things stand it would evict {_victims(dry_run)}."


def _victims(dry_run: DryRun) -> str:
    evicted = [decision for decision in dry_run.decisions if isinstance(decision, Releasing)]
    return some([f"{victim.key} of {victim.app}" for victim in evicted])


def _on_required_node(context: ExplainContext, pod: Pod, cap: Cap | None) -> str | None:
    node = pod.app.partition.nodes.get(pod.spec.required_node or "")
    if cap:
        return "A pod that requires a node preempts only for room on that node, never for quota."
    if node is None or shortfall(pod, node.size):
        return None
    dry_run = context.dry_run()
    ask = dry_run.copy_of(pod)
    if required_node.preempt(dry_run, ask, ask.app.partition.nodes[node.id]):
        return f"It is about to evict {_victims(dry_run)} from {node.id}."
    return (
        f"It cannot make room on {node.id}: it may evict only pods of priority {pod.spec.priority} or lower "
        "that do not themselves require the node, and those hold too little."
    )


def _beyond_guarantee(pod: Pod) -> str | None:
    if Guarantees(pod).covers(pod.size):
        return None
    units = pod.app.partition.units
    for queue in path_of(pod.app):
        guaranteed, used = queue.spec.guaranteed or {}, queue.allocated.recorded - queue.preempting.recorded
        if guaranteed and (short := shortfall(pod, units.pack(guaranteed) - used, guaranteed)):
            figures = out_of(part(units, used, short), {name: guaranteed[name] for name in short})
            return (
                f"It may preempt only within resources.guaranteed of {queue.path}, "
                f"and with {figures} in use that is {quantities(short)} short."
            )
    return None


def _why_it_fails(pod: Pod) -> str:
    if beyond := _beyond_guarantee(pod):
        return beyond
    if eligible := Candidates(pod, Guarantees(pod)).everywhere():
        return (
            f"{plural(len(eligible), 'pod')} could be evicted, but on no open node would they make enough room "
            "while their queues keep their resources.guaranteed and this one stays within its own."
        )
    return f"There is no pod that it may evict. {_why_spared(pod)}"


def _why_spared(pod: Pod) -> str:
    partition, guarantees = pod.app.partition, Guarantees(pod)
    needed = partition.units.positive(pod.size)
    leaves = {other.app.queue or "" for other in partition.pods.values() if can_be_victim(other, needed)}
    spared: dict[str, list[str]] = {}
    for leaf in sorted(leaves):
        if leaf == pod.app.queue:
            why = "Its own queue"
        elif queue_policy(partition.queues[leaf].spec.properties).preemption == "disabled":
            why = "With preemption.policy disabled"
        elif guarantees.lanes(leaf) and not guarantees.is_exceeded(leaf, partition.units.signs):
            why = "Within resources.guaranteed"
        else:
            why = "Of higher priority, or beyond a fence (preemption.policy, priority.policy) or a full resources.max"
        spared.setdefault(why, []).append(leaf)
    sentences = [f"{why}: {some(names)}." for why, names in spared.items()]
    return " ".join(sentences) or "Pods of other schedulers, and those that require their node, are exempt."
