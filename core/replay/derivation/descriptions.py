"""What Kubernetes' objects in an imported log say about the pods and nodes that a re-run asks for."""

from msgspec.structs import replace

from hindcast.core.model.cluster import Held, described, updated
from hindcast.core.model.constraints import Constraints, Taint, Toleration
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.model.events.requests import AddNode

_PASSING_TAINTS = "node.kubernetes.io/"  # not ready, cordoned, short of disk and the like


class Descriptions:
    """Filled in the first pass, so that a list taken at the end describes what came before it."""

    def __init__(self) -> None:
        self._pods: dict[str, PodSeen] = {}  # as each was when it was bound, or when it was last seen
        self._first_nodes: dict[str, NodeSeen] = {}
        self._taints: dict[str, set[Taint]] = {}  # all that each node was ever seen with
        self._placements: dict[str, str] = {}  # nodes, by key
        self.passed_over: set[str] = set()  # keys; see `unknown_constraints.py`

    def note_pod(self, seen: PodSeen) -> None:
        known = self._pods.get(seen.key)
        if known is None or known.node is None or known.constraints is None:
            self._pods[seen.key] = replace(updated(known, seen) if known else seen, terminating=None)

    def note_node(self, seen: NodeSeen) -> None:
        self._first_nodes.setdefault(seen.node, seen)
        self._taints.setdefault(seen.node, set()).update(seen.taints or ())

    def note_placement(self, key: str, node: str | None) -> None:
        if node:
            self._placements[key] = node

    def knows_constraints(self, key: str) -> bool:
        """A pod does not say where its volumes can be reached, nor which nodes its constraints accept."""
        seen = self._pods.get(key)
        return bool(self._first_nodes and seen and seen.constraints is not None and not seen.claims)

    def of_pod(self, held: Held) -> Held:
        seen = self._pods.get(held.key)
        if seen and not self._first_nodes:
            # The nodes' labels are unknown, so a rule that reads them would rule out every node.
            ports = seen.constraints and Constraints(host_ports=seen.constraints.host_ports)
            seen = replace(seen, node_selector=None, constraints=ports)
        held = described(held, seen) if seen else held
        if held.key in self.passed_over:
            return replace(held, constraints=replace(held.constraints or Constraints(), node_affinity=()))
        if held.constraints is None and (taints := self._taints.get(self._placements.get(held.key, ""))):
            keys = sorted({taint.key for taint in taints})  # it ran there, so it tolerates them
            return replace(held, constraints=Constraints(tolerations=tuple(map(Toleration, keys))))
        return held

    def of_node(self, request: AddNode, latest: NodeSeen | None) -> AddNode:
        """`latest` is how the node was last seen before the request, if it was."""
        if latest is None and (first := self._first_nodes.get(request.node)):
            lasting = (taint for taint in first.taints or () if not taint.key.startswith(_PASSING_TAINTS))
            latest = replace(first, taints=tuple(lasting))
        if latest is None:
            return request
        return replace(request, attributes=latest.labels or request.attributes, taints=latest.taints or ())
