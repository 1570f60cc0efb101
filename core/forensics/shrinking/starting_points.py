"""Scenarios that might show a recorded violation, from the smallest to the whole history.

Shrinking is quicker the less it starts with, so they are tried in this order: the pods that the
finding names, their applications, the cluster as it stood when those arrived, and every request.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import takewhile
from operator import itemgetter

from msgspec.structs import replace

from hindcast.core.forensics.shrinking.slicing import Slice
from hindcast.core.model.events import Record, subjects
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import Request
from hindcast.core.replay.derivation.derive import derive
from hindcast.core.workloads.scenario.writer import Timed

_RACE_SLACK_NS = 1_000  # a derived race comes a nanosecond after its record


def starting_points(log_slice: Slice, wide: bool) -> Iterator[list[Timed]]:
    own = list(_requests(log_slice, lambda: log_slice.records))
    apps = {v.app_id for v in log_slice.finding.violations if v.app_id}
    if log_slice.keys:
        yield _until_detected(log_slice, _only(own, apps, log_slice.nodes(log_slice.keys), log_slice.keys))
    if apps:
        yield _until_detected(log_slice, _only(own, apps, log_slice.nodes(), None))
    if not wide:
        return
    in_time = takewhile(
        lambda timed: timed[0] <= log_slice.end_ns + _RACE_SLACK_NS,
        _requests(log_slice, log_slice.with_hindsight),
    )
    everything = list(in_time)
    standing, waiting, later = _opening_state(log_slice, everything)
    scripted = _scripted(log_slice, [*standing, *waiting, *later])
    nodes = log_slice.nodes(log_slice.keys or None)
    yield _until_detected(log_slice, (timed for timed in scripted if subjects(timed[1])[1] in (None, *nodes)))
    yield _until_detected(log_slice, scripted)
    yield _until_detected(log_slice, [*standing, *waiting, *later])
    if not log_slice.imported:
        yield _until_detected(log_slice, everything)


def _until_detected(log_slice: Slice, requests: Iterable[Timed]) -> list[Timed]:
    """With a last wait, so that the timers fire."""
    timed = list(requests)
    return [*timed, (max(log_slice.end_ns, timed[-1][0] if timed else 0), r.Wait())]


def _requests(log_slice: Slice, read: Callable[[], Iterable[Record]]) -> Iterator[Timed]:
    timed: Iterable[tuple[int, object]] = (
        derive(read) if log_slice.imported else ((record.at_ns, record.event) for record in read())
    )
    for at_ns, event in timed:
        if isinstance(event, r.AnyRequest) and event.sender == "outside" and not isinstance(event, r.Wait):
            yield at_ns, event


def _only(requests: list[Timed], apps: set[str], nodes: set[str], keys: set[str] | None) -> Iterator[Timed]:
    def concerns(request: Request) -> bool:
        app, node, key = subjects(request)
        if app:
            return app in apps and (keys is None or not key or key in keys)
        return key in (keys or ()) if key else node is None or node in nodes

    busy_ns = {at_ns for at_ns, request in requests if isinstance(request, r.Ask) and concerns(request)}
    for at_ns, request in requests:
        if isinstance(request, r.Schedule):
            during = tuple(filter(concerns, request.during))
            if during or at_ns in busy_ns:
                yield at_ns, replace(request, during=during)
        elif concerns(request):
            yield at_ns, request


def _opening_state(log_slice: Slice, requests: list[Timed]) -> tuple[list[Timed], list[Timed], list[Timed]]:
    """Split at the finding's first event: the cluster and its placed pods, the waiting asks, the rest."""
    start_ns, partitions = log_slice.opening.at_ns, log_slice.before.partitions
    setting: list[Timed] = []
    latest: dict[Hashable, Timed] = {}
    waiting: dict[Hashable, Timed] = {}
    later: list[Timed] = []
    for at_ns, outer in requests:
        if at_ns >= start_ns:
            later.append((at_ns, outer))
            continue
        for request in outer.during if isinstance(outer, r.Schedule) else (outer,):
            partition, (app, node, key) = partitions.get(request.partition), subjects(request)
            if isinstance(request, r.Configure):
                setting.append((at_ns, request))
            elif partition is None:
                continue
            elif isinstance(request, r.Ask) and (pod := partition.pods.get(request.key)):
                whole = replace(request, labels=pod.spec.labels, constraints=pod.spec.constraints)
                if pod.phase == "allocated":
                    latest[pod] = pod.placed_ns, replace(whole, node=pod.node)
                else:
                    waiting[pod] = start_ns, replace(whole, node=None)
            elif isinstance(request, r.Foreign) and key in partition.charges:
                latest[partition.charges[key]] = at_ns, request
            elif isinstance(request, r.AddApp) and app in partition.apps:
                latest[partition.apps[app]] = at_ns, request
            elif isinstance(request, r.SetNamespace) or (node in partition.nodes and not key):
                setting.append((at_ns, request))
    in_order = sorted(latest.values(), key=lambda timed: not isinstance(timed[1], r.AddApp))
    return sorted([*setting, *in_order], key=itemgetter(0)), list(waiting.values()), later


def _scripted(log_slice: Slice, requests: list[Timed]) -> list[Timed]:
    """Pin unrelated pods to their recorded nodes and times, so that removing one moves no other."""
    start_ns, app = log_slice.opening.at_ns, None if log_slice.keys else log_slice.violation.app_id
    cycles_ns = {at_ns for at_ns, request in requests if isinstance(request, r.Schedule)}
    asks = [(at_ns, request) for at_ns, request in requests if isinstance(request, r.Ask)]
    free = log_slice.keys | {ask.key for at_ns, ask in asks if at_ns in cycles_ns or ask.app == app}
    moves = defaultdict[str, list[Record]](list)
    for record in log_slice.source.records(log_slice.opening.step, log_slice.last, sources=False):
        if isinstance(event := record.event, d.Proposed):
            free.add(event.key)
        elif isinstance(event, d.Allocated | d.Released):
            moves[event.key].append(record)
    script = [
        (at_ns, request)
        for at_ns, request in requests
        if not isinstance(request, r.Ask | r.Release)
        or request.key in free
        or not (request.key and request.app)
    ]
    for at_ns, ask in {ask.key: (at_ns, replace(ask, duration=None)) for at_ns, ask in asks}.values():
        if ask.key in free:
            continue
        if at_ns < start_ns:
            script.append((at_ns, ask))
        for move in moves[ask.key]:
            placed = isinstance(move.event, d.Allocated)
            ending = r.Release(ask.app, ask.key, partition=ask.partition)
            script.append((move.at_ns, replace(ask, node=subjects(move.event)[1]) if placed else ending))
    return sorted(script, key=itemgetter(0))
