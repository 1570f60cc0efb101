"""One run of the scheduler on a scenario, and what went wrong in it."""

import traceback
from collections.abc import Iterable, Sequence

from msgspec import Struct

from hindcast.core.fold import Touched
from hindcast.core.forensics.findings import precedence
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Record
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.workloads.scenario.writer import Timed

# A scheduler that never comes to rest is caught by counting, so that no verdict depends on a clock.
MOST_EVENTS_AT_ONE_TIME = 20_000


class Failure(Struct, frozen=True):
    """Failures of one `kind` are taken for one bug."""

    kind: str  # the invariant with its rule and book, or `crash` with the exception and its place
    message: str
    violation: Violation | None = None
    traceback: str | None = None


class Trial(Struct, frozen=True):
    events: int
    failure: Failure | None  # the first


class NeverRestsError(Exception):
    pass


def try_scenario(scenario: Sequence[Timed], faults: Iterable[str] = ()) -> Trial:
    history = History()
    scheduler = Scheduler(history, faults)
    history.listeners.append(_Watchdog().follow)
    crash = None
    try:
        scheduler.play(scenario)
    except MemoryError:
        raise
    except Exception as error:  # noqa: BLE001 (whatever else the scheduler raises is the finding)
        crash = _crash(error)
    first = min(history.violations(), key=precedence, default=None)
    return Trial(history.state.idx, crash or (None if first is None else _violated(first)))


def _violated(violation: Violation) -> Failure:
    kind = " ".join(filter(None, (f"{violation.invariant}:", violation.rule, violation.book)))
    return Failure(kind, violation.message, violation)


def _crash(error: Exception) -> Failure:
    frames = traceback.extract_tb(error.__traceback__)
    place = "" if isinstance(error, NeverRestsError) else f" in {frames[-1].name}"
    name = type(error).__name__
    return Failure(f"crash: {name}{place}", f"{name}: {error}", traceback="".join(frames.format()))


class _Watchdog:
    def __init__(self) -> None:
        self._now_ns = self._first_idx = 0

    def follow(self, records: list[Record], touched: Touched) -> None:
        last = records[-1]
        if last.at_ns != self._now_ns:
            self._now_ns, self._first_idx = last.at_ns, last.idx
        elif last.idx - self._first_idx > MOST_EVENTS_AT_ONE_TIME:
            raise NeverRestsError(
                f"the scheduler was still deciding after {MOST_EVENTS_AT_ONE_TIME:,} events"
            )
