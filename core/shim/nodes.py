"""The requests that make the scheduler's nodes and namespaces the cluster's."""

from collections.abc import Iterator

from hindcast.core.config.quantities import MAX_RESOURCE_TYPES
from hindcast.core.kubernetes.objects import ApiObject
from hindcast.core.model.constraints import NAMESPACE_NAME
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import Request
from hindcast.core.model.events.cluster import NodeSeen
from hindcast.core.model.resources import Quantities, Units
from hindcast.core.model.state import Partition


def node_requests(partition: Partition, name: str, real: NodeSeen | None) -> Iterator[Request]:
    node = partition.nodes.get(name)
    if real is None:
        if node:
            yield r.RemoveNode(name)
        return
    capacity, labels = within_type_limit(partition.units, real.capacity or {}), real.labels or {}
    taints, cordoned = real.taints or (), bool(real.cordoned)
    if node is None:
        yield r.AddNode(name, capacity, labels, cordoned, taints)
        return
    change = r.UpdateNode(
        name,
        None if capacity == node.capacity else capacity,
        None if labels == node.attributes else labels,
        None if taints == node.taints else taints,
    )
    if change != r.UpdateNode(name):
        yield change
    if cordoned == node.schedulable:
        yield r.DrainNode(name) if cordoned else r.UndrainNode(name)


def namespace_requests(partition: Partition, name: str, real: ApiObject | None) -> Iterator[Request]:
    given = real.metadata.labels if real else {}
    labels = {key: value for key, value in given.items() if key != NAMESPACE_NAME}
    if labels != partition.namespaces.get(name, {}):
        yield r.SetNamespace(name, labels)


def within_type_limit(units: Units, quantities: Quantities, most: int = MAX_RESOURCE_TYPES) -> Quantities:
    """Without the new resource types for which the log has no room left."""
    new = [name for name in sorted(quantities) if name not in units.shifts]
    excess = new[max(0, most + 1 - len(units.shifts)) :]
    return {name: amount for name, amount in quantities.items() if name not in excess}
