"""`starved`: no reservation keeps more important work from preempting for ever.

Preemption passes over a reserved node. So an ask that is within its guarantee must first cancel the
reservations of lower priority that have outlived their timeout. Only its first attempt is in the log, and
so only that is judged.
"""

from hindcast.core.invariants import fit
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import levels
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Partition, Pod, State


class StaleReservations:
    def __init__(self, state: State) -> None:
        self._state = state
        self._holders: list[Pod] = []
        self._listed_at: object = None  # thousands of asks can fail at one instant, and one list serves all

    def check_failed_attempt(self, ask: Pod) -> Violation | None:
        partition = ask.app.partition
        for holder in self._stale_holders(partition) if partition.reservations.recounted else ():
            node = partition.nodes.get(holder.reserved_node or "")
            outranked = holder.spec.priority < ask.spec.priority and not holder.triggered_preemption
            if node and outranked and node.schedulable and fit.is_large_enough(ask, node):
                return _shut_out(ask, holder) if _is_within_guarantees(ask) else None
        return None

    def _stale_holders(self, partition: Partition) -> list[Pod]:
        now_ns, settings = self._state.now_ns, self._state.settings
        if self._listed_at != (moment := (partition, now_ns, partition.reservations.recounted)):
            longest_ns = round((settings.reservation_delay_s + settings.reservation_timeout_s) * SECOND_NS)
            self._listed_at = moment
            self._holders = [
                pod
                for node in partition.nodes.values()
                if node.reservations
                for pod in node.reservations.values()
                if pod.spec.required_node is None and now_ns - pod.created_ns > longest_ns + 1
            ]
        return self._holders


def _is_within_guarantees(ask: Pod) -> bool:
    """All of those on its path, which is stricter than the scheduler needs."""
    queues = filter(None, map(ask.app.partition.queues.get, levels(ask.app.queue)))
    return not any(
        fit.exceeded_type(ask, queue.allocated.recounted, queue.spec.guaranteed or {}, None)
        for queue in queues
    )


def _shut_out(ask: Pod, holder: Pod) -> Violation:
    return Violation(
        invariant="starved",
        rule="shut-out",
        message=(
            f"{ask.key} is within its guarantee but cannot preempt on {holder.reserved_node}, "
            f"which {holder.key} has reserved at a lower priority for too long"
        ),
        partition=ask.app.partition.name,
        app_id=ask.app.id,
        node_id=holder.reserved_node,
        alloc_key=ask.key,
        queue=ask.app.queue,
    )
