"""Nodes, and how full they are."""

from collections import defaultdict
from collections.abc import Iterable

from hindcast.core.model.state import Node, Partition
from hindcast.core.rules.limits import recorded, room
from hindcast.core.yunikorn.rest import pods
from hindcast.core.yunikorn.rest.fields import CLUSTER_ID, Json, percentages, present

_BUCKETS = 10


def nodes(partition: Partition, chosen: Iterable[Node] | None = None) -> list[Json]:
    foreign = defaultdict(list)
    for spec in (charge.spec for charge in partition.charges.values() if charge.spec.foreign):
        foreign[spec.node].append(
            {"allocationKey": spec.key} | present(resource=spec.resources, nodeId=spec.node)
        )
    return [
        _node(node, foreign[node.id]) for node in (partition.nodes.values() if chosen is None else chosen)
    ]


def _node(node: Node, foreign: list[Json]) -> Json:
    unpack, capacity = node.partition.units.unpack, node.capacity or {}
    allocated = unpack(node.allocated.recorded)
    always = {"nodeID": node.id, "schedulable": node.schedulable, "isReserved": bool(node.reservations)}
    return always | present(
        hostName=node.attributes.get("si/hostname"),
        rackName=node.attributes.get("si/rackname"),
        attributes=node.attributes,
        capacity=capacity,
        allocated=allocated,
        occupied=unpack(node.occupied.recorded),
        available=capacity and unpack(room(node, recorded)),
        utilized=percentages(allocated, {name: amount for name, amount in capacity.items() if amount > 0}),
        allocations=[_entry(node, key) for key in node.allocated.entries],
        foreignAllocations=foreign,
        reservations=list(node.reservations),
    )


def _entry(node: Node, key: str) -> Json:
    """What the node lists. Of an orphan, only its key, application and size are left."""
    entry, pod = node.allocated.entries[key], node.partition.pods.get(key)
    known = {"allocationKey": key} if pod is None else pods.allocation(pod)
    size = node.partition.units.unpack(entry.amount)
    return known | present(resource=size, nodeId=node.id, applicationId=entry.app)


def utilizations(partition: Partition) -> Json:
    histograms: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in range(_BUCKETS)])
    for node in partition.nodes.values():
        used = percentages(partition.units.unpack(node.allocated.recorded), node.capacity or {})
        for name in node.capacity or {}:
            bucket = (used.get(name, 0) - 1) // _BUCKETS  # each includes its upper end
            histograms[name][min(max(bucket, 0), _BUCKETS - 1)].append(node.id)
    by_type = [
        {
            "type": name,
            "utilization": [
                present(bucketName=f"{10 * n}-{10 * n + 10}%", numOfNodes=len(names), nodeNames=names)
                for n, names in enumerate(buckets)
            ],
        }
        for name, buckets in sorted(histograms.items())
    ]
    return {"clusterId": CLUSTER_ID, "partition": partition.name} | present(utilizations=by_type)
