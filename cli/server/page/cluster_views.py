"""The views of the whole cluster at the cursor. Each returns what its template shows."""

import math
import os
from collections.abc import Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from hindcast.cli.server.page.cursor import coverage
from hindcast.cli.server.page.visit import Visit
from hindcast.core.model.books import levels
from hindcast.store.log.reader import Log
from hindcast.store.overview.applications import applications
from hindcast.store.overview.axis import times_of
from hindcast.store.overview.nodes import NodeRow, nodes
from hindcast.store.overview.queues import queue_tree, telling_resources
from hindcast.store.overview.standing import Drift, natural_order
from hindcast.store.report.verdict import verdict_on
from hindcast.store.report.waits import WaitSummary, summarise_waits
from hindcast.store.service.state_cache import StateCache

T = TypeVar("T")
Shown = dict[str, Any]

_PAGE_ROWS = 50
_PAGE_QUEUES = 300
_SHADES = 5  # besides that of an empty node


class Paged(NamedTuple, Generic[T]):
    rows: Sequence[T]
    first: int  # from 0
    total: int
    size: int


class MapCell(NamedTuple):
    partition: str
    name: str
    style: str
    text: str


def paged(visit: Visit, rows: Sequence[T], size: int = _PAGE_ROWS) -> Paged[T]:
    """A list may have shrunk since the cursor moved. Then its last page is shown."""
    first = min(visit.number("skip"), max(len(rows) - 1, 0) // size * size)
    return Paged(rows[first : first + size], first, len(rows), size)


def verdict_view(visit: Visit) -> Shown:
    found, page = visit.found, paged(visit, visit.found)
    return {
        "verdict": verdict_on(visit.log, found),
        "page": page,
        "times": times_of(visit.log, (finding.violation.idx for finding in page.rows)),
        "roots": [queue for queue in queue_tree(visit.standing) if not queue.depth],
        "node_count": visit.standing.rows("node_spans", "count(*)")[0][0],
        "drifts": sorted(visit.standing.drifts.values(), key=_drift_order),
        "coverage": coverage(visit),
        "waits": _waits(visit, visit.log.last_idx) if found else None,
        "diagnosis": visit.diagnosis() if found else None,
    }


def _drift_order(drift: Drift) -> tuple[object, ...]:
    """Queues come first, since root's figure sums up what may be thousands of nodes."""
    return not drift.findings, not drift.kind.startswith("queue."), drift.kind, natural_order(drift.owner)


def queues_view(visit: Visit) -> Shown:
    tree, text = queue_tree(visit.standing), visit["q"].lower()
    wanted = {(q.partition, level) for q in tree if text in q.path.lower() for level in levels(q.path)}
    return {
        "queues": paged(visit, [q for q in tree if (q.partition, q.path) in wanted], _PAGE_QUEUES),
        "resources": telling_resources(tree, visit.resources),
    }


def nodes_view(visit: Visit) -> Shown:
    resource, text = visit.resources[0], visit["q"].lower()
    mapped = [node for node in nodes(visit.standing) if text in node.name.lower()]
    listed = sorted(mapped, key=lambda node: (not node.findings, -(node.fullness(resource) or 0)))
    return {"cells": [_cell(node, resource) for node in mapped], "nodes": paged(visit, listed)}


def _cell(node: NodeRow, resource: str) -> MapCell:
    share = node.fullness(resource)
    text = f"{share:.0%} full" if share is not None else f"no {resource}" if node.capacity else "size unknown"
    if node.findings:
        certainty = node.findings[0].violation.certainty
        problem = "wrong" if certainty == "proven" else "suspect"
        if share is not None and (leaked := node.allocated.leaked.get(resource)):
            problem = f"counted as {share + leaked / node.capacity[resource]:.0%}"
        return MapCell(node.partition, node.name, certainty, f"{text}, {problem}")
    if not node.schedulable:
        return MapCell(node.partition, node.name, "drained", f"{text}, drained")
    shade = "" if share is None else f"f{min(math.ceil(share * _SHADES), _SHADES)}"
    return MapCell(node.partition, node.name, shade, text)


def waiting_view(visit: Visit) -> Shown:
    may_wait = visit.standing.may_have_waits()
    return {"waits": _waits(visit, visit.idx, visit["q"]) if may_wait else WaitSummary()}


def _waits(visit: Visit, idx: int, text: str = "") -> Any:
    return visit.later(visit.background.states, _summarise_waits, idx, text, key=(idx, text))


def _summarise_waits(log: Log, idx: int, text: str) -> WaitSummary:
    with _states(os.fspath(log.location)).at(idx) as (cached, _):
        return summarise_waits(log, cached.history, text)


@cache
def _states(location: str) -> StateCache:
    """It stays in the worker's process, so that stepping on or following folds only the new events."""
    return StateCache(location, None)


def applications_view(visit: Visit) -> Shown:
    text = visit["q"].lower()
    matching = [
        app
        for app in applications(visit.standing, with_finished=bool(visit["finished"]))
        if any(text in (name or "").lower() for name in (app.name, app.queue, app.user, app.state))
    ]
    return {"applications": paged(visit, matching)}
