"""Finding an object by name, and the views of one object and of one finding."""

from typing import NamedTuple, cast, get_args

from starlette.responses import RedirectResponse, Response

from hindcast.cli.server.page.cluster_views import Shown
from hindcast.cli.server.page.visit import Visit
from hindcast.core.errors import InputError
from hindcast.core.explain.answers import Explanation, Kind
from hindcast.core.explain.waiting import HEADINGS
from hindcast.core.forensics.findings import Finding
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.text.suggest import unknown
from hindcast.store.api.explain import explain
from hindcast.store.log.reader import Log
from hindcast.store.overview.axis import Axis, axis_between, times_of
from hindcast.store.overview.lifelines import (
    MOST_HELD,
    Lifeline,
    finding_lifelines,
    held_lifelines,
    own_lifelines,
    touched_by,
)
from hindcast.store.overview.search import pod_names, search
from hindcast.store.overview.series import ObjectName
from hindcast.store.report.charts import Chart, Tick, ticks
from hindcast.store.report.evidence import evidence_for
from hindcast.store.report.timeline import usage_chart

_MOST_HITS = 25


class DrawnLife(NamedTuple):
    axis: Axis
    ticks: list[Tick]
    usage: Chart | None
    touches: list[ObjectName]


def search_view(visit: Visit) -> Shown | Response:
    hits = search(visit.log, visit["q"], _MOST_HITS) if visit["q"] else {}
    every = [hit for of_kind in hits.values() for hit in of_kind]
    if len(only := [hit for hit in every if hit.is_called(visit["q"])] or every) == 1:
        kind, partition, name, _ = only[0]
        return RedirectResponse(visit.link("object", kind=kind, name=name, partition=partition))
    return {"hits": hits, "most_hits": _MOST_HITS}


def object_view(visit: Visit) -> Shown:
    if visit["kind"] not in get_args(Kind):
        raise InputError(unknown("kind", visit["kind"], get_args(Kind)))
    name = visit.request.query_params.get("name", "")
    owner = ObjectName(cast(Kind, visit["kind"]), visit["partition"] or DEFAULT_PARTITION, name)
    own = own_lifelines(visit.log, owner)  # none if only events name it, as they do a rejected application
    first_idx = min((period.from_idx for line in own for period in line.periods), default=0)
    exists = first_idx <= visit.idx
    return {
        "owner": owner,
        "title": pod_names(visit.log, [name]).get(name, name) if owner.kind == "pod" else name,
        "first_idx": first_idx,
        "told": visit.later(visit.background.states, _explain, owner, visit.idx) if exists else None,
        "reason_headings": HEADINGS,
    } | (_life_shown(visit, owner, own, first_idx) if own else {"life": None})


def _life_shown(visit: Visit, owner: ObjectName, own: list[Lifeline], first_idx: int) -> Shown:
    log, charts = visit.log, visit.background.charts
    last_idx = max(period.to_idx or log.last_idx for line in own for period in line.periods)
    drawn = (owner, first_idx, last_idx, visit.resources[0])
    life = visit.later(charts, _life, *drawn, visit.found, key=(drawn, visit.grouped.digest))
    if not isinstance(held := visit.later(charts, held_lifelines, owner, visit.idx), list):
        return {"life": held}
    lines = [*own, *finding_lifelines(visit.found, owner)]
    ends = {idx or log.last_idx for line in (*lines, *held) for period in line.periods for idx in period[:2]}
    return {"life": life, "lines": lines, "held": held, "times": times_of(log, ends), "most_held": MOST_HELD}


def _life(
    log: Log, owner: ObjectName, first_idx: int, last_idx: int, resource: str, found: list[Finding]
) -> DrawnLife:
    axis = axis_between(log, max(first_idx, log.first_idx), max(last_idx, log.first_idx))
    usage = None if owner.kind == "pod" else usage_chart(log, axis, resource, owner, found)
    return DrawnLife(axis, ticks(axis), usage, touched_by(log, owner))


def _explain(log: Log, owner: ObjectName, idx: int) -> Explanation:
    return explain(log, owner.name, at=idx, kind=owner.kind, partition=owner.partition).objects[0]


def finding_view(visit: Visit) -> Shown:
    finding = visit.finding()
    key = (finding.violation.id, visit.log.last_idx)
    return {
        "finding": finding,
        "evidence": visit.later(visit.background.states, evidence_for, finding, key=key),
        "diagnosis": visit.diagnosis(),
    }
