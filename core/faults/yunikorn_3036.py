from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, release_behind
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision
from hindcast.core.model.events.decisions import Released
from hindcast.core.model.state import State


class QueueUnlinkedMidRelease(Fault):
    id = "YUNIKORN-3036"
    mechanism = (
        "The release of its last placeholder finishes an application, and another thread then unlinks it "
        "from its queue. The release looks the queue up only afterwards. In the model it is always too late."
    )
    harms = ("queue.allocated", "queue.preempting")
    tried_on_imports = False

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if not isinstance(decision, Released) or release_behind(step) is None:
            return None
        app = state.partitions[decision.partition].apps[decision.app]
        pod = app.pods[decision.key]
        is_last = pod.spec.placeholder and app.placeholder.recorded == pod.size
        finishes = app.state in ("Completing", "Failing") and decision.reason != "PLACEHOLDER_REPLACED"
        return PostingError(skipped=("queue",)) if is_last and finishes else None
