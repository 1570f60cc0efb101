"""All that a capture reads from the API server, in one event loop."""

import asyncio
from threading import Event

from hindcast.core.errors import InputError
from hindcast.core.importers.builder import Timeline
from hindcast.store.files.reading import Warn
from hindcast.store.kubernetes.client import ApiFailure, ApiServer
from hindcast.store.kubernetes.watch import list_pages
from hindcast.store.sources.capture.console import ConsoleFollower
from hindcast.store.sources.capture.follower import SchedulerClock
from hindcast.store.sources.capture.ordering import LiveMerge
from hindcast.store.sources.capture.scheduler_pod import SchedulerName, SchedulerPod
from hindcast.store.sources.capture.status import CONSOLE, CaptureStatus
from hindcast.store.sources.capture.watches import ClusterWatches

_STOP_SECONDS = 0.1


class ClusterSources:
    def __init__(
        self,
        server: ApiServer,
        scheduler: SchedulerName,
        merge: LiveMerge,
        timeline: Timeline,
        status: CaptureStatus,
        warn: Warn,
    ) -> None:
        self._server, self._scheduler, self._merge = server, scheduler, merge
        self._timeline, self._status, self._warn = timeline, status, warn
        pods, others = (merge.add(timeline.open(of_cluster=True), of_scheduler=False) for _ in range(2))
        self._watches = ClusterWatches(server, pods, others, status, warn)
        self._console: ConsoleFollower | None = None
        # A new log begins with the scheduler's recent past, so the configuration must not wait for the present.
        self._first_config = None
        if not status.history.state.idx:
            self._first_config = merge.add(timeline.open(of_cluster=True), of_scheduler=False)
            self._first_config.announce()

    def add_console(self, clock: SchedulerClock) -> None:
        source = self._merge.add(self._timeline.open(), of_scheduler=True, is_continuous=True)
        health = self._status.source(CONSOLE)
        self._console = ConsoleFollower(self._server, self._scheduler, clock, source, health, self._warn)

    def run(self, stop: Event) -> None:
        asyncio.run(self._run(stop))

    async def _run(self, stop: Event) -> None:
        jobs = [self._watches.run(), self._watches.follow_configmaps(self._scheduler, self._first_config)]
        if self._console:
            jobs.append(self._console.run())
        async with self._server, asyncio.TaskGroup() as group:
            tasks = list(map(group.create_task, jobs))
            while not stop.is_set():
                await asyncio.sleep(_STOP_SECONDS)
            for task in tasks:
                task.cancel()


async def find_scheduler(server: ApiServer, name: SchedulerName, seconds: float) -> SchedulerPod | None:
    pages = list_pages(server, name.path_of("pods"), SchedulerPod, seconds)
    return name.choose([pod async for page in pages for pod in page.objects if name.matches(pod)])


def can_read_console(server: ApiServer, name: SchedulerName, seconds: float, warn: Warn) -> bool:
    """Raises `InputError` if the API server does not list pods within that time."""

    async def ask() -> bool:
        async with server:
            try:
                pod = await find_scheduler(server, name, seconds)
            except ApiFailure as failure:
                raise InputError(f"{failure} Nothing was recorded. Check the kubeconfig.") from failure
            try:
                if pod:
                    await server.get(pod.log_path, {"container": pod.container, "tailLines": 1})
            except ApiFailure as failure:
                warn(f"{failure} This log will hold only Kubernetes' objects, and can show no leak.")
                return False
            return pod is not None

    return asyncio.run(ask())
