from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, Safeguard
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision
from hindcast.core.model.events.decisions import Unreserved
from hindcast.core.model.state import Pod, State
from hindcast.core.rules.blockers import first_blocker


class OneReservationPerNode(Fault):
    id = "YUNIKORN-2976"
    mechanism = (
        "A node takes one reservation, even from asks that can run nowhere else. When such an ask cancels "
        "an ordinary reservation, the partition's count is not lowered."
    )
    harms = ("starved", "idle", "partition.reservations")

    def skips(self, safeguard: Safeguard, pod: Pod, now_ns: int) -> bool:
        return safeguard is Safeguard.SHARE_REQUIRED_NODE

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if not isinstance(decision, Unreserved):
            return None
        pods = state.partitions[decision.partition].pods.values()
        tied = (pod for pod in pods if pod.spec.required_node == decision.node and pod.phase == "pending")
        displaced = any(pod.reserved_node is None and first_blocker(pod) is None for pod in tied)
        return PostingError(skipped=("partition",)) if displaced else None
