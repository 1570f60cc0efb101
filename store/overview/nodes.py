"""The nodes at one moment, and how full each is."""

from typing import NamedTuple

from hindcast.core.forensics.findings import Finding
from hindcast.core.model.resources import COUNT, Quantities
from hindcast.store.overview.standing import Holdings, Standing, added, natural_order


class NodeRow(NamedTuple):
    partition: str
    name: str
    schedulable: bool
    capacity: Quantities  # empty if no source gave it
    allocated: Holdings
    foreign: Quantities  # what other schedulers' pods hold
    pods: int
    findings: list[Finding]

    def used(self, resource: str) -> int:
        return self.allocated.recounted.get(resource, 0) + self.foreign.get(resource, 0)

    def fullness(self, resource: str) -> float | None:
        """None if the node has none of the resource, or its size is unknown."""
        return self.used(resource) / size if (size := self.capacity.get(resource)) else None


def nodes(standing: Standing) -> list[NodeRow]:
    placed = standing.totals("allocation_spans", "node_id")
    in_flight = standing.totals("charge_spans", "node_id", "not is_foreign")
    foreign = standing.totals("charge_spans", "node_id", "is_foreign")
    capacities = standing.shapes("node_spans", "capacity_id")
    rows = []
    for partition, name, schedulable, capacity_id in standing.rows(
        "node_spans", "partition_name, node_id, schedulable, capacity_id"
    ):
        named = (partition, name)
        own = added(placed[named], in_flight[named]) if named in in_flight else placed[named]
        pods = own.pop(COUNT, 0) + foreign[named].pop(COUNT, 0)
        rows.append(
            NodeRow(
                partition,
                name,
                bool(schedulable),
                capacities[capacity_id],
                standing.balance(partition, "node.allocated", name, own),
                foreign[named],
                pods,
                standing.findings_on("node", partition, name),
            )
        )
    return sorted(rows, key=lambda row: (row.partition, natural_order(row.name)))
