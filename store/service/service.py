"""Opening a log for service: to schedule on, or only to read."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass

from hindcast.core.errors import HindcastError, InputError
from hindcast.core.invariants.violations import Violation
from hindcast.store.log.location import Location, display, is_postgres
from hindcast.store.log.reader import At, open_log
from hindcast.store.log.retention import Retention
from hindcast.store.service.durable_scheduler import DurableScheduler
from hindcast.store.service.event_lines import EventLines
from hindcast.store.service.resource_manager import ResourceManager
from hindcast.store.service.standby import StandbyRecorder
from hindcast.store.service.state_cache import StateCache
from hindcast.store.service.writer import ServiceRecorder
from hindcast.store.service.yunikorn_events import YuniKornEvents


@dataclass(frozen=True, slots=True)
class Service:
    location: Location
    scheduler: DurableScheduler | None  # the caller starts it; None if the log is only read
    end_idx: int | None  # where the log seems to end, if it is served as of a past moment
    states: StateCache
    event_lines: EventLines
    yunikorn_events: YuniKornEvents

    @property
    def name(self) -> str:
        return display(self.location)


@contextmanager
def open_service(
    location: Location,
    at: At | None,
    warn: Callable[[str], None],
    on_violation: Callable[[Violation], None],
    retention: Retention | None = None,
    manager: ResourceManager | None = None,
    standby: bool = False,
) -> Iterator[Service]:
    """Takes the writer's place, and creates the log if need be, unless it is imported or `at` is given.

    With `standby`, it waits for that place if another writer has it.
    """
    if standby and not is_postgres(location):
        raise InputError(
            f"{display(location)}: --standby needs a Postgres log, which two machines can share."
        )
    with ExitStack() as stack:
        scheduler, end_idx = None, None
        if at is not None:
            with open_log(location) as log:
                end_idx = log.resolve(at)
        elif not _is_imported(location):
            recorder = stack.enter_context((StandbyRecorder if standby else ServiceRecorder)(location))
            if (
                recorder.is_open and recorder.history.state.imported
            ):  # it was unreadable until it was upgraded
                stack.close()
            else:
                scheduler = DurableScheduler(recorder, warn, on_violation, retention, manager)
        if retention and not scheduler:
            raise InputError(
                f"{display(location)} is only read here, so --keep cannot prune it. Give it to its writer."
            )
        if (manager or standby) and not scheduler:
            why = "was imported" if at is None else "is served as of a past moment"
            raise InputError(f"{display(location)} {why}, so nothing can be scheduled on it.")
        # The readers close before the writer does, which can then leave a SQLite log as a single file.
        with _with_readers(location, scheduler, end_idx) as service:
            yield service


def open_read_only_service(location: Location) -> AbstractContextManager[Service]:
    """Never writes, and follows whatever another writer adds."""
    open_log(location).close()  # a missing or damaged log fails now, and not at the first request
    return _with_readers(location, None, None)


@contextmanager
def _with_readers(
    location: Location, scheduler: DurableScheduler | None, end_idx: int | None
) -> Iterator[Service]:
    with (
        closing(StateCache(location, end_idx)) as states,
        closing(EventLines(location, end_idx)) as event_lines,
        closing(YuniKornEvents(location, end_idx)) as yunikorn_events,
    ):
        yield Service(location, scheduler, end_idx, states, event_lines, yunikorn_events)


def _is_imported(location: Location) -> bool:
    """Asked without taking the writer's lock, which a running `capture` may hold."""
    try:
        with open_log(location) as log:
            return any(row.type == "covered" for row in log.events(types=("covered", "set_up"), limit=1))
    except HindcastError:
        return False  # the writer will create it, or say what is wrong with it
