"""Kubernetes' pods, nodes, events and queue ConfigMaps as live sources.

A change in a watch has no time, so it is stamped as it arrives. That makes these sources always up to
date, and nothing needs to wait for them. It also makes a change that was held up look later than it was,
so a long break is a gap even if the watch could go on from where it had stopped.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from hindcast.core.config import ConfigError
from hindcast.core.importers.kubernetes.cluster_events import (
    Kind,
    SawClusterSource,
    SawListed,
    SawNode,
    SawPod,
    saw_node,
    saw_pod,
)
from hindcast.core.importers.kubernetes.configmaps import QUEUE_CONFIGMAPS, saw_configmaps
from hindcast.core.importers.kubernetes.dating import written_ns
from hindcast.core.importers.kubernetes.remarks import event_times_ns, saw_event
from hindcast.core.importers.kubernetes.watch import WATCH
from hindcast.core.importers.source_events import SawAlive, SawEnd, SawLost, SourceEvent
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
    def __init__(self, server: ApiServer, source: LiveSource, status: CaptureStatus, warn: Warn) -> None:
        self._server, self._source, self._status, self._warn = server, source, status, warn
        self._broken_s: dict[str, float] = {}  # since when each watch has been failing
        self._log_end_ns = status.history.state.now_ns
        self._has_ended = False
        self._has_begun = asyncio.Event()
        for name in (NODES, PODS, POD_EVENTS):
            status.source(name)

    async def run(self) -> None:
        """Pods are listed after their nodes, and events after their pods."""
        nodes_listed, pods_listed = asyncio.Event(), asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._tick())
            tasks.create_task(self._follow(NODES, ALL_NODES, "Node", NodeObject, saw_node, nodes_listed))
            await self._listed_or_failed(NODES, nodes_listed)
            tasks.create_task(self._follow(PODS, ALL_PODS, "Pod", PodObject, saw_pod, pods_listed))
            await self._listed_or_failed(PODS, pods_listed)
            tasks.create_task(self._follow_events())

    def _now_ns(self) -> int:
        """If the scheduler's clock is ahead of ours, so is the log's, and what is older counts as a repeat."""
        return max(time.time_ns(), self._log_end_ns)

    async def _listed_or_failed(self, name: str, listed: asyncio.Event) -> None:
        while not (listed.is_set() or name in self._broken_s):
            await asyncio.sleep(FULL_QUEUE_SECONDS)

    async def _tick(self) -> None:
        """An event waits a moment for other reports of the same change, and only a later one ends that wait."""
        while True:
            await asyncio.sleep(TICK_SECONDS)
            if not self._has_ended and any(map(self._is_long_broken, (NODES, PODS))):
                self._has_ended = True
                self._source.put([SawEnd(self._now_ns(), self._server.name, "")])
            elif not self._source.is_full:
                self._source.put([SawAlive(self._now_ns(), self._server.name, "")])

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
            while self._source.is_full:
                await asyncio.sleep(FULL_QUEUE_SECONDS)

    async def _follow(
        self,
        name: str,
        path: str,
        kind: Kind,
        struct: type[Watched],
        saw: Callable[[int, str, Watched, bool], SawPod | SawNode],
        listed: asyncio.Event,
    ) -> None:
        origin, keys = self._server.name + path, list[str]()
        async for batch in self._batches(name, path, struct):
            now_ns, events = self._now_ns(), list[SourceEvent]()
            if not self._has_begun.is_set():
                self._has_begun.set()
                events.append(SawClusterSource(now_ns, origin, "", WATCH))
            begins_list = isinstance(batch, ListPage) and batch.first
            if listed.is_set() and (begins_list or self._is_long_broken(name)):
                events.append(SawLost(now_ns, origin, "", f"the watch of Kubernetes' {name} was interrupted"))
                self._has_ended = False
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
                    listed.set()
            self._source.put(events)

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
            self._source.put(remarks)
            remarks = []

    async def follow_configmaps(self, scheduler: SchedulerName, first: LiveSource | None) -> None:
        """The first configuration goes to `first`, if that is given, with the time at which it was written."""
        path, maps = scheduler.path_of("configmaps"), dict[str, ConfigMapObject | None]()
        origin, config = self._server.name + path, None

        async def follow(name: str) -> None:
            nonlocal config, first
            async for batch in self._batches(CONFIGMAPS, path, ConfigMapObject, named(name)):
                if isinstance(batch, ListPage):
                    states = [next(iter(batch.objects), None)]
                else:
                    states = [None if deleted else each for each, deleted in batch.objects]
                for maps[name] in states:
                    if len(maps) < len(QUEUE_CONFIGMAPS):
                        continue
                    present = [each for each in maps.values() if each]
                    at_ns = max((written_ns(each.metadata) for each in present), default=0) if first else 0
                    try:
                        seen = saw_configmaps(at_ns or self._now_ns(), origin, present, config)
                    except ConfigError as error:
                        self._warn(f"{origin}: YuniKorn will ignore this configuration.\n{error}")
                        seen = None
                    config = seen.config if seen else config
                    if not first:
                        await self._has_begun.wait()
                    (first or self._source).put(filter(None, [seen]))
                    first = None

        async with asyncio.TaskGroup() as tasks:
            for name in QUEUE_CONFIGMAPS:
                tasks.create_task(follow(name))
            while first and CONFIGMAPS not in self._broken_s:
                await asyncio.sleep(FULL_QUEUE_SECONDS)
            if first:
                first.put([])
                first = None


def _latest_ns(event: EventObject) -> int:
    return max(event_times_ns(event), default=0)
