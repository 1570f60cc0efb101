"""What a capture is to listen to, and the threads that do so."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

from hindcast.core.errors import InputError
from hindcast.core.importers.builder import Timeline
from hindcast.store.files.reading import Warn
from hindcast.store.log.recorder import Recorder
from hindcast.store.sources.capture.client import Client
from hindcast.store.sources.capture.follower import SchedulerClock
from hindcast.store.sources.capture.ordering import LiveMerge, LiveSource
from hindcast.store.sources.capture.scheduler_pod import SchedulerName
from hindcast.store.sources.capture.status import DUMPS, EVENTS, CaptureStatus
from hindcast.store.sources.capture.yunikorn import follow_events, take_dumps

if TYPE_CHECKING:  # it needs an extra
    from hindcast.store.kubernetes.client import ApiServer

_JOIN_SECONDS = 0.5  # a thread that is waiting for a reply ends by itself, and brings nothing more


@dataclass(frozen=True, slots=True)
class Wanted:
    client: Client | None
    dump_every: float | None
    server: "ApiServer | None"
    scheduler: SchedulerName
    # Whether to read the scheduler's console log. None means if it can be found.
    console: bool | None

    @property
    def advice(self) -> str:
        to_check = ["the URL, the token and the CA file"] * bool(self.client) + ["the kubeconfig"] * bool(
            self.server
        )
        return f"Check {', and '.join(to_check)}."

    def is_cluster_only(self, recorder: Recorder, seconds: float, warn: Warn) -> bool:
        """Whether the pods must stand for the scheduler's asks. A log is of one kind for good."""
        state, names_scheduler = recorder.history.state, bool(self.client or self.console)
        if state.cluster_only and names_scheduler:
            raise InputError(
                f"{recorder.name}: this log holds only Kubernetes' objects, so the scheduler's records "
                "cannot be added; choose another log."
            )
        if state.idx or names_scheduler or self.server is None:
            return state.cluster_only
        from hindcast.store.sources.capture.cluster import can_read_console

        return self.console is False or not can_read_console(self.server, self.scheduler, seconds, warn)


class RunningSources:
    """As a context manager, it runs them."""

    def __init__(
        self, wanted: Wanted, cluster_only: bool, timeline: Timeline, status: CaptureStatus, warn: Warn
    ) -> None:
        self.merge, self._stop = LiveMerge(), threading.Event()
        self._crash: Exception | None = None
        self._dumps: LiveSource | None = None
        clock, stop, jobs = SchedulerClock(), self._stop, dict[str, Callable[[], None]]()

        def tell(message: str) -> None:
            if not stop.is_set():
                warn(message)

        if client := wanted.client:
            events = self.merge.add(timeline.open(), of_scheduler=True, is_continuous=True)
            jobs[EVENTS] = partial(follow_events, client, clock, events, status.source(EVENTS), stop, tell)
            if period_s := wanted.dump_every:
                self._dumps = self.merge.add(timeline.open(), of_scheduler=True)
                health = status.source(DUMPS, period_s)
                jobs[DUMPS] = partial(take_dumps, client, clock, period_s, self._dumps, health, stop, tell)
        if wanted.server:
            from hindcast.store.sources.capture.cluster import ClusterSources

            cluster = ClusterSources(wanted.server, wanted.scheduler, self.merge, timeline, status, tell)
            if wanted.console is not False and not cluster_only:
                cluster.add_console(clock)
            jobs["kubernetes"] = partial(cluster.run, stop)
        self._threads = [
            threading.Thread(target=self._run, args=[job], name=name, daemon=True)
            for name, job in jobs.items()
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """A dump that the other sources never reached is left out, as nothing would cover it."""
        self._stop.set()
        deadline_s = time.monotonic() + _JOIN_SECONDS
        while self._threads:
            self._threads.pop().join(max(0, deadline_s - time.monotonic()))
        if self._dumps:
            self.merge.remove(self._dumps)
            self._dumps = None

    def raise_any_crash(self) -> None:
        if self._crash:
            raise self._crash

    def _run(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:  # noqa: BLE001 - the writer's thread raises it
            self._crash = error
