from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, Safeguard
from hindcast.core.model.books import levels
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Posting
from hindcast.core.model.events.decisions import Releasing
from hindcast.core.model.state import Pod, State


class VictimPreemptedTwice(Fault):
    id = "YUNIKORN-3003"
    mechanism = (
        "Queue preemption does not pass over a victim whose release is still unconfirmed. Each choice adds "
        "its size to what its queues are preempting, and the one release takes that off once."
    )
    harms = ("queue.preempting", "lifecycle")

    def skips(self, safeguard: Safeguard, pod: Pod, now_ns: int) -> bool:
        return safeguard is Safeguard.NO_SECOND_QUEUE_PREEMPTION and pod.releasing == "PREEMPTED_BY_SCHEDULER"

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if not isinstance(decision, Releasing):
            return None
        pod = state.partitions[decision.partition].pods[decision.key]
        if not decision.reason == pod.releasing == "PREEMPTED_BY_SCHEDULER":
            return None
        again = (Posting("queue", path, "preempting", pod.spec.resources) for path in levels(pod.app.queue))
        return PostingError(extra=tuple(again))
