"""The scheduler's console log, through the API server: each line once, across dropped connections.

Lines have no IDs. To go on after a break, we ask for the lines since just before the last one that we
have, and skip up to it. If it does not come, the kubelet has rotated its file, and lines may be lost.
After a container's restart, the rest of its lines are in the `previous` log.

A silent stream may be a dead link. So silence counts only when a separate request for the log's last
line returns the last line that we have.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from datetime import UTC, datetime

from hindcast.core.importers.source_events import SawLost
from hindcast.core.importers.yunikorn.console import ConsoleParser, line_time
from hindcast.core.model.resources import SECOND_NS
from hindcast.store.files.reading import Warn
from hindcast.store.kubernetes.client import ApiFailure, ApiServer, Refused, backoff
from hindcast.store.kubernetes.watch import ListPage, Watch
from hindcast.store.sources.capture.follower import SchedulerClock
from hindcast.store.sources.capture.ordering import FULL_QUEUE_SECONDS, LiveSource
from hindcast.store.sources.capture.scheduler_pod import SchedulerName, SchedulerPod
from hindcast.store.sources.capture.status import SourceHealth

QUIET_SECONDS = 2.0
REOPEN_SECONDS = 1.0
_LONGEST_BACKOFF_SECONDS = 10.0
_STREAM_SECONDS = 24 * 3600.0  # it is the separate request that notices a dead link
_DISORDER_NS = SECOND_NS  # how far a line's stamp may be behind that of an earlier line


@contextmanager
def unless_gone() -> Iterator[None]:
    """Around a request for the previous container's log, which the kubelet may no longer have."""
    try:
        yield
    except Refused as refusal:
        if refusal.status not in (400, 404):
            raise


class ConsoleFollower:
    def __init__(
        self,
        server: ApiServer,
        name: SchedulerName,
        clock: SchedulerClock,
        source: LiveSource,
        health: SourceHealth,
        warn: Warn,
    ) -> None:
        self._server, self._name, self._clock = server, name, clock
        self._source, self._health, self._warn = source, health, warn
        self._pods: dict[str, SchedulerPod] = {}
        self._listed = asyncio.Event()
        self._parser = ConsoleParser()
        self._uid, self._restarts = "", 0  # of the container that is being read
        self._origin, self._lines = str(name), 0
        self._anchor: tuple[int, str] | None = None  # the last line that has a time
        self._tail = b""  # the last line of any kind
        self._lost = ""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_pods())
            await self._listed.wait()
            delays = backoff(_LONGEST_BACKOFF_SECONDS)
            while True:
                try:
                    await self._follow(self._choose())
                except ApiFailure as failure:
                    self._failed(failure)
                    await asyncio.sleep(max(next(delays), failure.retry_after_s))
                else:
                    delays = backoff(_LONGEST_BACKOFF_SECONDS)
                    await asyncio.sleep(REOPEN_SECONDS)

    def _failed(self, failure: ApiFailure, retry_s: float = 0.0) -> None:
        if str(failure) != self._health.failure:
            self._warn(str(failure))
        self._health.failed(str(failure))
        self._source.excuse()

    async def _watch_pods(self) -> None:
        watch = Watch(self._server, self._name.path_of("pods"), SchedulerPod, self._failed, self._warn)
        listed: dict[str, SchedulerPod] = {}
        async for batch in watch.batches():
            if isinstance(batch, ListPage):
                listed = {} if batch.first else listed
                listed |= {pod.metadata.uid: pod for pod in batch.objects if self._name.matches(pod)}
                if batch.last:
                    self._pods = listed
                    self._listed.set()
                continue
            for pod, deleted in batch.objects:
                self._pods.pop(pod.metadata.uid, None)
                if self._name.matches(pod) and not deleted:
                    self._pods[pod.metadata.uid] = pod

    def _choose(self) -> SchedulerPod:
        """A pod is followed to its end, even if its successor has started."""
        if pod := self._pods.get(self._uid) or self._name.choose(self._pods.values()):
            return pod
        raise ApiFailure(self._name.not_found)

    async def _follow(self, pod: SchedulerPod) -> None:
        """Until the stream ends or falls behind."""
        if pod.metadata.uid != self._uid:
            self._lost = "the scheduler's pod was replaced" if self._lines else ""
            self._uid, self._restarts, self._anchor = pod.metadata.uid, 0, None
            self._origin, self._lines = f"pod/{pod.metadata.namespace}/{pod.metadata.name}", 0
        if pod.restarts > self._restarts:
            with unless_gone():
                if await self._copy(pod, "previous"):
                    self._anchor = None
            self._restarts = pod.restarts
        copying = asyncio.create_task(self._copy(pod, "follow"))
        try:
            await self._check_silences(pod, copying)
        finally:
            copying.cancel()
            await asyncio.wait([copying])
            failure = None if copying.cancelled() else copying.exception()
        if failure:
            raise failure

    async def _check_silences(self, pod: SchedulerPod, copying: asyncio.Task[bool]) -> None:
        was_behind = False
        while self._uid in self._pods:
            tail = self._tail
            await asyncio.wait([copying], timeout=QUIET_SECONDS)
            if copying.done():
                return
            if self._tail is not tail or self._source.is_full:
                was_behind = False
                continue
            asked_s = time.monotonic()
            reply = await self._server.get(pod.log_path, {"container": pod.container, "tailLines": 1})
            if reply.removesuffix(b"\n").rpartition(b"\n")[2] in (b"", self._tail):
                is_whole = self._anchor and not self._lost
                self._source.checked(asked_s, self._clock.quiet_until_ns(asked_s) if is_whole else None)
                self._health.heard()
            elif was_behind:
                return
            else:
                was_behind = True

    async def _copy(self, pod: SchedulerPod, part: str) -> bool:
        """Pass on the lines after the anchor. Returns whether it reached them."""
        query, anchor = {"container": pod.container, part: "true"}, self._anchor
        if anchor:
            since = datetime.fromtimestamp((anchor[0] - _DISORDER_NS) // SECOND_NS, UTC)
            query["sinceTime"] = since.strftime("%Y-%m-%dT%H:%M:%SZ")
        async with aclosing(self._server.lines(pod.log_path, query, _STREAM_SECONDS)) as stream:
            async for raw in stream:
                lines = [line.decode(errors="replace").removesuffix("\r") for line in raw]
                if anchor and (start := self._first_new(lines, anchor)) is not None:
                    lines, anchor = lines[start:], None
                if lines and not anchor:
                    self._parse(lines)
                self._tail = raw[-1] if raw else self._tail
                while self._source.is_full:
                    await asyncio.sleep(FULL_QUEUE_SECONDS)
        return anchor is None

    def _first_new(self, lines: list[str], anchor: tuple[int, str]) -> int | None:
        anchor_ns, anchor_line = anchor
        for n, line in enumerate(lines):
            if line == anchor_line:
                return n + 1
            if (line_time(line) or 0) > anchor_ns + _DISORDER_NS:
                self._lost = "the kubelet no longer has the console lines that were missed"
                self._warn(f"{self._origin}: {self._lost}.")
                return n
        return None

    def _parse(self, lines: list[str]) -> None:
        events = list(self._parser.read(self._origin, enumerate(lines, self._lines + 1), self._health.tally))
        self._lines += len(lines)
        if anchor := next(((at_ns, line) for line in reversed(lines) if (at_ns := line_time(line))), None):
            self._anchor = anchor
            self._clock.saw_record(anchor[0])
        if self._lost and events:
            events.insert(0, SawLost(events[0].at_ns, events[0].origin, "", self._lost))
            self._lost = ""
        self._source.put(events)
        self._health.heard()
