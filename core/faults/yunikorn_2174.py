from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, release_behind
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Posting
from hindcast.core.model.events.decisions import Released
from hindcast.core.model.resources import COUNT
from hindcast.core.model.state import State


class PlaceholderCountLeak(Fault):
    id = "YUNIKORN-2174"
    mechanism = (
        "A release counts a placeholder out of the partition only if it is a replacement, or releases the "
        "whole application. One that is deleted, preempted or timed out stays in the count."
    )
    harms = ("partition.placeholders",)

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if not isinstance(decision, Released) or (request := release_behind(step)) is None:
            return None
        pod = state.partitions[decision.partition].pods[decision.key]
        if pod.spec.placeholder and request.key and decision.reason != "PLACEHOLDER_REPLACED":
            return PostingError(extra=(Posting("partition", decision.partition, "placeholders", {COUNT: 1}),))
        return None
