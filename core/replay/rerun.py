"""Running the scheduler again on a log's requests, and finding where two histories first differ."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.history import History
from hindcast.core.model.events import Event, Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.base import Request
from hindcast.core.model.events.cluster import PodDeleted, PodSeen
from hindcast.core.model.events.requests import Configure, Schedule
from hindcast.core.model.events.runs import Rested, Resumed, SetUp
from hindcast.core.scheduler.driver import Scheduler

R = TypeVar("R", bound=Request)

# These only echo the configuration, which is allowed to differ.
_NOT_COMPARED = (d.Started, d.Configured, d.PartitionSet, d.QueueSet)
_WORDED = (d.Rejected, d.Ignored, d.ProposalDropped, d.CommitFailed, d.Unreserved, d.AppStateChanged)


class Difference(Struct, frozen=True):
    """Each side's first decision that the other did not make. None means that it decided nothing more."""

    idx: int  # in the recorded history
    recorded: Record | None
    decided: Record | None


def rerun(
    history: History,
    records: Iterable[Record],
    faults: Iterable[str] | None = None,
    config: str | None = None,
) -> Iterator[Record]:
    """Feed the outside requests to a scheduler, and yield all that it records.

    `history` is empty, or at rest just before the first record. `faults` and `config` replace the recorded ones.
    """
    made: list[Record] = []
    history.listeners.append(lambda step, touched: made.extend(step))
    state, chosen = history.state, None if faults is None else tuple(faults)
    scheduler = Scheduler(
        history, state.faults if chosen is None else chosen, builtin_manager=state.builtin_manager
    )
    if state.idx and (config is not None or chosen not in (None, state.faults)):
        scheduler.submit(state.now_ns, [] if config is None else [Configure(config)])
    batch: list[Request] | None = None  # None: only deadlines have fired since the last rest
    at_ns, resumed = 0, False
    for record in records:
        event, at_ns = record.event, record.at_ns
        if isinstance(event, SetUp):
            scheduler.set_up(event.faults if chosen is None else chosen, event.builtin_manager)
            batch = [Configure(config)] if config is not None and not history.state.idx else []
        elif isinstance(event, Request) and event.sender == "outside":
            if batch is None:
                batch = []
            batch.append(event if config is None else with_config(event, config))
        elif isinstance(event, Resumed):
            batch, resumed = batch or [], True
        elif isinstance(event, PodSeen | PodDeleted):  # the shim had a turn, even if it requested nothing
            batch = batch or []
        elif isinstance(event, Rested):
            scheduler.advance(at_ns) if batch is None else scheduler.submit(at_ns, batch, resumed=resumed)
            batch, resumed = None, False
            yield from made
            made.clear()
    scheduler.advance(at_ns) if batch is None else scheduler.submit(at_ns, batch, resumed=resumed)
    yield from made


def with_config(request: R, config: str) -> R:
    """The request with any configuration in it replaced. Its settings stay."""
    if isinstance(request, Configure):
        return replace(request, config=config)
    if isinstance(request, Schedule):
        return replace(request, during=tuple(with_config(inner, config) for inner in request.during))
    return request


class _Side:
    def __init__(self, records: Iterable[Record]) -> None:
        self._records = iter(records)
        self._requests, self._configuring = 0, False
        self.position = (0, 0)  # of the last decision: its time, and the outside requests before it
        self.rest, self.rest_idx = (-1, 0), 0  # the same for the last rest

    def next_decision(self) -> Record | None:
        for record in self._records:
            event = record.event
            if event.kind == "decision" and not isinstance(event, _NOT_COMPARED):
                if not self._configuring or not isinstance(event, d.Ignored):
                    self.position = (record.at_ns, self._requests)
                    return record
            elif isinstance(event, Request):
                self._configuring = isinstance(event, Configure)
                self._requests += event.sender == "outside" and not self._configuring
            elif isinstance(event, Rested):
                self.rest, self.rest_idx = (record.at_ns, self._requests), record.idx
        return None


def _substance(event: Event) -> Event:
    return replace(event, reason="") if isinstance(event, _WORDED) else event


def first_divergence(recorded: Iterable[Record], decided: Iterable[Record]) -> Difference | None:
    """A history that merely stops before the other has not diverged from it."""
    old, new = _Side(recorded), _Side(decided)
    while True:
        before, after = old.next_decision(), new.next_decision()
        if before is None:
            return Difference(old.rest_idx, None, after) if after and new.position <= old.rest else None
        if after is None:
            return Difference(before.idx, before, None) if old.position <= new.rest else None
        same = before.event == after.event or _substance(before.event) == _substance(after.event)
        if not same or before.at_ns != after.at_ns:
            return Difference(before.idx, before, after)
