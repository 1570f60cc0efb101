"""A log's workload under other queue configurations."""

from collections.abc import Iterable
from typing import cast

from msgspec import Struct

from hindcast.core.config import parse_config
from hindcast.core.errors import InputError
from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Request
from hindcast.core.model.events.requests import AddApp, AnyRequest
from hindcast.core.model.events.runs import SetUp
from hindcast.core.replay.derivation.derive import derive
from hindcast.core.replay.derivation.queue_files import as_placed
from hindcast.core.whatif.lifetimes import LifetimeTracker
from hindcast.core.whatif.measures import Experiment, Fidelity, Run, measure, rerun
from hindcast.core.whatif.workload import StartPoint, recorded_workload, without_restarts
from hindcast.core.workloads.scenario.writer import Timed
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.execution.workers import open_executor
from hindcast.store.files.inputs import read_config
from hindcast.store.files.reading import FilePath, display_name, one_or_more
from hindcast.store.log.reader import At, Log, LogOrLocation, open_log

_ASSUMED_ANEW = ("races", "restarts", "victims")  # what a derived workload loses when it is freed
_MOST_NAMED = 3


class Forecast(Struct, frozen=True):
    runs: list[Run]  # the unchanged configuration, then each of the others
    recorded: Run  # what the log itself shows
    fidelity: Fidelity  # of the unchanged re-run
    imported: bool
    from_idx: int
    assumptions: list[str]


def whatif(
    log: LogOrLocation,
    configs: FilePath | Iterable[FilePath],
    *,
    start: At | None = None,
    workers: int | None = None,
    dask: str | None = None,
    progress: Progress = silent,
) -> Forecast:
    """Re-run the log's workload unchanged and under each configuration, which takes over after `start`."""
    paths = one_or_more(configs)
    if not paths:
        raise InputError("give at least one --config to compare with the log's own")
    texts = [(display_name(path), read_config(path)) for path in paths]
    with open_executor(workers, dask) as execute:
        with open_log(log) as opened:
            recording = _Recording(opened, start, progress)
        workload = recording.workload
        for name, text in texts:
            recording.admit(name, text)
        experiments = [Experiment(workload, "unchanged", None)]
        experiments += (
            Experiment(workload, name, as_placed(text) if recording.imported else text)
            for name, text in texts
        )
        results = []
        progress("Re-running", 0, len(experiments))
        for result in execute(rerun, experiments):
            results.append(result)
            progress("Re-running", len(results), len(experiments))
    return Forecast(
        [run for run, _ in results],
        recording.run,
        results[0][1],
        recording.imported,
        workload.start.idx,
        recording.assumptions,
    )


class _Recording:
    def __init__(self, log: Log, start: At | None, progress: Progress) -> None:
        if not log.last_idx:
            raise InputError(f"{log.name}: holds no events")
        start_idx = 0 if start is None else log.resolve(start)
        moment, history = StartPoint(start_idx, log.event(start_idx or 1).at_ns), History()
        self._start_idx, self._faults = start_idx, set[str]()
        self._past, self._future = list[Timed](), list[Timed]()
        lifetimes = LifetimeTracker(history)
        history.listeners.append(self._follow)
        state = log.fold(history, progress=progress).state
        self.imported = state.imported
        self.assumptions = [
            f"The fault {fault}, which was on in the log, is off." for fault in sorted(self._faults)
        ]
        if self.imported:
            derived = derive(lambda: log.records(sources=False))
            self.assumptions = [
                text for kind, text in derived.assumptions.items() if kind not in _ASSUMED_ANEW
            ]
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

    def admit(self, name: str, text: str) -> None:
        """Work whose partition is missing would only vanish, and a misspelt queue would only seem idle."""
        config, used = parse_config(text), {(row.partition, row.queue) for row in self.run.queues}
        if absent := sorted({partition for partition, _ in self.workload.recorded} - config.keys()):
            raise InputError(f"{name}: has no partition {absent[0]!r}, which the log's pods run in")
        if self.imported and (
            created := sorted(
                queue
                for partition, queue in used
                if queue.startswith("root.") and queue not in config[partition].queues
            )
        ):
            more = f" and {len(created) - _MOST_NAMED:,} more" if created[_MOST_NAMED:] else ""
            self.assumptions.append(
                f"Queues that {name} lacks were created on demand: {', '.join(created[:_MOST_NAMED])}{more}."
            )
