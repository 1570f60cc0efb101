"""Quota preemption: some time after a queue is found above its maximum, it is cut back."""

from functools import partial

from hindcast.core.config.properties import queue_policy
from hindcast.core.faults.fault import Safeguard
from hindcast.core.model.books import levels
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events.decisions import TimerEnded, TimerSet
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.model.state import App, Partition, Pod, Queue
from hindcast.core.rules.limits import path_of
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.ordering import Key
from hindcast.core.scheduler.preemption.victims import can_be_victim, evict

HOUR_NS = 3600 * SECOND_NS


def _delay_ns(partition: Partition, spec: QueueSpec) -> int:
    enabled = partition.spec.quota_preemption and not spec.dynamic
    return queue_policy(spec.properties).quota_preemption_delay_ns if enabled else 0


def _is_over(queue: Queue) -> bool:
    return queue.maximum is not None and not queue.partition.units.fits(
        queue.allocated.recorded, *queue.maximum
    )


def _update_deadline(context: DecisionContext, queue: Queue, start: bool, shift_ns: int = 0) -> None:
    partition = queue.partition
    timer, delay_ns = partition.timers.get(("quota", queue.path)), _delay_ns(partition, queue.spec)
    if not delay_ns or not _is_over(queue):
        if timer is not None:
            context.decide(TimerEnded("quota", queue.path, partition=partition.name))
    elif shift_ns if timer else start:
        due_ns = max(context.now_ns, timer.due_ns + shift_ns) if timer else context.now_ns + delay_ns
        context.decide(TimerSet("quota", queue.path, due_ns, partition=partition.name))


def set_deadlines(context: DecisionContext, app: App) -> None:
    """After a forced allocation or a resize, which no limit stops."""
    for queue in reversed(path_of(app)) if app.partition.spec.quota_preemption else ():  # parents fire first
        _update_deadline(context, queue, start=True)


def clear_deadlines(context: DecisionContext, app: App) -> None:
    for queue in path_of(app):
        _update_deadline(context, queue, start=False)


def review_deadlines(context: DecisionContext, partition: Partition, before: dict[str, QueueSpec]) -> None:
    for path, old in sorted(before.items()):
        queue = partition.queues[path]
        old_delay_ns, old_maximum = _delay_ns(partition, old), old.max_resources or {}
        maximum = queue.spec.max_resources or {}
        # A type that is not listed counts as 0 here, so a first maximum is not a lower one.
        changes = [maximum.get(name, 0) - old_maximum.get(name, 0) for name in maximum | old_maximum]
        lowered, raised = any(change < 0 for change in changes), any(change > 0 for change in changes)
        shift_ns = 0 if lowered and raised else _delay_ns(partition, queue.spec) - old_delay_ns
        _update_deadline(context, queue, not raised and (lowered or not old_delay_ns), shift_ns)


def deadline_reached(context: DecisionContext, queue: Queue) -> None:
    """Victims already on their way out count as gone, so a parent's cut spares its children another."""
    target, partition = _above(queue, queue.spec.max_resources or {}), queue.partition
    for name in target:
        guaranteed = (partition.queues[path] for path in levels(queue.path))
        excesses = [_above(level, level.spec.guaranteed or {}).get(name, 0) for level in guaranteed]
        if any(excesses):
            target[name] = min(target[name], max(excesses))
    _cut(context, queue, target)


def _usage(queue: Queue) -> Quantities:
    return queue.partition.units.unpack(queue.allocated.recorded - queue.preempting.recorded)


def _above(queue: Queue, limit: Quantities) -> Quantities:
    return {name: used - limit[name] for name, used in _usage(queue).items() if used > limit.get(name, used)}


def _weight(queue: Queue) -> Quantities:
    """Its part in a parent's cut. Once it is above its guarantee in any type, a shortfall weighs too."""
    used, guarantee = _usage(queue), queue.spec.guaranteed
    if not guarantee:
        return used
    if not _above(queue, guarantee):
        return {}
    return {name: abs(used.get(name, 0) - amount) for name, amount in guarantee.items()}


def _cut(context: DecisionContext, queue: Queue, target: Quantities) -> None:
    if not any(target.values()):
        return
    if queue.spec.leaf:
        return _cut_leaf(context, queue, target)
    children = [child for _, child in sorted(queue.partition.queues.items()) if child.parent == queue.path]
    weights = {child: _weight(child) for child in children}
    totals = {name: sum(its.get(name, 0) for its in weights.values()) or 1 for name in target}
    for child, its in weights.items():
        _cut(
            context, child, {name: target[name] * its[name] // totals[name] for name in target if name in its}
        )


def _cut_leaf(context: DecisionContext, leaf: Queue, target: Quantities) -> None:
    partition, maximum = leaf.partition, leaf.spec.max_resources or {}
    lanes, left = partition.units.mask(target), partition.units.pack(target)

    def order(pod: Pod) -> Key:
        spec = pod.spec
        targeted = len(spec.resources.keys() & target) / len(spec.resources)
        shares = sorted(
            (spec.resources.get(name, 0) / (maximum.get(name) or 1) for name in target), reverse=True
        )
        return (
            spec.preemptible,
            not spec.originator,
            -targeted,
            spec.priority,
            -(pod.created_ns // HOUR_NS),
            shares,
            pod.key,
        )

    victims, spares = [], partial(context.applies, Safeguard.NO_SECOND_PREEMPTION)
    in_leaf = (pod for pod in partition.pods.values() if pod.app.queue == leaf.path)
    for pod in sorted((pod for pod in in_leaf if can_be_victim(pod, lanes, spares)), key=order):
        if partition.units.fits(pod.size, left, lanes):
            victims.append(pod)
            left -= pod.size
    evict(context, victims, None)
