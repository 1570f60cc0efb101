"""Decide again from a log's requests, and compare with what it recorded."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.faults import find_faults
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import Allocated
from hindcast.core.replay import rerun as deciding
from hindcast.core.replay.derivation.agreement import Agreement, compare_placements
from hindcast.core.replay.derivation.derive import derive
from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.files.inputs import read_config
from hindcast.store.files.reading import FilePath
from hindcast.store.forensics.divergence import Divergence, describe
from hindcast.store.log.location import Location
from hindcast.store.log.reader import At, Log, LogOrLocation, open_log
from hindcast.store.log.recorder import Recorder

_REPORT_EVERY = 10_000


class Reran(Struct, frozen=True):
    events: int  # in the new history, which `violations` describes too
    violations: list[Violation]
    divergence: Divergence | None
    faults: list[str]  # active at its end
    # For an imported log, whose requests are derived and whose placements alone are compared.
    assumptions: list[str] = []
    agreement: Agreement | None = None


def rerun(
    log: LogOrLocation,
    *,
    to: At | None = None,
    faults: Iterable[str] | None = None,
    config: FilePath | None = None,
    out: Location | None = None,
    progress: Progress = silent,
) -> Reran:
    """This runs our model of the scheduler. `faults` defaults to those that the log was written with."""
    chosen = None if faults is None else [fault.id for fault in find_faults(faults)]
    config_text = None if config is None else read_config(config)
    with open_log(log) as opened, ExitStack() as stack:
        last = opened.resolve(to)
        first = next(opened.events(1, last, types=["set_up", "covered"], limit=1), None)
        if first is None:
            raise InputError(f"{opened.name}: the log holds no requests to decide again")
        history = History() if out is None else stack.enter_context(Recorder(out)).history
        if first.type == "covered":
            return _rerun_imported(opened, last, history, chosen or [], config_text, progress)
        decided = deciding.rerun(history, _reporting(opened, last, progress), chosen, config_text)
        difference = deciding.first_divergence(opened.records(1, last, sources=False), decided)
        deque(decided, maxlen=0)
        return Reran(
            history.state.idx, history.violations(), describe(difference), list(history.state.faults)
        )


def _rerun_imported(
    log: Log, last: int, history: History, faults: list[str], config: str | None, progress: Progress
) -> Reran:
    placements: list[Record] = []
    history.listeners.append(
        lambda step, touched: placements.extend(record for record in step if type(record.event) is Allocated)
    )
    derived = derive(lambda: _reporting(log, last, progress), config=config)
    Scheduler(history, faults).play(derived)
    agreement, difference = compare_placements(log.records(1, last, sources=False), placements)
    state = history.state
    return Reran(
        state.idx,
        history.violations(),
        describe(difference),
        list(state.faults),
        list(derived.assumptions.values()),
        agreement,
    )


def _reporting(log: Log, last: int, progress: Progress) -> Iterator[Record]:
    for record in log.records(1, last, sources=False):
        if not record.idx % _REPORT_EVERY:
            progress("Deciding again", record.idx, last)
        yield record
