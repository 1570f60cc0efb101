"""What the kinds of preemption agree on."""

from collections.abc import Callable, Iterable

from hindcast.core.model.events.decisions import PreemptionTried, Releasing
from hindcast.core.model.resources import Mask
from hindcast.core.model.state import Pod
from hindcast.core.scheduler.context import DecisionContext

Spares = Callable[[Pod], bool]  # whether a pod that is being released already is left alone


def always(pod: Pod) -> bool:
    return True


def can_be_victim(pod: Pod, needed: Mask, spares: Spares = always) -> bool:
    """Opting out only changes the order; it is not immunity."""
    return (
        pod.phase == "allocated"
        and not (pod.releasing and spares(pod))
        and pod.spec.required_node is None
        and bool(pod.app.partition.units.positive(pod.size) & needed)
    )


def evict(context: DecisionContext, victims: Iterable[Pod], asker: Pod | None) -> None:
    if asker is not None:
        context.decide(PreemptionTried(asker.key, asker.app.id, True, partition=asker.app.partition.name))
    for victim in victims:
        context.decide(
            Releasing(
                victim.key,
                victim.app.id,
                victim.node,
                "PREEMPTED_BY_SCHEDULER",
                asker.key if asker else None,
                partition=victim.app.partition.name,
            )
        )
