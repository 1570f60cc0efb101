from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, Window
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Event, Posting
from hindcast.core.model.events.decisions import AppRemoved, AppStateChanged
from hindcast.core.model.resources import COUNT
from hindcast.core.model.state import FINISHED, App, Partition, State


def _leaves_with_slot(partition: Partition, event: Event) -> App | None:
    if isinstance(event, AppRemoved) or (isinstance(event, AppStateChanged) and event.state in FINISHED):
        app = partition.apps.get(event.app)
        return app if app and app.holds_slot else None
    return None


class LeftWithoutRunning(Window):
    description = "an application that held a slot left without having run"
    events = (AppRemoved, AppStateChanged)
    shown_by = "state dump"

    def enter(self, partition: Partition, record: Record) -> str | None:
        app = _leaves_with_slot(partition, record.event)
        return app.id if app else None


class SlotLeak(Fault):
    id = "YUNIKORN-3530"
    mechanism = (
        "An Accepted application with a placeholder or a reservation takes a slot on its leaf and on "
        "every ancestor. If it leaves the queue without running, only the leaf's slot is given back."
    )
    harms = ("queue.slots",)
    window = LeftWithoutRunning

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        partition = state.partitions.get(decision.partition)
        app = _leaves_with_slot(partition, decision) if partition else None
        if app is None or app.queue is None:
            return None
        leaf_only = Posting("queue", app.queue, "slots", {COUNT: -1}, app=app.id)
        return PostingError(skipped=("queue",), still_made=(leaf_only,))
