"""The fewest requests that make our scheduler, with some fault on, show a recorded violation."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.forensics.shrinking.candidates import candidates
from hindcast.core.forensics.shrinking.sameness import shows, to_keep
from hindcast.core.forensics.shrinking.simplify import simplify
from hindcast.core.forensics.shrinking.slicing import Slice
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


def reproduce(case: Slice, wide: bool = True) -> Reproduction | None:
    """None if no fault model shows the violation. Unless `wide`, other applications are left out."""
    for requests in candidates(case, wide):
        for faults in _fault_sets(case, requests):
            if shows([case.violation], found := violations_of(requests, faults)):
                shrunk = _shrink(requests, faults, to_keep(case.finding, case.violation, found))
                return replace(shrunk, assumptions=_assumed(case, shrunk.requests))
    return None


def _assumed(case: Slice, requests: list[Timed]) -> tuple[str, ...]:
    """Only what bears on the applications and nodes that are left."""
    if not case.imported:
        return ()
    names = {None, *(name for _, request in requests for name in subjects(request))}

    def read() -> Iterator[Record]:
        records = case.with_hindsight() if case.widened else case.records
        return (record for record in records if names.issuperset(subjects(record.event)))

    return tuple(derive(read).assumptions.values())


def culprits(case: Slice, reproduction: Reproduction) -> list[str]:
    """The faults that each, alone, turn the reproduction from correct to showing the violation."""
    if not reproduction.faults:
        return []
    requests = reproduction.requests
    return [fault for fault in case.suspects if shows([case.violation], violations_of(requests, [fault]))]


def _fault_sets(case: Slice, requests: list[Timed]) -> Iterator[tuple[str, ...]]:
    faults = case.faults or case.suspects
    if len(requests) >= _SCREENED_FROM and not shows([case.violation], violations_of(requests, faults)):
        return
    yield from ((fault,) for fault in faults)
    if len(case.faults) > 1:
        yield case.faults


def _shrink(requests: list[Timed], faults: tuple[str, ...], wanted: list[Violation]) -> Reproduction:
    shrunk, minimal = simplify(requests, lambda candidate: shows(wanted, violations_of(candidate, faults)))
    needs_fault = not shows(wanted[:1], violations_of(shrunk, ()))
    return Reproduction(shrunk, faults if needs_fault else (), minimal)
