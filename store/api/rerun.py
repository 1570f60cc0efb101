"""Decide again from a log's requests, and compare with what it recorded."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.faults import find_faults
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Record, subjects
from hindcast.core.model.events.decisions import Allocated
from hindcast.core.replay import rerun as deciding
from hindcast.core.replay.derivation.agreement import Agreement, compare_placements
from hindcast.core.replay.derivation.derive import derive
from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.files.inputs import read_config
from hindcast.store.files.reading import FilePath
from hindcast.store.forensics.divergence import Divergence, describe
from hindcast.store.forensics.remains import restated_records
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
    unfinished: str | None = None  # why the lack of a violation is no all-clear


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
        if first.type == "set_up" and opened.first_idx > 1:
            if out is not None:
                raise opened.pruned("--out needs a re-run from the first event, which")
            return _rerun_own(opened, last, _first_rest(opened, last), chosen, config_text, progress)
        history = History() if out is None else stack.enter_context(Recorder(out)).history
        if first.type == "covered":
            return _rerun_imported(opened, last, history, chosen or [], config_text, progress)
        return _rerun_own(opened, last, history, chosen, config_text, progress)


def _first_rest(log: Log, last: int) -> History:
    """A cut may fall inside a batch, where no scheduler can take over."""
    rest = next(log.events(log.first_idx - 1, last, types=["rested"], limit=1), None)
    return log.history_at(rest.idx if rest else last)


def _rerun_own(
    log: Log, last: int, history: History, faults: list[str] | None, config: str | None, progress: Progress
) -> Reran:
    start, inherited = history.state.idx, history.checker.tracker.last_id
    records = partial(log.records, start + 1, last, sources=False)
    decided = deciding.rerun(history, _reporting(records(), last, progress), faults, config)
    difference = deciding.first_divergence(records(), decided)
    deque(decided, maxlen=0)
    return Reran(
        history.state.idx - start,
        [violation for violation in history.violations() if violation.id > inherited],
        describe(difference),
        list(history.state.faults),
        [f"The log was pruned, so the re-run starts from its state after event {start}."] if start else [],
        unfinished=log.unfinished,
    )


def _rerun_imported(
    log: Log, last: int, history: History, faults: list[str], config: str | None, progress: Progress
) -> Reran:
    placements: list[Record] = []
    history.listeners.append(
        lambda step, touched: placements.extend(record for record in step if type(record.event) is Allocated)
    )
    derived = derive(lambda: _reporting(restated_records(log, last), last, progress), config=config)
    Scheduler(history, faults).play(derived)
    base = log.base_history().state
    running = {
        key for p in base.partitions.values() for key, pod in p.pods.items() if pod.phase == "allocated"
    }
    placed_anew = (record for record in placements if subjects(record.event)[2] not in running)
    agreement, difference = compare_placements(log.records(last=last, sources=False), placed_anew)
    assumptions = list(derived.assumptions.values())
    if base.idx:
        assumptions.append(
            f"The log was pruned. What existed after event {base.idx} all arrived then, with no leak."
        )
    state = history.state
    return Reran(
        state.idx,
        history.violations(),
        describe(difference),
        list(state.faults),
        assumptions,
        agreement,
        log.unfinished,
    )


def _reporting(records: Iterable[Record], last: int, progress: Progress) -> Iterator[Record]:
    for record in records:
        if not record.idx % _REPORT_EVERY:
            progress("Deciding again", record.idx, last)
        yield record
