"""Making room for an ask that is pinned to a node. Guarantees, fences and delays do not apply."""

from functools import partial

from hindcast.core.faults.fault import Safeguard
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import recorded, room
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.ordering import Key, newest_first
from hindcast.core.scheduler.preemption.victims import can_be_victim, evict


def _order(pod: Pod) -> Key:
    spec = pod.spec
    protection = 2 if spec.originator else 0 if spec.preemptible else 1
    return (
        protection,
        spec.priority,
        newest_first(pod),
        sorted(spec.resources.values(), reverse=True),
        pod.key,
    )


def preempt(context: DecisionContext, ask: Pod, node: Node) -> bool:
    units = node.partition.units
    needed = units.positive(ask.size)
    on_node = node.partition.placed.get(node.id, {}).values()
    spares = partial(context.applies, Safeguard.NO_SECOND_PREEMPTION)
    candidates = [
        pod
        for pod in on_node
        if pod.spec.priority <= ask.spec.priority and can_be_victim(pod, needed, spares)
    ]
    victims, freed = [], 0
    for pod in sorted(candidates, key=_order):
        if units.fits(ask.size, freed, needed):
            break
        victims.append(pod)
        freed += pod.size
    # A node that would stay overcommitted in any type is left alone, even one that the ask does not use.
    if not victims or units.positive(ask.size - freed - room(node, recorded)):
        return False
    evict(context, victims, ask)
    return True
