from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, release_behind
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Posting
from hindcast.core.model.events.decisions import Released
from hindcast.core.model.resources import COUNT
from hindcast.core.model.state import State


class UncountedPlaceholder(Fault):
    id = "YUNIKORN-2926"
    mechanism = (
        "A task group does not count a placeholder as gone if anything but the gang's timer times it out, "
        "as when it is too small for its real pod. Nor does it if the whole application is released, or a "
        "replacement is confirmed with no real pod attached."
    )
    harms = ("app.unreplaced",)

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if not isinstance(decision, Released) or (request := release_behind(step)) is None:
            return None
        partition = state.partitions[decision.partition]
        pod = partition.pods[decision.key]
        # A gang timer that is still set has not fired, so something else timed the placeholder out.
        missed = (
            not request.key
            or (decision.reason == "TIMEOUT" and ("gang", pod.app.id) in partition.timers)
            or (decision.reason == "PLACEHOLDER_REPLACED" and pod.partner is None)
        )
        if not (pod.spec.placeholder and missed):
            return None
        kept = Posting("app", pod.app.id, "unreplaced", {COUNT: 1}, task_group=pod.spec.task_group)
        return PostingError(extra=(kept,))
