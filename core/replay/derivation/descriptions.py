"""What Kubernetes' objects in an imported log say about the pods and nodes that a re-run asks for."""

from msgspec.structs import replace

from hindcast.core.model.cluster import Held, described, updated
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.model.events.requests import AddNode

_PASSING_TAINTS = "node.kubernetes.io/"  # not ready, cordoned, short of disk and the like


class Descriptions:
    """Filled in the first pass, so that a list taken at the end describes what came before it."""

    def __init__(self) -> None:
        self._pods: dict[str, PodSeen] = {}  # as each was when it was bound, or when it was last seen
        self._first_nodes: dict[str, NodeSeen] = {}

    def note_pod(self, seen: PodSeen) -> None:
        known = self._pods.get(seen.key)
        if known is None or known.node is None or known.constraints is None:
            self._pods[seen.key] = replace(updated(known, seen) if known else seen, terminating=None)

    def note_node(self, seen: NodeSeen) -> None:
        self._first_nodes.setdefault(seen.node, seen)

    def of_pod(self, held: Held) -> Held:
        seen = self._pods.get(held.key)
        return described(held, seen) if seen else held

    def of_node(self, request: AddNode, latest: NodeSeen | None) -> AddNode:
        """`latest` is how the node was last seen before the request, if it was."""
        if latest is None and (first := self._first_nodes.get(request.node)):
            lasting = (taint for taint in first.taints or () if not taint.key.startswith(_PASSING_TAINTS))
            latest = replace(first, taints=tuple(lasting))
        if latest is None:
            return request
        return replace(request, attributes=latest.labels or request.attributes, taints=latest.taints or ())
