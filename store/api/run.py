"""Schedule a scenario, appending every request and decision to a log."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.faults import find_faults
from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Record
from hindcast.core.model.events.requests import Configure
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.replay.rerun import with_config
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.workloads.scenario.reader import Scenario
from hindcast.core.workloads.scenario.writer import Timed
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.files.inputs import read_config, read_scenario
from hindcast.store.files.reading import FilePath, display_name
from hindcast.store.log.location import Location
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder

_REPORT_EVERY = 5000


class Ran(Struct, frozen=True):
    requests: int  # in the scenario
    events: int  # in the log, with any that it had before
    end_ns: int
    allocations: int  # held at the end
    pending: int
    violations: list[Violation]


def run(
    scenario: FilePath,
    log: Location,
    *,
    config: FilePath | None = None,
    faults: Iterable[str] | None = None,
    append: bool = False,
    progress: Progress = silent,
) -> Ran:
    """`config` replaces any in the scenario.

    With `append`, a log that is the beginning of this very scenario's run is finished, and any other
    takes the scenario as what comes next. Either keeps its faults unless `faults` is given.
    """
    chosen = None if faults is None else [fault.id for fault in find_faults(faults)]
    config_text = None if config is None else read_config(config)
    with Recorder(log, append=append) as recorder:
        history, state = recorder.history, recorder.history.state
        active = state.faults if chosen is None else chosen
        requests = read_scenario(scenario, resource_types=list(state.units.shifts)[1:])
        timed = partial(_prepared, requests, config_text, progress)
        if not (state.idx and _finish_interrupted(log, history, active, timed())):
            scheduler = Scheduler(history, active)
            if (first_ns := next(iter(requests))[0]) < state.now_ns:
                raise InputError(
                    f"{display_name(scenario)}: it begins at {first_ns / SECOND_NS:g} s, but {recorder.name} "
                    f"has reached {state.now_ns / SECOND_NS:g} s, and time cannot go back"
                )
            scheduler.play(timed())
        phases = [pod.phase for partition in state.partitions.values() for pod in partition.pods.values()]
        allocations = phases.count("allocated")
        return Ran(
            len(requests),
            state.idx,
            state.now_ns,
            allocations,
            len(phases) - allocations,
            history.violations(),
        )


class _AnotherHistory(Exception):
    pass


def _finish_interrupted(
    log: Location, history: History, faults: Iterable[str], timed: Iterable[Timed]
) -> bool:
    """Run from the start beside the log, and append what lies beyond it. False if they differ."""
    with open_log(log) as opened:
        stored, last_idx, again = opened.records(sources=False), opened.last_idx, History()

        def take_step(step: list[Record], touched: Touched) -> None:
            if step[0].idx > last_idx:
                history.feed(step)
            elif step != list(islice(stored, len(step))):
                raise _AnotherHistory

        again.listeners.append(take_step)
        try:
            Scheduler(again, faults).play(timed)
        except _AnotherHistory:
            return False
        return again.state.idx >= last_idx


def _prepared(scenario: Scenario, config: str | None, progress: Progress) -> Iterator[Timed]:
    for done, (at_ns, request) in enumerate(scenario):
        if not done % _REPORT_EVERY:
            progress("Scheduling", done, len(scenario))
        if config is None:
            yield at_ns, request
            continue
        if not done and not isinstance(request, Configure):
            yield at_ns, Configure(config)
        yield at_ns, with_config(request, config)
