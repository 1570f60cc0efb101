"""A resource manager that runs inside the service, in place of one that sends requests over HTTP."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.service.clock import Clock


class ResourceManager(ABC):
    """Its methods are called by one thread at a time: `start`, then `schedule` and `act` in turn, then `stop`."""

    pause: str | None  # why it cannot schedule now

    @abstractmethod
    def start(self, scheduler: Scheduler, clock: Clock, wake: Callable[[], None]) -> None:
        """The service has become the log's writer. Any thread may call `wake` to ask for a turn."""

    @abstractmethod
    def schedule(self) -> None:
        """Give the scheduler its requests, and its time."""

    @abstractmethod
    def act(self) -> None:
        """All that has been decided is durable."""

    @abstractmethod
    def stop(self) -> None:
        """The service is not the writer any more, if it was."""
