from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, Window
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Event
from hindcast.core.model.events.decisions import AppStateChanged
from hindcast.core.model.state import App, Partition, State


def _completes_while_counted(partition: Partition | None, event: Event) -> App | None:
    if partition and isinstance(event, AppStateChanged) and event.state == "Completed":
        app = partition.apps.get(event.app)
        return app if app and app.counted else None
    return None


class EndedWithAnAsk(Window):
    description = "an application completed, and its last pod to go was still pending"
    events = (AppStateChanged,)
    shown_by = "user.running"

    def enter(self, partition: Partition, record: Record) -> str | None:
        app = _completes_while_counted(partition, record.event)
        return app.id if app else None


class UserSlotLeak(Fault):
    id = "YUNIKORN-USER-SLOT"
    mechanism = (
        "An application leaves its user's and its group's count only when an allocation is released and "
        "nothing else is left. If the last thing to go is a pending ask, it completes and is still counted."
    )
    harms = ("user.running", "group.running")
    window = EndedWithAnAsk

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if _completes_while_counted(state.partitions.get(decision.partition), decision):
            return PostingError(skipped=("user", "group"))
        return None
