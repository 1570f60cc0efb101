"""The fewest requests that make our scheduler, with some fault on, show a recorded violation."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.forensics.shrinking.sameness import shows, to_keep
from hindcast.core.forensics.shrinking.simplify import simplify
from hindcast.core.forensics.shrinking.slicing import Slice
from hindcast.core.forensics.shrinking.starting_points import starting_points
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Record, subjects
from hindcast.core.replay.derivation.derive import derive
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.workloads.scenario.writer import Timed

_SCREENED_FROM = 1_000  # requests


class Reproduction(Struct, frozen=True):
    requests: list[Timed]
    faults: tuple[str, ...]  # to run it with; none if our scheduler is wrong by itself
    minimal: bool  # False if the search ran out of budget
    assumptions: tuple[str, ...] = ()  # made in deriving the requests of an imported log


def violations_of(requests: Iterable[Timed], faults: Iterable[str]) -> list[Violation]:
    history = History()
    Scheduler(history, faults).play(requests)
    return history.violations()


def reproduce(log_slice: Slice, wide: bool = True) -> Reproduction | None:
    """None if no fault model shows the violation. Unless `wide`, other applications are left out."""
    if not (log_slice.faults or log_slice.suspects):
        return None
    for requests in starting_points(log_slice, wide):
        for faults in _fault_sets(log_slice, requests):
            if shows([log_slice.violation], found := violations_of(requests, faults)):
                shrunk = _shrink(requests, faults, to_keep(log_slice.finding, log_slice.violation, found))
                return replace(shrunk, assumptions=_assumed(log_slice, shrunk.requests))
    return None


def _assumed(log_slice: Slice, requests: list[Timed]) -> tuple[str, ...]:
    """Only what bears on the applications and nodes that are left."""
    if not log_slice.imported:
        return ()
    names = {None, *(name for _, request in requests for name in subjects(request))}

    def read() -> Iterator[Record]:
        records = log_slice.with_hindsight() if log_slice.widened else log_slice.records
        return (record for record in records if names.issuperset(subjects(record.event)))

    return tuple(derive(read).assumptions.values())


def reproducing_faults(log_slice: Slice, reproduction: Reproduction) -> list[str]:
    """The faults that each, alone, turn the reproduction from correct to showing the violation."""
    if not reproduction.faults:
        return []
    requests = reproduction.requests
    return [
        fault
        for fault in log_slice.suspects
        if shows([log_slice.violation], violations_of(requests, [fault]))
    ]


def _fault_sets(log_slice: Slice, requests: list[Timed]) -> Iterator[tuple[str, ...]]:
    faults = log_slice.faults or log_slice.suspects
    if len(requests) >= _SCREENED_FROM and not shows([log_slice.violation], violations_of(requests, faults)):
        return
    yield from ((fault,) for fault in faults)
    if len(log_slice.faults) > 1:
        yield log_slice.faults


def _shrink(requests: list[Timed], faults: tuple[str, ...], wanted: list[Violation]) -> Reproduction:
    shrunk, minimal = simplify(requests, lambda candidate: shows(wanted, violations_of(candidate, faults)))
    needs_fault = not shows(wanted[:1], violations_of(shrunk, ()))
    return Reproduction(shrunk, faults if needs_fault else (), minimal)
