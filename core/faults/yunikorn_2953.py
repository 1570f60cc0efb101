from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Posting
from hindcast.core.model.events.decisions import Releasing, TimerEnded
from hindcast.core.model.resources import COUNT
from hindcast.core.model.state import State
from hindcast.core.rules.limits import is_winding_down


class PlaceholderCountedTwice(Fault):
    id = "YUNIKORN-2953"
    mechanism = (
        "When a gang times out before it is complete, every placeholder is counted as timed out at once. "
        "Those that were allocated are counted again when their release is confirmed."
    )
    harms = ("app.unreplaced",)

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if not isinstance(decision, Releasing) or not step or not isinstance(step[0].event, TimerEnded):
            return None
        pod = state.partitions[decision.partition].pods[decision.key]
        if decision.reason != "TIMEOUT" or not pod.spec.placeholder or not is_winding_down(pod.app):
            return None
        too_soon = Posting("app", pod.app.id, "unreplaced", {COUNT: -1}, task_group=pod.spec.task_group)
        return PostingError(extra=(too_soon,))
