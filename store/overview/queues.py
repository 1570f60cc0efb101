"""The queue tree at one moment, against its guarantees and limits."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hindcast.core.forensics.findings import Finding
from hindcast.core.model.books import levels
from hindcast.core.model.resources import COUNT, Quantities
from hindcast.store.overview.standing import Holdings, Named, Standing, added, natural_order

_TAKES_A_SLOT = "(holds_slot or state in ('Starting', 'Running'))"


class QueueRow(NamedTuple):
    partition: str
    path: str
    state: str | None  # None if the log shows only that it was used
    allocated: Holdings
    pods: int
    pending_asks: int
    guaranteed: Quantities
    maximum: Quantities  # root's is the sum of the nodes
    applications: int  # those that count against `max_applications`
    leaked_slots: int
    max_applications: int | None
    findings: list[Finding]

    @property
    def depth(self) -> int:
        return self.path.count(".")


def queue_tree(standing: Standing) -> list[QueueRow]:
    """Each queue is followed by those below it."""
    allocated = _at_every_level(standing.totals("allocation_spans", "queue"))
    pending = _at_every_level(standing.totals("ask_spans", "queue"))
    apps = standing.rows("app_spans", "partition_name, queue, count(*)", f"{_TAKES_A_SLOT} group by 1, 2")
    active = _at_every_level({(partition, queue): {COUNT: count} for partition, queue, count in apps})
    maxima, guarantees = (standing.shapes("queue_spans", column) for column in ("max_id", "guaranteed_id"))
    columns = "partition_name, queue, state, max_id, guaranteed_id, max_applications"
    configured = {(row[0], row[1]): row[2:] for row in standing.rows("queue_spans", columns)}
    # A late start can hide a queue's creation, but not its usage.
    drifting = [(d.partition, d.owner) for d in standing.drifts.values() if d.kind.startswith("queue.")]
    known = {
        (partition, level)
        for partition, path in (*configured, *allocated, *pending, *drifting)
        for level in levels(path)
    }
    rows = []
    for named in sorted(
        known, key=lambda named: (named[0], [(natural_order(part), part) for part in named[1].split(".")])
    ):
        partition, path = named
        state, max_id, guaranteed_id, max_applications = configured.get(named, (None,) * 4)
        pods = allocated[named].pop(COUNT, 0)
        slots = (standing.drifts.get((partition, f"queue.{book}", path, "")) for book in ("slots", "running"))
        rows.append(
            QueueRow(
                partition,
                path,
                state,
                standing.balance(partition, "queue.allocated", path, allocated[named]),
                pods,
                pending[named].get(COUNT, 0),
                guarantees[guaranteed_id],
                maxima[max_id],
                active[named].get(COUNT, 0),
                sum(drift.excess.get(COUNT, 0) for drift in slots if drift and drift.findings),
                max_applications,
                standing.findings_on("queue", partition, path),
            )
        )
    return rows


def telling_resources(queues: Sequence[QueueRow], resources: Sequence[str]) -> list[str]:
    """The first two of the resources, and a third if some queue has a limit or a guarantee on it."""
    limited = {name for queue in queues if queue.depth for name in (*queue.maximum, *queue.guaranteed)}
    return [*resources[:2], *(name for name in resources[2:] if name in limited)][:3]


def _at_every_level(by_queue: dict[Named, Quantities]) -> dict[Named, Quantities]:
    totals = defaultdict[Named, Quantities](dict)
    for (partition, queue), quantities in by_queue.items():
        for level in levels(queue or "root"):  # an import may not have learnt the queue yet
            totals[partition, level] = added(totals[partition, level], quantities)
    return totals
