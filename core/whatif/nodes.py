"""A workload on other nodes: fewer or more of them, or the same ones in another order.

Nodes are sorted by size, labels and time of service, and are left out or copied at even steps, so that the
mix stays the same. A node's foreign pods, and the pods that require it, go or are copied with it.
"""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.model.constraints import NODE_NAME, Labels, NodeAffinity
from hindcast.core.model.events import requests as r
from hindcast.core.text.suggest import did_you_mean
from hindcast.core.whatif.lifetimes import Name
from hindcast.core.whatif.sampling import copy_name, draw, even_counts
from hindcast.core.whatif.variants import Variant
from hindcast.core.whatif.workload import Workload
from hindcast.core.workloads.scenario.writer import Timed

_HOST_NAME = "kubernetes.io/hostname"
_OF_A_NODE = (r.AddNode, r.UpdateNode, r.DrainNode, r.UndrainNode, r.RemoveNode, r.Foreign)


def node_counts(workload: Workload, variant: Variant, repeat: int) -> dict[Name, int]:
    """How many to have of each node that the variant concerns.

    The nodes are put in a row by size, kind and time of service, and taken at even steps. So the mix stays
    the same, also over time. Each repeat takes others from among those that are alike.
    """
    added: dict[Name, tuple[int, r.AddNode]] = {}
    removed_ns: dict[Name, int] = {}
    for at_ns, request in (*workload.past, *workload.future):
        if isinstance(request, r.AddNode):
            added.setdefault((request.partition, request.node), (at_ns, request))
        elif isinstance(request, r.RemoveNode):
            removed_ns[request.partition, request.node] = at_ns
    labels = Counter(label for _, node in added.values() for label in node.attributes.items())

    def place(name: Name) -> tuple[object, ...]:
        added_ns, node = added[name]
        kind = sorted(label for label in node.attributes.items() if labels[label] > 1)  # so no host name
        service = removed_ns.get(name, workload.end_ns), added_ns
        return name[0], sorted(node.capacity.items()), kind, service, draw(repeat, name[1]) if repeat else 0

    chosen = [name for name, (_, node) in added.items() if _has_label(node.attributes, variant)]
    if not chosen and variant.node_label:
        known = {f"{key}={value}" if variant.node_label[1] is not None else key for key, value in labels}
        wanted = "=".join(part for part in variant.node_label if part is not None)
        raise InputError(f"--{variant.name}: no node in the log has that label{did_you_mean(wanted, known)}")
    counts = dict(zip(sorted(chosen, key=place), even_counts(variant.node_share), strict=False))
    if len(counts) == len(added) and not any(counts.values()):
        raise InputError(f"--{variant.name}: leaves no node, since the log has only {len(added):,}")
    return counts


def _has_label(labels: Labels, variant: Variant) -> bool:
    if variant.node_label is None:
        return True
    key, value = variant.node_label
    return key in labels and value in (None, labels[key])


def with_other_nodes(workload: Workload, variant: Variant, repeat: int) -> Workload:
    """A node's foreign pods, and those that require it, go or are copied with it."""
    if variant.node_share == 1:
        return workload
    scaler = _NodeScaler(workload, node_counts(workload, variant, repeat))
    past, future = list[Timed](), list[Timed]()
    for requests, scaled in ((workload.past, past), (workload.future, future)):
        for at_ns, request in requests:
            if isinstance(request, r.Ask) and scaler.has_lost_its_node(request):
                future.append((at_ns, scaler.asked_anew(at_ns, request)))
            else:
                scaled += ((at_ns, copy) for copy in scaler.copies(request))
    return replace(workload, past=past, future=future, recorded=scaler.recorded, owed=scaler.owed)


class _NodeScaler:
    def __init__(self, workload: Workload, counts: dict[Name, int]) -> None:
        self.recorded, self.owed = dict(workload.recorded), set(workload.owed)
        self._counts = counts
        self._pod_counts: dict[Name, int] = {}  # of the pods that belong to a node

    def has_lost_its_node(self, ask: r.Ask) -> bool:
        """For a pod that was already running when the workload begins."""
        return not ask.required_node and self._counts.get((ask.partition, ask.node or "")) == 0

    def asked_anew(self, at_ns: int, ask: r.Ask) -> r.Ask:
        name = ask.partition, ask.key
        if name in self.recorded:
            self.recorded[name] = replace(self.recorded[name], asked_ns=at_ns)
        return replace(ask, node=None)

    def copies(self, request: r.AnyRequest) -> Iterator[r.AnyRequest]:
        partition = request.partition
        if isinstance(request, _OF_A_NODE):
            count = self._counts.get((partition, request.node), 1)
            if isinstance(request, r.Foreign):
                self._pod_counts[partition, request.key] = count
            yield from (_of_copy(request, number) for number in range(count))
        elif isinstance(request, r.Ask) and request.required_node:
            count = self._counts.get((partition, request.required_node), 1)
            self._pod_counts[partition, request.key] = count
            yield from (self._pinned_to_copy(request, number) for number in range(count))
        elif isinstance(request, r.Release) and request.key:
            count = self._pod_counts.get((partition, request.key), 1)
            yield from (replace(request, key=copy_name(request.key, number)) for number in range(count))
        else:
            yield request

    def _pinned_to_copy(self, ask: r.Ask, number: int) -> r.Ask:
        name, key = (ask.partition, ask.key), copy_name(ask.key, number)
        if name in self.recorded:
            self.recorded[ask.partition, key] = replace(self.recorded[name], key=key)
        if name in self.owed:
            self.owed.add((ask.partition, key))
        return replace(_renamed_ask(ask, lambda node: copy_name(node, number)), key=key)


def _of_copy(
    request: r.AddNode | r.UpdateNode | r.DrainNode | r.UndrainNode | r.RemoveNode | r.Foreign, number: int
) -> r.AnyRequest:
    node = copy_name(request.node, number)
    if isinstance(request, r.Foreign):
        return replace(request, node=node, key=copy_name(request.key, number))
    if isinstance(request, r.AddNode | r.UpdateNode) and request.attributes:
        labels = {
            key: copy_name(value, number) if key == _HOST_NAME or value == request.node else value
            for key, value in request.attributes.items()
        }
        return replace(request, node=node, attributes=labels)
    return replace(request, node=node)


def with_other_ties(workload: Workload, repeat: int) -> Workload:
    """The scheduler settles a tie between nodes by their names, so each name gets a prefix."""
    if not repeat:
        return workload

    def rename(node: str) -> str:
        return f"{draw(repeat, node):016x}-{node}"

    def renamed(request: r.AnyRequest) -> r.AnyRequest:
        if isinstance(request, _OF_A_NODE):
            return replace(request, node=rename(request.node))
        return _renamed_ask(request, rename) if isinstance(request, r.Ask) else request

    return replace(
        workload,
        past=[(at_ns, renamed(request)) for at_ns, request in workload.past],
        future=[(at_ns, renamed(request)) for at_ns, request in workload.future],
        recorded={
            name: replace(lifetime, node=lifetime.node and rename(lifetime.node))
            for name, lifetime in workload.recorded.items()
        },
    )


def _renamed_ask(ask: r.Ask, rename: Callable[[str], str]) -> r.Ask:
    def in_affinity(affinity: NodeAffinity | None) -> NodeAffinity | None:
        return affinity and tuple(
            tuple(
                replace(each, values=tuple(map(rename, each.values))) if each.key == NODE_NAME else each
                for each in selector
            )
            for selector in affinity
        )

    constraints = ask.constraints and replace(
        ask.constraints,
        node_affinity=in_affinity(ask.constraints.node_affinity),
        volume_affinity=in_affinity(ask.constraints.volume_affinity),
        avoided_nodes=tuple(map(rename, ask.constraints.avoided_nodes)),
    )
    node, required = ask.node and rename(ask.node), ask.required_node and rename(ask.required_node)
    return replace(ask, node=node, required_node=required, constraints=constraints)
