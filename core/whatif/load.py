"""A workload with more or fewer arrivals.

Whole applications are copied or left out, at even steps through each queue's arrivals. So the mix of
queues and sizes and the rhythm of the day stay as they were. A copy arrives a little after its original,
as an unrelated job would. An application that has a large part of its queue's pods is too coarse a unit,
so unless it is a gang, its pods are taken one by one.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from operator import itemgetter
from statistics import median_low

from msgspec.structs import replace

from hindcast.core.model.events import requests as r
from hindcast.core.whatif.lifetimes import Name
from hindcast.core.whatif.sampling import HALF, copy_name, draw, even_counts
from hindcast.core.whatif.workload import Workload
from hindcast.core.workloads.scenario.writer import Timed

_LARGE_PART = 0.1


@dataclass
class _Arrivals:
    """An application's pods that the load applies to: not those that were running, or belong to a node."""

    submission: r.AddApp
    first_ns: int
    pod_counts: dict[str, int] = field(default_factory=dict)  # how many to have of each, by key
    is_gang: bool = False
    spacing_ns: int = 0  # between one copy and the next
    submitted: set[int] = field(default_factory=set)  # the copies that have been

    @property
    def count(self) -> int:
        return max(self.pod_counts.values())


def with_other_load(workload: Workload, load: Fraction, repeat: int) -> Workload:
    if load == 1:
        return workload
    by_app = _arrivals(workload)
    by_queue = defaultdict[Name, list[_Arrivals]](list)
    for (partition, _), arrivals in by_app.items():
        recorded = workload.recorded.get((partition, next(iter(arrivals.pod_counts))))
        by_queue[partition, recorded.queue if recorded else arrivals.submission.queue].append(arrivals)
    for (_, queue), apps in by_queue.items():
        _choose_counts(apps, load, Fraction(draw(repeat, queue), 2**64) if repeat else HALF)
    scaled = replace(workload, recorded=dict(workload.recorded), owed=set(workload.owed))
    counts = {name: arrivals.count for name, arrivals in by_app.items()}
    future: list[Timed] = []
    for at_ns, request in workload.future:
        name = request.partition, getattr(request, "app", None) or ""
        if name in by_app:
            future += _copies(scaled, by_app[name], max(1, counts[name]), at_ns, request)
        else:
            future.append((at_ns, request))
    return replace(scaled, future=sorted(future, key=itemgetter(0)))


def _arrivals(workload: Workload) -> dict[Name, _Arrivals]:
    submissions: dict[Name, r.AddApp] = {}
    by_app: dict[Name, _Arrivals] = {}
    begun_gangs: set[Name] = set()
    for requests in (workload.past, workload.future):
        for at_ns, request in requests:
            if isinstance(request, r.AddApp):
                submissions[request.partition, request.app] = request
            elif isinstance(request, r.Ask) and (name := (request.partition, request.app)) in submissions:
                if requests is workload.past or request.node or request.required_node:
                    begun_gangs.update([name] * bool(request.task_group))
                else:
                    arrivals = by_app.setdefault(name, _Arrivals(submissions[name], at_ns))
                    arrivals.pod_counts[request.key] = 1
                    arrivals.is_gang |= bool(request.task_group)
    return {name: arrivals for name, arrivals in by_app.items() if name not in begun_gangs}


def _choose_counts(apps: list[_Arrivals], load: Fraction, phase: Fraction) -> None:
    """For one queue's applications, in the order of their arrival."""
    pods = sum(len(app.pod_counts) for app in apps)
    gaps_ns = [later.first_ns - earlier.first_ns for earlier, later in pairwise(apps)]
    usual_gap_ns = median_low(gaps_ns or [0])
    of_apps, of_pods = even_counts(load, phase), even_counts(load, phase)
    for app, gap_ns in zip(apps, [*gaps_ns, 0], strict=True):
        if len(app.pod_counts) > _LARGE_PART * pods and not app.is_gang:
            app.pod_counts = dict(zip(app.pod_counts, of_pods, strict=False))
        else:
            app.pod_counts = dict.fromkeys(app.pod_counts, next(of_apps))
        app.spacing_ns = min(gap_ns, usual_gap_ns) // math.ceil(load)


def _copies(
    scaled: Workload, arrivals: _Arrivals, count: int, at_ns: int, request: r.AnyRequest
) -> Iterator[Timed]:
    """Enters the copied pods in `scaled`. An application that is left out is still submitted, and stays empty."""
    partition, key = request.partition, getattr(request, "key", None)
    for number in range(arrivals.pod_counts.get(key, 1) if key else count):
        if not number:
            yield at_ns, request
            continue
        app, later_ns = copy_name(arrivals.submission.app, number), number * arrivals.spacing_ns
        if number not in arrivals.submitted and not isinstance(request, r.AddApp):
            yield at_ns + later_ns, replace(arrivals.submission, app=app)
        arrivals.submitted.add(number)
        if not key:
            yield at_ns + later_ns, replace(request, app=app)
            continue
        new_key = copy_name(key, number)
        if lifetime := scaled.recorded.get((partition, key)):
            asked_ns = lifetime.asked_ns + later_ns
            scaled.recorded[partition, new_key] = replace(lifetime, key=new_key, app=app, asked_ns=asked_ns)
        if (partition, key) in scaled.owed:
            scaled.owed.add((partition, new_key))
        yield at_ns + later_ns, replace(request, app=app, key=new_key)
