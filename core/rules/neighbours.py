"""The constraints that depend on other pods: host ports, pod affinity and anti-affinity, and spread.

They are Kubernetes' filters NodePorts, InterPodAffinity and PodTopologySpread. Unlike room, they can be
satisfied by a placement as well as by a release.
"""

from collections.abc import Hashable, Iterable
from operator import attrgetter
from typing import NamedTuple

from hindcast.core.model.constraints import ANY_ADDRESS, Constraints, HostPort, PodTerm, Spread
from hindcast.core.model.events.decisions import AskAdded
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.census import (
    Census,
    Described,
    DomainTally,
    anchored,
    involves_neighbours,
    marks_for,
    namespace_of,
)
from hindcast.core.rules.labels import matches
from hindcast.core.rules.nodes import Refusal, label_refusal, node_refusal, untolerated

_NO_CONSTRAINTS = Constraints()


def ports_clash(ask: Described, other: Described) -> bool:
    return any(_uses(other, port) for port in (ask.constraints or _NO_CONSTRAINTS).host_ports)


def _uses(pod: Described, wanted: HostPort) -> bool:
    return any(
        (held.port, held.protocol) == (wanted.port, wanted.protocol)
        and (held.address == wanted.address or ANY_ADDRESS in (held.address, wanted.address))
        for held in (pod.constraints or _NO_CONSTRAINTS).host_ports
    )


class _SpreadRule(NamedTuple):
    rule: Spread
    pods: DomainTally
    nodes: DomainTally  # those that count, which give the domains that have no pod yet
    counts_itself: bool


class Neighbours:
    """What the pods around each node mean for one ask. It reads the census as that changes."""

    def __init__(self, census: Census, pod: Pod) -> None:
        self._census, self._generation = census, census.generation
        ask, constraints = pod.spec, pod.spec.constraints or _NO_CONSTRAINTS
        self._ports = {port: self._holders_of(port) for port in constraints.host_ports}
        wanted = tuple(anchored(term, ask) for term in constraints.pod_affinity)
        self._wanted = tuple((term.topology_key, self._pods(wanted, term.topology_key)) for term in wanted)
        self._may_be_first = all(census.is_sought(term, ask) for term in wanted)
        self._shunned: tuple[tuple[str, DomainTally, Refusal], ...] = (
            *(
                (
                    term.topology_key,
                    self._pods((anchored(term, ask),), term.topology_key),
                    "pod anti-affinity",
                )
                for term in constraints.pod_anti_affinity
            ),
            *(
                (term.topology_key, tally, "another pod's anti-affinity")
                for term, tally in census.anti_affinities_against(ask)
            ),
        )
        self._spreads = tuple(self._spread(ask, constraints, rule) for rule in constraints.spread)
        self._least: dict[
            DomainTally, tuple[int, int]
        ] = {}  # when a spread's minimum was found, and what it was

    @property
    def name(self) -> Hashable:
        """Equal for two asks that are refused on the same nodes, for as long as both are current."""
        return self._generation, *self._ports, self._wanted, self._may_be_first, self._shunned, self._spreads

    @property
    def is_current(self) -> bool:
        """Even so, it knows nothing of an anti-affinity that came after it, and so may refuse too little."""
        return self._generation == self._census.generation

    @property
    def tallies(self) -> tuple[DomainTally, ...]:
        """Those that its verdicts depend on."""
        terms = [tally for _, tally in self._wanted] + [tally for _, tally, _ in self._shunned]
        return tuple(
            dict.fromkeys((*self._ports.values(), *terms, *(spread.pods for spread in self._spreads)))
        )

    def version(self) -> int:
        """While this stays the same, no node that it refused has become acceptable."""
        return (
            sum(tally.falls for tally in self._ports.values())
            + sum(tally.falls for _, tally, _ in self._shunned)
            + sum(tally.changes for _, tally in self._wanted)
            + sum(spread.pods.changes for spread in self._spreads)
        )

    def refusal(self, node: Node, *, ports: bool = True) -> Refusal | None:
        labels = node.attributes
        for tally in self._ports.values() if ports else ():
            if node.id in tally.counts:
                return "host port"
        if self._wanted and not self._has_company(node):
            return "pod affinity"
        for key, tally, refusal in self._shunned:
            if labels.get(key) in tally.counts:
                return refusal
        for spread in self._spreads:
            if (domain := labels.get(spread.rule.topology_key)) is None:
                return "topology spread"
            after = spread.pods.counts.get(domain, 0) + spread.counts_itself
            if after - self._minimum(spread) > spread.rule.max_skew:
                return "topology spread"
        return None

    def ports_held(self, node: Node, leaving: Iterable[Pod]) -> bool:
        """Whether any pod on the node, other than those leaving, uses a host port that the ask needs."""
        return any(
            tally.counts.get(node.id, 0) > sum(_uses(pod.spec, port) for pod in leaving)
            for port, tally in self._ports.items()
        )

    def _has_company(self, node: Node) -> bool:
        labels = node.attributes
        if all(labels.get(key) in tally.counts for key, tally in self._wanted):
            return True
        # The first of a set of pods that want each other has to go somewhere.
        return self._may_be_first and all(key in labels and not tally.counts for key, tally in self._wanted)

    def _minimum(self, spread: _SpreadRule) -> int:
        pods, domains = spread.pods, len(spread.nodes.counts)
        if domains < spread.rule.min_domains or len(pods.counts) < domains:
            return 0
        least = self._least.get(pods)
        if least is None or least[0] != pods.changes:
            least = self._least[pods] = pods.changes, min(pods.counts.values(), default=0)
        return least[1]

    def _holders_of(self, port: HostPort) -> DomainTally:
        return self._census.tally(port, [port.port], lambda pod: _uses(pod, port), attrgetter("id"))

    def _pods(self, terms: tuple[PodTerm, ...], key: str) -> DomainTally:
        """Those that match all the terms."""
        is_sought = self._census.is_sought
        return self._census.tally(
            (terms, key),
            marks_for(terms[0].selector),
            lambda pod: all(is_sought(term, pod) for term in terms),
            lambda node: node.attributes.get(key),
        )

    def _spread(self, ask: AskAdded, constraints: Constraints, rule: Spread) -> _SpreadRule:
        census, namespace = self._census, namespace_of(ask)
        keys = frozenset(each.topology_key for each in constraints.spread)

        def domain_of(node: Node) -> str | None:
            counted = (
                keys <= node.attributes.keys()
                and not (rule.honor_affinity and label_refusal(ask, node))
                and not (rule.honor_taints and untolerated(constraints, node))
            )
            return node.attributes[rule.topology_key] if counted else None

        def includes(pod: Described) -> bool:
            in_scope = bool(rule.selector) and namespace_of(pod) == namespace and not pod.terminating
            return in_scope and matches(rule.selector, pod.labels or {})

        which_nodes = (
            rule.topology_key,
            keys,
            rule.honor_affinity and (frozenset((ask.node_selector or {}).items()), constraints.node_affinity),
            rule.honor_taints and constraints.tolerations,
        )
        return _SpreadRule(
            rule,
            census.tally(
                (which_nodes, namespace, rule.selector), marks_for(rule.selector), includes, domain_of
            ),
            census.nodes_by(which_nodes, domain_of),
            matches(rule.selector, ask.labels or {}),
        )


def neighbours_in(census: Census | None, pod: Pod) -> Neighbours | None:
    """None if no other pod matters to the ask."""
    if census is None:
        return None
    if involves_neighbours(pod.spec.constraints) or any(census.anti_affinities_against(pod.spec)):
        return Neighbours(census, pod)
    return None


def refusal_of(pod: Pod, node: Node, neighbours: Neighbours | None, *, ports: bool = True) -> Refusal | None:
    """The first constraint that keeps the ask off the node. This is all that YuniKorn calls the predicates."""
    return node_refusal(pod.spec, node) or (neighbours.refusal(node, ports=ports) if neighbours else None)
