from collections.abc import Iterator

from msgspec.structs import replace

from hindcast.core.faults.fault import Batch, Fault
from hindcast.core.model.asks import as_requested
from hindcast.core.model.events.base import Request
from hindcast.core.model.events.requests import AddNode, Release, RemoveNode
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import State

_BIND_NS = SECOND_NS  # how long the model takes a bind to be under way


class AssumedPodRevived(Fault):
    id = "YUNIKORN-3374"
    mechanism = (
        "The shim remembers the pods of a deleted node, even those whose bind was only under way. When the "
        "node comes straight back, it reports them all to the core as running there."
    )
    harms = ("pods",)
    tried_on_imports = False

    def makes_up(self, state: State, batch: Batch, position: int) -> Iterator[Request]:
        removal = batch.requests[position]
        if not isinstance(removal, RemoveNode) or removal.partition not in state.partitions:
            return
        if not _comes_later(AddNode, removal.node, batch, position):
            return
        for pod in state.partitions[removal.partition].placed.get(removal.node, {}).values():
            binding = not (pod.spec.recovered or pod.releasing) and batch.at_ns - pod.placed_ns <= _BIND_NS
            if binding and not _comes_later(Release, pod.key, batch, position):
                yield replace(as_requested(pod.spec), node=removal.node)


def _comes_later(kind: type[Request], name: str, batch: Batch, position: int) -> bool:
    return any(place > position and isinstance(request, kind) for place, request in batch.about(name).items())
