from collections.abc import Sequence

from msgspec.structs import replace

from hindcast.core.faults.fault import Fault, PostingError, Window
from hindcast.core.model.events import Record, subjects
from hindcast.core.model.events.base import Decision, Event, Posting
from hindcast.core.model.events.decisions import Allocated
from hindcast.core.model.state import Partition, Pod, State


def _placed_elsewhere(partition: Partition | None, event: Event) -> Pod | None:
    """The pod, if the event places it on another node than the one it reserved."""
    if partition and isinstance(event, Allocated) and event.how == "scheduled":
        pod = partition.pods.get(event.key)
        if pod and pod.reserved_node not in (None, event.node):
            return pod
    return None


class PlacedElsewhere(Window):
    description = "a pod that had reserved one node was placed on another"
    events = (Allocated,)
    shown_by = "node.allocated"

    def enter(self, partition: Partition, record: Record) -> str | None:
        pod = _placed_elsewhere(partition, record.event)
        return pod.key if pod else None


class WrongNode(Fault):
    id = "YUNIKORN-2978"
    mechanism = (
        "When a reserved ask fits on another node, that node is charged, but the commit writes the "
        "reserved node's name on the allocation. Its release then goes to a node that never listed it."
    )
    harms = ("node.allocated",)
    window = PlacedElsewhere

    def rewrite(self, state: State, decision: Decision) -> Decision:
        pod = _placed_elsewhere(state.partitions.get(decision.partition), decision)
        return replace(decision, node=pod.reserved_node) if pod else decision

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        pod = _placed_elsewhere(state.partitions.get(decision.partition), decision)
        if pod is None or (node := subjects(decision)[1]) is None:
            return None
        charge = Posting("node", node, "allocated", pod.spec.resources, key=pod.key, app=pod.app.id)
        return PostingError(extra=(charge,), skipped=("node",))
