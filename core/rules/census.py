"""How many pods of some kind stand in each domain.

A *domain* is the nodes that share the value of one label, such as a zone. Host ports, pod affinity and
topology spread all come down to such counts, and a `DomainTally` holds one of them. It is counted when it is
first asked for, and from then on it follows the pods that come and go. Both steps look only at the pods
that could match, by way of a label that the selector demands.

A pod *stands* on a node from its allocation until it ends, whichever scheduler placed it. A gang member
takes its placeholder's place as soon as their swap begins.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from hindcast.core.model.constraints import NAMESPACE_NAME, Constraints, Labels, PodTerm, Selector
from hindcast.core.model.events.decisions import AskAdded, NodeCharged
from hindcast.core.model.state import Charge, Node, Partition, Pod
from hindcast.core.rules.labels import matches

Described = AskAdded | NodeCharged
# Something that every pod in a tally has: a label, or a host port. None if there is no such thing.
Mark = tuple[str, str] | int | None

DEFAULT_NAMESPACE = "default"
_SPARE_TALLIES = 256  # most are of workloads that have gone, and a tally is cheap to count again


@dataclass(slots=True, eq=False)
class DomainTally:
    counts: dict[str, int] = field(default_factory=dict)  # by domain; none is zero
    changes: int = 0
    falls: int = 0  # how many of the changes lowered a count

    def add(self, domain: str | None, sign: int) -> None:
        if domain is not None:
            if count := self.counts.get(domain, 0) + sign:
                self.counts[domain] = count
            else:
                del self.counts[domain]
            self.changes += 1
            self.falls += sign < 0


class _Question(NamedTuple):
    tally: DomainTally
    includes: Callable[[Described], bool]
    domain_of: Callable[[Node], str | None]


class _Standing(NamedTuple):
    pod: Described
    node: Node
    node_labels: Labels  # as they were when the pod was counted


class Census:
    def __init__(self, partition: Partition) -> None:
        self.partition = partition
        self.generation = 0  # rises when the tallies are dropped, and stop following the pods
        self._changed: dict[DomainTally, None] = {}
        self._emptied: list[tuple[Mark, PodTerm]] = []
        self._standing: dict[Pod | Charge, _Standing] = {}
        self._marked: dict[Mark, dict[Pod | Charge, None]] = {}
        self._tallies: dict[Hashable, DomainTally] = {}
        self._questions: dict[Mark, list[_Question]] = {}
        self._anti_affinities: dict[
            Mark, dict[PodTerm, DomainTally]
        ] = {}  # where the pods that have each stand
        for holder in _holders_in(partition):
            self.follow(holder)

    def tally(
        self,
        name: Hashable,
        marks: Iterable[Mark],
        includes: Callable[[Described], bool],
        domain_of: Callable[[Node], str | None],
    ) -> DomainTally:
        """Calls with equal names must mean the same. A pod that it includes has exactly one of the marks."""
        tally = self._tallies.get(name)
        if tally is None:
            tally = self._tallies[name] = DomainTally()
            for mark in marks:
                self._questions.setdefault(mark, []).append(_Question(tally, includes, domain_of))
                for holder in self._marked.get(mark, ()):
                    pod, node, _ = self._standing[holder]
                    if includes(pod):
                        tally.add(domain_of(node), 1)
        return tally

    def nodes_by(self, name: Hashable, domain_of: Callable[[Node], str | None]) -> DomainTally:
        """How many nodes each domain has."""
        tally = self._tallies.get(name)
        if tally is None:
            tally = self._tallies[name] = DomainTally()
            for node in self.partition.nodes.values():
                tally.add(domain_of(node), 1)
        return tally

    def anti_affinities_against(self, pod: Described) -> Iterator[tuple[PodTerm, DomainTally]]:
        """The terms of standing pods that match this one, each with the domains that it closes."""
        for mark in _marks_of(pod) if self._anti_affinities else ():
            for term, tally in self._anti_affinities.get(mark, {}).items():
                if self.is_sought(term, pod):
                    yield term, tally

    def is_sought(self, term: PodTerm, pod: Described) -> bool:
        """For a term that has been through `anchored`."""
        namespace = namespace_of(pod)
        if namespace not in term.namespaces:
            labels = self.partition.namespaces.get(namespace, {})
            if not matches(term.namespace_selector, labels | {NAMESPACE_NAME: namespace}):
                return False
        return matches(term.selector, pod.labels or {})

    def follow(self, holder: Pod | Charge) -> None:
        """Count a pod as it now is."""
        node = _node_of(holder)
        known = self._standing.get(holder)
        if known is not None and known.node is node and known.pod is holder.spec:
            return
        self._leave_out(holder)
        if node is not None:
            standing = self._standing[holder] = _Standing(holder.spec, node, node.attributes)
            for mark in _marks_of(holder.spec):
                self._marked.setdefault(mark, {})[holder] = None
            self._count(standing, 1)

    @contextmanager
    def without(self, pod: Pod) -> Iterator[None]:
        """For a question about the cluster as it would be once the pod has gone."""
        changed, self._changed = self._changed, {}
        self._leave_out(pod)
        try:
            yield
        finally:
            self.follow(pod)
            self._changed = changed

    def _leave_out(self, holder: Pod | Charge) -> None:
        if (standing := self._standing.pop(holder, None)) is not None:
            for mark in _marks_of(standing.pod):
                del self._marked[mark][holder]
                if not self._marked[mark]:
                    del self._marked[mark]
            self._count(standing, -1)

    def follow_node(self, node: Node) -> None:
        """It has come or gone, or its labels or taints have changed."""
        self.drop_tallies()
        if node.allocated.recorded or node.occupied.recorded:  # a new node has nothing to count again
            for holder in [holder for holder, standing in self._standing.items() if standing.node is node]:
                self._leave_out(holder)
                self.follow(holder)

    def drop_tallies(self) -> None:
        self._tallies, self._questions = {}, {}
        self.generation += 1

    def end_step(self) -> Iterable[DomainTally]:
        """Let go of what is no longer needed, and return the tallies that have changed."""
        if len(self._tallies) > _SPARE_TALLIES + len(self.partition.pods):
            self.drop_tallies()
        while self._emptied:
            mark, term = self._emptied.pop()
            terms = self._anti_affinities.get(mark, {})
            if term in terms and not terms[term].counts:
                del terms[term]
                if not terms:
                    del self._anti_affinities[mark]
        changed, self._changed = self._changed, {}
        return changed

    def _count(self, standing: _Standing, sign: int) -> None:
        pod, node, node_labels = standing
        for mark in _marks_of(pod) if self._questions else ():
            for tally, includes, domain_of in self._questions.get(mark, ()):
                if includes(pod):
                    tally.add(domain_of(node), sign)
                    self._changed[tally] = None
        for own_term in pod.constraints.pod_anti_affinity if pod.constraints else ():
            term = anchored(own_term, pod)
            for mark in marks_for(term.selector) if term.topology_key in node_labels else ():
                tally = self._anti_affinities.setdefault(mark, {}).setdefault(term, DomainTally())
                tally.add(node_labels[term.topology_key], sign)
                self._changed[tally] = None
                if not tally.counts:
                    self._emptied.append((mark, term))


def involves_neighbours(constraints: Constraints | None) -> bool:
    return constraints is not None and bool(
        constraints.host_ports
        or constraints.pod_affinity
        or constraints.pod_anti_affinity
        or constraints.spread
    )


def census_of(partition: Partition) -> Census | None:
    """None if no pod has a constraint that needs one."""
    return (
        Census(partition)
        if any(involves_neighbours(each.spec.constraints) for each in _holders_in(partition))
        else None
    )


def namespace_of(pod: Described) -> str:
    return pod.namespace or DEFAULT_NAMESPACE


def anchored(term: PodTerm, owner: Described) -> PodTerm:
    """The term with its namespaces spelled out, so that it means the same whoever has it."""
    if term.namespaces or term.namespace_selector is not None:
        return term
    return PodTerm(term.topology_key, term.selector, (namespace_of(owner),))


def marks_for(selector: Selector | None) -> list[Mark]:
    """Every pod that the selector matches has exactly one of these."""
    demanded = next((each for each in selector or () if each.operator == "In"), None)
    return [None] if demanded is None else [(demanded.key, value) for value in dict.fromkeys(demanded.values)]


def _holders_in(partition: Partition) -> list[Pod | Charge]:
    return [*partition.pods.values(), *partition.charges.values()]


def _marks_of(pod: Described) -> list[Mark]:
    marks: list[Mark] = [None, *(pod.labels or {}).items()]
    if pod.constraints and pod.constraints.host_ports:
        marks += dict.fromkeys(each.port for each in pod.constraints.host_ports)
    return marks


def _node_of(holder: Pod | Charge) -> Node | None:
    if holder.gone:
        return None
    if isinstance(holder, Charge):
        return holder.partition.nodes.get(holder.spec.node) if holder.spec.foreign else None
    if holder.phase == "pending" or (holder.phase == "allocated" and holder.partner is not None):
        return None
    return holder.app.partition.nodes.get(holder.node or "")
