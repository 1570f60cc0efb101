"""Kubernetes' pods, nodes, events and queue ConfigMaps as live sources.

A change in a watch has no time, so it is stamped as it arrives. That makes these sources always up to
date, and nothing needs to wait for them. It also makes a change that was held up look later than it was,
so a long break is a gap even if the watch could go on from where it had stopped.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from hindcast.core.config.wrapping import CONFIG_MAP_NAMES
from hindcast.core.importers.kubernetes.cluster_events import (
    Kind,
    SawClusterSource,
    SawListed,
    SawNode,
    SawPod,
    saw_node,
    saw_pod,
)
from hindcast.core.importers.kubernetes.config_maps import saw_config_maps
from hindcast.core.importers.kubernetes.dating import written_ns
from hindcast.core.importers.kubernetes.remarks import event_times_ns, saw_event
from hindcast.core.importers.kubernetes.watch import WATCH
from hindcast.core.importers.source_events import SawAlive, SawLost, SourceEvent
from hindcast.core.kubernetes.objects import ApiObject, ConfigMapObject, EventObject, NodeObject, PodObject
from hindcast.store.files.reading import Warn
from hindcast.store.kubernetes.client import ApiFailure, ApiServer, Query
from hindcast.store.kubernetes.watch import Changes, ListPage, Watch
from hindcast.store.sources.capture.ordering import FULL_QUEUE_SECONDS, LiveSource
from hindcast.store.sources.capture.scheduler_pod import SchedulerName
from hindcast.store.sources.capture.status import CONFIGMAPS, NODES, POD_EVENTS, PODS, CaptureStatus

ALL_NODES, ALL_PODS, ALL_EVENTS = "/api/v1/nodes", "/api/v1/pods", "/api/v1/events"
ABOUT_PODS = {"fieldSelector": "involvedObject.kind=Pod"}
TICK_SECONDS = 0.25
LONG_BREAK_SECONDS = 10.0

Watched = TypeVar("Watched", bound=ApiObject)


def named(name: str) -> Query:
    """Asked for in this way, a collection can be granted by the names of its objects."""
    return {"fieldSelector": f"metadata.name={name}"}


class ClusterWatches:
    """Pods have a source of their own, since hearing it is taken to mean that all pods are known up to then."""

    def __init__(
        self, server: ApiServer, pods: LiveSource, others: LiveSource, status: CaptureStatus, warn: Warn
    ) -> None:
        self._server, self._pods, self._others = server, pods, others
        self._status, self._warn = status, warn
        self._log_end_ns = status.history.state.now_ns
        self._listed: set[str] = set()
        self._broken_s: dict[str, float] = {}  # since when each watch has been failing
        self._has_begun = asyncio.Event()
        for name in (NODES, PODS, POD_EVENTS, CONFIGMAPS):
            status.source(name)

    async def run(self) -> None:
        """Pods are listed after their nodes, and events after their pods."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._tick())
            tasks.create_task(self._follow(NODES, ALL_NODES, "Node", NodeObject, saw_node, self._others))
            await self._until(lambda: NODES in self._listed or NODES in self._broken_s)
            tasks.create_task(self._follow(PODS, ALL_PODS, "Pod", PodObject, saw_pod, self._pods))
            await self._until(lambda: PODS in self._listed or PODS in self._broken_s)
            tasks.create_task(self._follow_events())

    def _now_ns(self) -> int:
        """If the scheduler's clock is ahead of ours, so is the log's, and what is older counts as a repeat."""
        return max(time.time_ns(), self._log_end_ns)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await asyncio.sleep(FULL_QUEUE_SECONDS)

    async def _tick(self) -> None:
        """Says that the pods are as they were. It also ends the wait of each event for another report of it."""
        while True:
            await asyncio.sleep(TICK_SECONDS)
            if not self._pods.is_full:
                is_current = PODS in self._listed and PODS not in self._broken_s
                source = self._pods if is_current else self._others
                source.put([SawAlive(self._now_ns(), self._server.name, "")])

    def _is_long_broken(self, name: str) -> bool:
        return time.monotonic() > self._broken_s.get(name, float("inf")) + LONG_BREAK_SECONDS

    async def _batches(
        self, name: str, path: str, kind: type[Watched], query: Query | None = None
    ) -> AsyncIterator[ListPage[Watched] | Changes[Watched]]:
        health = self._status.source(name)

        def failed(failure: ApiFailure, retry_s: float) -> None:
            if str(failure) != health.failure:
                self._warn(f"{failure} Trying again.")
            health.failed(str(failure))
            self._broken_s.setdefault(name, time.monotonic())

        def unreadable(problem: str) -> None:
            health.tally.not_understood += 1
            self._warn(problem)

        async for batch in Watch(self._server, path, kind, failed, unreadable, query).batches():
            health.tally.used += len(batch.objects)
            yield batch
            self._broken_s.pop(name, None)
            health.heard()
            await self._until(lambda: not (self._pods.is_full or self._others.is_full))

    async def _follow(
        self,
        name: str,
        path: str,
        kind: Kind,
        struct: type[Watched],
        saw: Callable[[int, str, Watched, bool], SawPod | SawNode],
        source: LiveSource,
    ) -> None:
        origin, keys = self._server.name + path, list[str]()
        async for batch in self._batches(name, path, struct):
            now_ns, events = self._now_ns(), list[SourceEvent]()
            if not self._has_begun.is_set():
                self._has_begun.set()
                self._pods.put([SawClusterSource(now_ns, origin, "", WATCH)])
            begins_list = isinstance(batch, ListPage) and batch.first
            if name in self._listed and (begins_list or self._is_long_broken(name)):
                events.append(SawLost(now_ns, origin, "", f"the watch of Kubernetes' {name} was interrupted"))
            if begins_list:
                self._listed.discard(name)
            changes = (
                [(each, False) for each in batch.objects] if isinstance(batch, ListPage) else batch.objects
            )
            for each, deleted in changes:
                try:
                    seen = saw(now_ns, origin, each, deleted)
                except ValueError as error:
                    self._warn(f"{origin}: {each.metadata.name}: {error}.")
                    continue
                seen.version = 0  # they arrive in order, and a restored etcd counts from lower down
                events.append(seen)
            if isinstance(batch, ListPage):
                keys = [] if batch.first else keys
                keys += (each.metadata.uid if kind == "Pod" else each.metadata.name for each in batch.objects)
                if batch.last:
                    text = f"a list of {len(keys)} {name}"
                    events.append(SawListed(now_ns, origin, text, kind, frozenset(keys)))
                    keys = []
                    self._listed.add(name)
            source.put(events)

    async def _follow_events(self) -> None:
        """A list of events is in no useful order, and a second list repeats most of the first."""
        origin, newest_ns = self._server.name + ALL_EVENTS, 0
        remarks: list[SourceEvent] = []
        async for batch in self._batches(POD_EVENTS, ALL_EVENTS, EventObject, ABOUT_PODS):
            if isinstance(batch, ListPage):
                events = [each for each in batch.objects if _latest_ns(each) >= newest_ns]
            else:
                events = [each for each, deleted in batch.objects if not deleted]
            remarks += filter(None, (saw_event(_latest_ns(each), origin, each) for each in events))
            if isinstance(batch, ListPage):
                if not batch.last:
                    continue
                remarks.sort(key=lambda seen: seen.at_ns)
            now_ns = self._now_ns()
            for seen in remarks:
                newest_ns, seen.at_ns = max(newest_ns, min(seen.at_ns, now_ns)), now_ns
            self._others.put(remarks)
            remarks = []

    async def follow_configmaps(self, scheduler: SchedulerName, first: LiveSource | None) -> None:
        """The first configuration goes to `first`, if that is given, with the time at which it was written."""
        path, maps = scheduler.path_of("configmaps"), dict[str, ConfigMapObject | None]()
        origin, config = self._server.name + path, None

        async def changed() -> None:
            nonlocal config, first
            if not first:
                await self._has_begun.wait()
            present = [each for each in maps.values() if each]
            at_ns = max((written_ns(each.metadata) for each in present), default=0) if first else 0
            try:
                seen = saw_config_maps(at_ns or self._now_ns(), origin, present, config)
            except ValueError as error:
                self._warn(f"{origin}: YuniKorn will ignore this configuration: {error}.")
                seen = None
            (first or self._others).put(filter(None, [seen]))
            config, first = seen.config if seen else config, None

        async def follow(name: str) -> None:
            async for batch in self._batches(CONFIGMAPS, path, ConfigMapObject, named(name)):
                if isinstance(batch, ListPage):
                    versions = [next(iter(batch.objects), None)]
                else:
                    versions = [None if deleted else each for each, deleted in batch.objects]
                for version in versions:
                    maps[name] = version
                    if len(maps) == len(CONFIG_MAP_NAMES):
                        await changed()

        async with asyncio.TaskGroup() as tasks:
            for name in CONFIG_MAP_NAMES:
                tasks.create_task(follow(name))
            await self._until(lambda: not first or CONFIGMAPS in self._broken_s)
            if first:
                first.put([])
                first = None


def _latest_ns(event: EventObject) -> int:
    return max(event_times_ns(event), default=0)
