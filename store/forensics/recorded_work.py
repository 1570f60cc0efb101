"""A log's workload, freed from how it was scheduled, and the figures of the log itself."""

from typing import cast

from msgspec.structs import replace

from hindcast.core.config import OPEN_QUEUE_CONFIG
from hindcast.core.errors import InputError
from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Request
from hindcast.core.model.events.requests import AddApp, AnyRequest, Configure
from hindcast.core.model.events.runs import SetUp
from hindcast.core.model.state import State
from hindcast.core.replay.derivation.derive import derive
from hindcast.core.replay.restating import restated
from hindcast.core.scheduler.builtin_shim import BuiltinShim
from hindcast.core.whatif.lifetimes import LifetimeTracker
from hindcast.core.whatif.measures import measure
from hindcast.core.whatif.workload import StartPoint, recorded_workload, without_restarts
from hindcast.core.workloads.scenario.writer import Timed
from hindcast.store.execution.progress import Progress
from hindcast.store.forensics.remains import restated_records
from hindcast.store.log.reader import At, Log

_ASSUMED_ANEW = ("races", "restarts", "victims")  # what a derived workload loses when it is freed


class RecordedWork:
    def __init__(self, log: Log, start: At | None, progress: Progress) -> None:
        if not log.last_idx:
            raise InputError(f"{log.name}: holds no events")
        base = log.base_history().state  # empty, unless the log was pruned
        start_idx = base.idx if start is None else log.resolve(start)
        moment = StartPoint(
            start_idx, base.now_ns if start_idx == base.idx > 0 else log.time_of(start_idx or 1)
        )
        history, opening = History(), restated(base)
        self._start_idx, self._faults = start_idx, set[str]()
        self._past, self._future = list[Timed](), list[Timed]()
        lifetimes = LifetimeTracker(history)
        history.state.idx = base.idx - len(opening)
        history.feed(opening)
        if base.idx and not base.imported:
            self._past += _requests_to_rebuild(base)
            self._faults.update(base.faults)
        history.listeners.append(self._follow)
        state = log.fold(history, progress=progress).state
        self.imported = state.imported
        self.can_be_placed_anew = not state.imported or state.cluster_only  # the log has what rules read
        self.assumptions = [
            f"The fault {fault}, which was on in the log, is off." for fault in sorted(self._faults)
        ]
        if self.imported:
            derived = derive(lambda: restated_records(log))
            untrue = {*_ASSUMED_ANEW, *(["queues"] if self.can_be_placed_anew else [])}
            self.assumptions = [text for kind, text in derived.assumptions.items() if kind not in untrue]
            for timed in without_restarts(derived):
                (self._past if start_idx and timed[0] <= moment.at_ns else self._future).append(timed)
        self.workload = recorded_workload(self._past, self._future, lifetimes.all, moment, state.now_ns)
        self.assumptions += self.workload.assumptions
        apps = {(app.partition, app.app): app for _, app in self._future if isinstance(app, AddApp)}
        self.run = measure("recorded", self.workload, lifetimes, apps, start_idx, state.now_ns)

    def _follow(self, records: list[Record], touched: Touched) -> None:
        first = records[0]
        if isinstance(first.event, Request) and first.event.sender == "outside":
            requests = self._past if first.idx <= self._start_idx else self._future
            requests.append((first.at_ns, cast(AnyRequest, first.event)))
        elif isinstance(last := records[-1].event, SetUp):
            self._faults.update(last.faults)


def _requests_to_rebuild(state: State) -> list[Timed]:
    """What the resource manager would send after a restart."""
    requests = [
        Configure(state.config or OPEN_QUEUE_CONFIG, state.settings),
        *BuiltinShim(state).recovery(state.now_ns),
    ]
    return [(state.now_ns, cast(AnyRequest, replace(request, sender="outside"))) for request in requests]
