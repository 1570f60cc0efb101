"""The applications at one moment."""

from typing import NamedTuple

from hindcast.core.forensics.findings import Finding
from hindcast.core.model.resources import COUNT
from hindcast.core.model.state import FINISHED
from hindcast.store.overview.standing import Holdings, Standing


class ApplicationRow(NamedTuple):
    partition: str
    name: str
    queue: str | None
    user: str | None
    state: str
    allocated: Holdings  # with its placeholders
    pods: int
    pending_asks: int
    findings: list[Finding]


def applications(standing: Standing, with_finished: bool) -> list[ApplicationRow]:
    """Those with a finding first, finished or not, then those that wait, then the newest."""
    allocated, pending = (standing.totals(table, "app_id") for table in ("allocation_spans", "ask_spans"))
    columns, rows = "partition_name, app_id, queue, user_name, state", []
    for partition, name, queue, user, state in standing.rows("app_spans", columns, "true order by id desc"):
        found = standing.findings_on("application", partition, name)
        if with_finished or found or state not in FINISHED:
            held, asks = allocated[partition, name], pending[partition, name].get(COUNT, 0)
            pods = held.pop(COUNT, 0)
            balance = standing.balance(partition, "app.allocated", name, held)
            rows.append(ApplicationRow(partition, name, queue, user, state, balance, pods, asks, found))
    return sorted(rows, key=lambda row: (not row.findings, not row.pending_asks))
