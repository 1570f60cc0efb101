from collections.abc import Sequence

from hindcast.core.faults.fault import Fault, PostingError, Window
from hindcast.core.model.events import Record, subjects
from hindcast.core.model.events.base import Decision, Posting
from hindcast.core.model.events.decisions import RolledBack
from hindcast.core.model.resources import COUNT
from hindcast.core.model.state import Partition, State


class FailedPlaceholderBind(Window):
    description = "a placeholder was rolled back"
    events = (RolledBack,)

    def enter(self, partition: Partition, record: Record) -> str | None:
        pod = partition.pods.get(subjects(record.event)[2] or "")
        return pod.key if pod and pod.spec.placeholder else None


class PlaceholderRollback(Fault):
    id = "YUNIKORN-3509"
    mechanism = (
        "The rollback takes the placeholder's size from the application's real total. Its placeholder "
        "total and the partition's count of placeholders stay as they were."
    )
    harms = ("app.placeholder", "app.allocated")
    window = FailedPlaceholderBind

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        if not isinstance(decision, RolledBack):
            return None
        spec = state.partitions[decision.partition].pods[decision.key].spec
        if not spec.placeholder:
            return None
        as_if_real = Posting("app", spec.app, "allocated", {name: -n for name, n in spec.resources.items()})
        return PostingError(
            extra=(as_if_real,),
            skipped=("app", "partition"),
            still_made=(
                Posting("app", spec.app, "pending", spec.resources),
                Posting("partition", decision.partition, "allocations", {COUNT: -1}),
            ),
        )
