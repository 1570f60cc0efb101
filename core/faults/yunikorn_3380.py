from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, release_behind
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision
from hindcast.core.model.events.decisions import AskRemoved, Released, SwapCancelled
from hindcast.core.model.state import State


class ReleaseAllSkipsUser(Fault):
    id = "YUNIKORN-3380"
    mechanism = (
        "A release that names no pod frees all of an application's allocations, but tells its user's and "
        "its group's trackers only if no ask was pending."
    )
    harms = ("user.allocated", "group.allocated", "user.running", "group.running")

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if not isinstance(decision, Released) or (request := release_behind(step)) is None or request.key:
            return None
        # Our scheduler removes the asks first. One that was replacing a placeholder was not pending.
        removed = {record.event.key for record in step if isinstance(record.event, AskRemoved)}
        removed -= {record.event.key for record in step if isinstance(record.event, SwapCancelled)}
        was_pending = removed or state.partitions[decision.partition].apps[decision.app].pending.recorded
        return PostingError(skipped=("user", "group")) if was_pending else None
