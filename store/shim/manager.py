"""Kubernetes as the resource manager of a durable scheduler."""

import re
from collections import deque
from collections.abc import Callable

from hindcast.core.errors import InputError
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.shim.cache import COLLECTIONS, Collection, Update
from hindcast.core.shim.shim import Shim
from hindcast.core.shim.writes import Answer
from hindcast.core.text.suggest import quoted
from hindcast.store.kubernetes.client import ApiServer
from hindcast.store.service.clock import Clock
from hindcast.store.service.resource_manager import ResourceManager
from hindcast.store.shim.link import ClusterLink, Sight

_NAME = re.compile("[a-z0-9](?:[a-z0-9.-]{0,61}[a-z0-9])?")
_NOT_LISTED = "Kubernetes' objects have not all been listed yet."


class KubernetesManager(ResourceManager):
    """`namespace` holds the ConfigMaps.

    Each start lists the cluster anew. A list from before could be older than what another writer has
    logged since, and would make running pods seem to have gone.
    """

    def __init__(
        self, server: ApiServer, scheduler_name: str, namespace: str, warn: Callable[[str], None]
    ) -> None:
        for what, name in (("--scheduler-name", scheduler_name), ("NAMESPACE", namespace)):
            if not _NAME.fullmatch(name):
                raise InputError(
                    f"{what} {quoted(name)}: a name has up to 63 lower-case letters, digits, dots and dashes."
                )
        self._server, self._scheduler_name, self._namespace, self._warn = (
            server,
            scheduler_name,
            namespace,
            warn,
        )
        self._link: ClusterLink | None = None
        self._out_of_sight: dict[Collection, str] = {}
        self._has_warned = False
        self.pause = _NOT_LISTED

    def start(self, scheduler: Scheduler, clock: Clock, wake: Callable[[], None]) -> None:
        if clock.is_virtual:
            raise InputError(
                "This log holds a scenario on a clock of its own; choose another log for Kubernetes."
            )
        self._shim, self._clock = Shim(scheduler, self._scheduler_name, self._warn), clock
        self._out_of_sight, self.pause = dict.fromkeys(COLLECTIONS, _NOT_LISTED), _NOT_LISTED
        self._link = ClusterLink(self._server, self._namespace, wake, self._shim.writes.is_wanted, self._warn)

    def stop(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def schedule(self) -> None:
        shim, was_paused = self._shim, self.pause is not None
        inbox = self._link.inbox if self._link else deque()
        for _ in range(len(inbox)):
            match inbox.popleft():
                case Update() as update:
                    shim.update(update)
                case Answer() as answer:
                    shim.answered(answer, self._clock.now_ns())
                case Sight() as sight:
                    self._see(sight)
                    was_paused |= sight.failure is not None
                case BaseException() as error:
                    raise error
        # One watch that is behind the others could hide pods that take room, so all must be in sight.
        self.pause = next(
            iter(self._out_of_sight.values()), None if shim.is_configured else shim.config_problem
        )
        if self.pause is None:
            shim.schedule(self._clock.tick_ns, resumed=was_paused)

    def act(self) -> None:
        if self._link and (writes := self._shim.take_writes(self._clock.now_ns())):
            self._link.send(writes)

    def _see(self, sight: Sight) -> None:
        if sight.failure is None:
            self._out_of_sight.pop(sight.collection, None)
        else:
            self._out_of_sight[sight.collection] = sight.failure
        if sight.failure and not self._has_warned:
            self._has_warned = True
            self._warn(f"{sight.failure} Scheduling waits until the API server answers.")
        elif self._has_warned and not self._out_of_sight:
            self._has_warned = False
            self._warn("the API server answers again, and scheduling goes on.")
