"""The part of a log that concerns a finding, which is where any search starts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import attrgetter
from typing import Protocol

from hindcast.core.faults import known_faults, suspects
from hindcast.core.forensics.findings import Finding
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Event, Record, subjects
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.observations import Covered, Gap, Noted, Observed
from hindcast.core.model.events.requests import Wait
from hindcast.core.model.events.runs import Acknowledged, Rested, SetUp
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import State

# A log has very many of these, and only the one at which a violation was detected can matter.
_TICKS = frozenset({Rested, Wait, Acknowledged})
_HINDSIGHT_NS = 60 * SECOND_NS


class Source(Protocol):
    """A stored log. If it was pruned, it has only some of the records before `first_idx`."""

    first_idx: int

    def records(
        self, first: int = 1, last: int | None = None, *, sources: bool = True
    ) -> Iterator[Record]: ...
    def step_end(self, idx: int) -> int: ...
    def history_at(self, at: int) -> History: ...


@dataclass
class Slice:
    """The records of a finding's applications, of every node, and of the scheduler as a whole."""

    source: Source
    finding: Finding
    violation: Violation  # the one to keep
    last: int  # the end of the step that established it
    records: list[Record]
    widened: bool = False  # whether a search has had to read the whole log again

    @cached_property
    def imported(self) -> bool:
        return any(isinstance(record.event, Covered) for record in self.records)

    @cached_property
    def suspects(self) -> tuple[str, ...]:
        """The faults worth trying."""
        coverage = (record.event for record in self.records if isinstance(record.event, Covered))
        possible = suspects({source for covered in coverage for source in covered.sources})
        if not self.imported:
            return possible
        # Each try of an import is a long run, and a fault that is beside the point can mask the right one.
        harmed = {violation.book or violation.invariant for violation in self.finding.violations}
        return tuple(name for name in possible if harmed.intersection(known_faults()[name].harms))

    @property
    def incomplete(self) -> bool:
        """Whether the log may lack the violation's cause: it was pruned or has a gap, or only a dump shows it."""
        return self.opening.idx < self.source.first_idx or any(
            isinstance(event := record.event, Gap)
            or (isinstance(event, Observed) and record.idx == self.violation.idx)
            for record in self.records
        )

    @property
    def faults(self) -> tuple[str, ...]:
        """Those that the log was written with."""
        set_ups = (record.event for record in self.records if isinstance(record.event, SetUp))
        return tuple(sorted({fault for set_up in set_ups for fault in set_up.faults}))

    @cached_property
    def end_ns(self) -> int:
        return next(self.source.records(self.last, self.last)).at_ns

    @property
    def keys(self) -> set[str]:
        return {v.alloc_key for v in self.finding.violations if v.alloc_key}

    def nodes(self, of_keys: set[str] | None = None) -> set[str]:
        """Those that the finding names, and those that its pods, or only these, had to do with."""
        named = {v.node_id for v in self.finding.violations}
        for app, node, key in (subjects(record.event) for record in self.records):
            if app and (of_keys is None or key in of_keys):
                named.add(node)
        return {node for node in named if node}

    @cached_property
    def opening(self) -> Record:
        """Where the story begins: the blamed pod's arrival, else its application's, else the blamed event."""
        v = self.violation
        for record in reversed(self.records):
            event = record.event
            arrives = isinstance(event, d.AskAdded if v.alloc_key else d.AppAdded)
            if arrives and record.idx <= v.idx and subjects(event)[::2] == (v.app_id, v.alloc_key):
                return record
        return next(self.source.records(v.idx))  # or the next that is left, if it was pruned

    @cached_property
    def before(self) -> State:
        """The whole cluster as it stood then."""
        return self.source.history_at(self.opening.step - 1).state

    def everything(self) -> Iterator[Record]:
        self.widened = True
        return self.source.records(1, self.last, sources=False)

    def with_hindsight(self) -> Iterator[Record]:
        """Everything, and a little of what followed, which may tell what an earlier request was."""
        yield from self.everything()
        later = self.source.records(self.last + 1, sources=False) if self.imported else ()
        yield from takewhile(lambda record: record.at_ns <= self.end_ns + _HINDSIGHT_NS, later)


def owner_of(event: Event) -> str | None:
    """The application that an event is about."""
    if isinstance(event, d.TimerSet | d.TimerEnded) and event.timer != "quota":
        return event.name
    return getattr(event, "app", None)


def slices(source: Source, targets: Sequence[tuple[Finding, Violation]]) -> Iterator[Slice]:
    """One reading of the log serves them all."""
    ends = [_end_of(source, violation) for _, violation in targets]
    apps = {v.app_id for finding, _ in targets for v in finding.violations}
    marked = {idx for _, violation in targets for idx in (violation.idx, violation.detected_idx)}
    by_app = defaultdict[str | None, list[Record]](list)
    for record in source.records(1, max(ends, default=0), sources=False):
        event = record.event
        if type(event) in _TICKS and record.idx not in marked:
            continue
        if (app := owner_of(event)) is None:
            if record.idx in marked or not _is_routine(event):
                by_app[None].append(record)
        elif app in apps:
            by_app[app].append(record)
    for (finding, violation), last in zip(targets, ends, strict=True):
        owners = {None, *(v.app_id for v in finding.violations)}
        records = [record for owner in owners for record in by_app[owner] if record.idx <= last]
        yield Slice(source, finding, violation, last, sorted(records, key=attrgetter("idx")))


def _end_of(source: Source, violation: Violation) -> int:
    """What becomes of a request on its way can depend on all those that were sent with it."""
    last = source.step_end(violation.detected_idx)
    if violation.idx == last and next(source.records(last, last)).event.kind == "request":
        later = source.records(last, sources=False)
        return next((record.idx for record in later if isinstance(record.event, Rested)), last)
    return last


def _is_routine(event: Event) -> bool:
    return isinstance(event, Noted) or (isinstance(event, Observed) and not event.postings)
