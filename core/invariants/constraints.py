"""Kubernetes' constraints, stated a second time for the checker.

The scheduler keeps running counts for each rule, and tests a node against them. Here nothing is counted
ahead: the pods and the nodes are filed by their labels, a selector is worked out as unions and
differences of those sets, and the answer is the set of nodes that an ask is barred from.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from collections.abc import Set as AbstractSet
from typing import Generic, TypeVar

from hindcast.core.fold import Touched
from hindcast.core.invariants import fit
from hindcast.core.model.constraints import (
    ANY_ADDRESS,
    NAMESPACE_NAME,
    Constraints,
    Labels,
    PodTerm,
    Selector,
    Spread,
)
from hindcast.core.model.events.decisions import AskAdded, NodeCharged
from hindcast.core.model.state import Charge, Node, Partition, Pod, State

Holder = Pod | Charge
Bar = tuple[str, AbstractSet[Node]]  # why, and the nodes that are closed for that reason
_Member = TypeVar("_Member")


def reads_other_pods(holder: Holder) -> bool:
    rules = holder.spec.constraints
    return rules is not None and any(
        (rules.host_ports, rules.pod_affinity, rules.pod_anti_affinity, rules.spread)
    )


class _Filing(Generic[_Member]):
    """Sets of things, by headings and subheadings. No empty set is kept."""

    def __init__(self) -> None:
        self._sets: dict[Hashable, dict[Hashable, set[_Member]]] = {}
        self._filed: dict[_Member, set[tuple[Hashable, Hashable]]] = {}

    def file(self, member: _Member, places: Iterable[tuple[Hashable, Hashable]]) -> None:
        """In these places, and no longer in any other."""
        old, new = self._filed.pop(member, set()), set(places)
        for heading, subheading in old - new:
            self._sets[heading][subheading].remove(member)
            if not self._sets[heading][subheading]:
                del self._sets[heading][subheading]
                if not self._sets[heading]:
                    del self._sets[heading]
        for heading, subheading in new - old:
            self._sets.setdefault(heading, {}).setdefault(subheading, set()).add(member)
        if new:
            self._filed[member] = new

    def under(self, heading: Hashable) -> dict[Hashable, set[_Member]]:
        return self._sets.get(heading, {})

    def union(self, heading: Hashable, subheadings: Iterable[Hashable]) -> set[_Member]:
        """The caller must not change it."""
        found = list(filter(None, map(self.under(heading).get, subheadings)))
        return found[0] if len(found) == 1 else set().union(*found)


class Surroundings:
    """The pods that stand on one partition's nodes."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._node_of: dict[Holder, Node] = {}
        self._filed_as: dict[Holder, AskAdded | NodeCharged] = {}
        # Since the last rest: the pods that came or went, and whether anything else that rules read changed.
        self._moved: list[AskAdded | NodeCharged] = []
        self.upset = False
        self._pods, self._nodes = _Filing[Holder](), _Filing[Node]()
        self._node_traits: dict[Node, object] = {}
        self._domains: dict[Hashable, dict[Node, str]] = {}  # of the nodes that a spread counts
        self.keys_read: set[str] = set()  # by the selectors of any pod so far
        self.follow([*partition.pods.values(), *partition.charges.values()], partition.nodes.values())

    def follow(self, holders: Iterable[Holder], nodes: Iterable[Node]) -> None:
        for node in nodes:
            traits = None if node.gone else (node.attributes, node.taints)
            if self._node_traits.pop(node, None) != traits:
                self._nodes.file(node, () if node.gone else node.attributes.items())
                self._domains.clear()
                self.upset = True
            if traits is not None:
                self._node_traits[node] = traits
        for holder in holders:
            if selectors := _selectors(holder.spec.constraints):
                keys = {test.key for selector in selectors for test in selector or ()}
                self.upset |= not keys <= self.keys_read
                self.keys_read |= keys
            if self._node_of.pop(holder, None):
                self._moved.append(self._filed_as.pop(holder))
                self._pods.file(holder, ())
            if (stands_on := self._stands_on(holder)) is not None:
                self._node_of[holder], self._filed_as[holder] = stands_on, holder.spec
                self._moved.append(holder.spec)
                self._pods.file(holder, _places_of(holder.spec))

    @property
    def has_changed(self) -> bool:
        return self.upset or bool(self._moved)

    def come_to_rest(self) -> None:
        self._moved, self.upset = [], False

    def may_have_lifted(self, pod: Pod) -> bool:
        """Whether a pod that came or went since the last rest could have lifted a bar on this ask."""
        selectors = _selectors(pod.spec.constraints)
        return any(
            (other.constraints and (other.constraints.host_ports or other.constraints.pod_anti_affinity))
            or any(fit.selected(selector, other.labels or {}) for selector in selectors)
            for other in self._moved
        )

    def _stands_on(self, holder: Holder) -> Node | None:
        """During a swap the member counts, and its placeholder no longer does."""
        if isinstance(holder, Charge):
            name = holder.spec.node if holder.spec.foreign else None
        else:
            counts = holder.phase == ("allocated" if holder.partner is None else "replacing")
            name = holder.node if counts else None
        return None if holder.gone else self._partition.nodes.get(name or "")

    def appearance_of(self, pod: Pod) -> Hashable:
        """Asks with equal constraints are barred alike if this is equal too, until `keys_read` grows."""
        labels = (pod.spec.labels or {}).items()
        return _namespace(pod.spec), frozenset(label for label in labels if label[0] in self.keys_read)

    def unbarred(self, pod: Pod, nodes: Iterable[Node]) -> set[Node]:
        among = set(nodes)
        return among.difference(*(closed for _, closed in self.bars(pod, among))) if among else among

    def bars(self, pod: Pod, among: AbstractSet[Node], replaced: Pod | None = None) -> Iterator[Bar]:
        """The nodes among those given that other pods close to the ask. `replaced` is its placeholder."""
        ask, rules, absent = pod.spec, pod.spec.constraints or Constraints(), {replaced}
        for wanted in rules.host_ports:
            heading = ("port", wanted.port, wanted.protocol)
            addresses = (
                self._pods.under(heading) if wanted.address == ANY_ADDRESS else (wanted.address, ANY_ADDRESS)
            )
            holders = self._pods.union(heading, addresses) - absent
            yield f"host port {wanted.port} is taken", among & set(map(self._node_of.__getitem__, holders))
        if rules.pod_affinity:
            yield (
                "its pod affinity is not met",
                among - self._welcoming(ask, rules.pod_affinity, among, absent),
            )
        for term in rules.pod_anti_affinity:
            sought = self._sought(term, _namespace(ask)) - absent
            yield "its pod anti-affinity forbids it", self._near(sought, term.topology_key, among)
        for label in (None, *(ask.labels or {}).items()):
            for against, holders in self._pods.under(("against", label)).items():
                assert isinstance(against, tuple)
                term, home = against
                if self._seeks(term, home, ask):
                    closed = self._near(holders - absent, term.topology_key, among)
                    yield "another pod's anti-affinity forbids it", closed
        for spread in rules.spread:
            yield (
                f"it would skew the spread over {spread.topology_key}",
                self._skewed(pod, spread, among, absent),
            )

    def _welcoming(
        self, ask: AskAdded, terms: tuple[PodTerm, ...], among: AbstractSet[Node], absent: set[Pod | None]
    ) -> AbstractSet[Node]:
        home, keys = _namespace(ask), {term.topology_key for term in terms}
        friends = set.intersection(*(self._sought(term, home) for term in terms)) - absent
        in_a_domain = any(not keys.isdisjoint(self._node_of[friend].attributes) for friend in friends)
        if not in_a_domain and all(self._seeks(term, home, ask) for term in terms):
            return {node for node in among if keys.issubset(node.attributes)}
        for key in keys:
            among = self._near(friends, key, among)
        return among

    def _skewed(
        self, pod: Pod, spread: Spread, among: AbstractSet[Node], absent: set[Pod | None]
    ) -> set[Node]:
        domains, home = self._counted_nodes(pod, spread), _namespace(pod.spec)
        peers = (
            self._matching(spread.selector, self._pods.union(("namespace",), [home]))
            if spread.selector
            else set()
        )
        peers = peers - self._pods.union(("terminating",), [True]) - absent
        counts = Counter(map(domains.get, map(self._node_of.__getitem__, peers)))
        counts.pop(None, None)
        names = set(domains.values())
        fewest = min(map(counts.__getitem__, names)) if names and len(names) >= spread.min_domains else 0
        most = fewest + spread.max_skew - fit.selected(spread.selector, pod.spec.labels or {})
        key = spread.topology_key
        return {node for node in among if key not in node.attributes or counts[node.attributes[key]] > most}

    def _counted_nodes(self, pod: Pod, spread: Spread) -> dict[Node, str]:
        rules = pod.spec.constraints or Constraints()
        keys = frozenset(each.topology_key for each in rules.spread)
        selector = frozenset((pod.spec.node_selector or {}).items())
        name = (spread.topology_key, spread.honor_affinity, spread.honor_taints, keys)
        name_in_full = (name, selector, rules.node_affinity, rules.tolerations)
        if name_in_full not in self._domains:
            if len(self._domains) > 64:  # each is as large as the cluster
                self._domains.clear()
            self._domains[name_in_full] = {
                node: node.attributes[spread.topology_key]
                for node in self._partition.nodes.values()
                if keys.issubset(node.attributes)
                and not (spread.honor_affinity and fit.unmet_affinity(pod, node))
                and not (spread.honor_taints and fit.unmet_taint(pod, node))
            }
        return self._domains[name_in_full]

    def _near(self, holders: Iterable[Holder], key: str, among: AbstractSet[Node]) -> set[Node]:
        """The nodes that share a domain with any of the pods."""
        hosts, domains = set(map(self._node_of.__getitem__, holders)), self._nodes.under(key)
        names = {node.attributes[key] for node in among if key in node.attributes}
        occupied = {name for name in names if not hosts.isdisjoint(domains[name])}
        return {node for node in among if node.attributes.get(key) in occupied}

    def _sought(self, term: PodTerm, home: str) -> set[Holder]:
        namespaces = (str(name) for name in self._pods.under(("namespace",)))
        if term.namespace_selector is None:
            namespaces = (name for name in term.namespaces or (home,))
        in_scope = self._pods.union(("namespace",), [n for n in namespaces if self._covers(term, home, n)])
        return self._matching(term.selector, in_scope)

    def _matching(self, selector: Selector | None, pods: set[Holder]) -> set[Holder]:
        for test in selector or ():
            values = self._pods.under(test.key)
            if test.operator == "NotIn":
                pods = pods - self._pods.union(test.key, test.values)
            elif test.operator == "DoesNotExist":
                pods = pods - self._pods.union(test.key, values)
            elif test.operator == "In":
                pods = pods & self._pods.union(test.key, test.values)
            else:
                passing = (value for value in values if fit.selected((test,), {test.key: str(value)}))
                pods = pods & self._pods.union(test.key, passing)
        return set() if selector is None else pods

    def _covers(self, term: PodTerm, home: str, namespace: str) -> bool:
        if term.namespace_selector is None:
            return namespace in (term.namespaces or (home,))
        labels: Labels = {**self._partition.namespaces.get(namespace, {}), NAMESPACE_NAME: namespace}
        return namespace in term.namespaces or fit.selected(term.namespace_selector, labels)

    def _seeks(self, term: PodTerm, home: str, ask: AskAdded) -> bool:
        return self._covers(term, home, _namespace(ask)) and fit.selected(term.selector, ask.labels or {})


class SurroundingsByPartition(dict[Partition, Surroundings]):
    """A partition has none, and costs nothing, until one of its pods has a rule that reads others."""

    def __init__(self, state: State) -> None:
        for partition in () if state.imported else state.partitions.values():
            holders: list[Holder] = [*partition.pods.values(), *partition.charges.values()]
            if any(map(reads_other_pods, holders)):
                self[partition] = Surroundings(partition)
                self[partition].upset = True  # what moved before a snapshot is not in it
        self._state = state

    def follow(self, touched: Touched) -> None:
        holders: dict[Holder, Partition] = {pod: pod.app.partition for pod in touched.pods}
        holders.update((charge, charge.partition) for charge in touched.charges)
        for holder, partition in holders.items():
            if partition not in self and reads_other_pods(holder):
                self[partition] = Surroundings(partition)
        for partition, surroundings in list(self.items()):
            if self._state.partitions.get(partition.name) is not partition:
                del self[partition]
                continue
            surroundings.upset |= partition in touched.namespaces
            surroundings.follow(
                (holder for holder, owner in holders.items() if owner is partition),
                (node for node in touched.nodes if node.partition is partition),
            )

    def bar_on(self, pod: Pod, node: Node, replaced: Pod | None = None) -> str | None:
        """Why other pods keep the ask off the node."""
        if (surroundings := self.get(node.partition)) is None:
            return None
        return next((why for why, closed in surroundings.bars(pod, {node}, replaced) if closed), None)


def _selectors(rules: Constraints | None) -> list[Selector | None]:
    terms: Iterable[PodTerm | Spread] = (
        (*rules.pod_affinity, *rules.pod_anti_affinity, *rules.spread) if rules else ()
    )
    return [term.selector for term in terms]


def _namespace(pod: AskAdded | NodeCharged) -> str:
    return pod.namespace or "default"


def _places_of(pod: AskAdded | NodeCharged) -> Iterator[tuple[Hashable, Hashable]]:
    """A label's key is a heading. The other headings are tuples, so that no label can be taken for one."""
    yield from (pod.labels or {}).items()
    yield ("namespace",), _namespace(pod)
    if pod.terminating:
        yield ("terminating",), True
    for port in pod.constraints.host_ports if pod.constraints else ():
        yield ("port", port.port, port.protocol), port.address
    for term in pod.constraints.pod_anti_affinity if pod.constraints else ():
        # Under a label that its targets must have, if there is one, so that an ask need not meet every term.
        test = next((test for test in term.selector or () if test.operator == "In"), None)
        for label in [(test.key, value) for value in test.values] if test else [None]:
            yield ("against", label), (term, _namespace(pod))
