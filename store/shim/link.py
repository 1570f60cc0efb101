"""The shim's watches and writes, on a thread of their own so that neither waits for a commit."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from itertools import count
from typing import Any, NamedTuple

import msgspec

from hindcast.core.kubernetes.objects import PodObject
from hindcast.core.model.events.cluster import ENDED_PHASES
from hindcast.core.model.resources import to_ns
from hindcast.core.shim.cache import COLLECTIONS, CONFIG_MAPS, Collection, Update
from hindcast.core.shim.writes import Answer, Bind, CreatePlaceholder, Notice, Write
from hindcast.store.kubernetes.client import ApiFailure, ApiReply, ApiServer
from hindcast.store.kubernetes.watch import ListPage, Watch

WRITES_AT_ONCE = 32
MOST_QUEUED_NOTICES = 20_000
GATHER_S = 0.05  # changes that come this close together share a commit
_REFUSALS = (400, 403, 422)  # the server looked at the request, and will not have it


class Sight(NamedTuple):
    """A collection's watch has failed, or works again."""

    collection: Collection
    failure: str | None


class ClusterLink:
    """What it hears goes to `inbox`, after which it calls `wake`. It asks `is_wanted` just before a write."""

    def __init__(
        self,
        server: ApiServer,
        namespace: str,
        wake: Callable[[], None],
        is_wanted: Callable[[Write], bool],
        warn: Callable[[str], None],
    ) -> None:
        self._server, self._namespace = server, namespace
        self._wake, self._is_wanted, self._warn = wake, is_wanted, warn
        self.inbox: deque[Update | Answer | Sight | BaseException] = deque()
        self._loop = asyncio.new_event_loop()
        self._queue: asyncio.PriorityQueue[tuple[bool, int, Write]] = asyncio.PriorityQueue()
        self._order = count()
        self._will_wake = False
        self._task = self._loop.create_task(self._run())
        self._thread = threading.Thread(target=self._work, name="kubernetes")
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        self._loop.close()

    def send(self, writes: Iterable[Write]) -> None:
        self._loop.call_soon_threadsafe(self._enqueue, writes)

    def _work(self) -> None:
        try:
            self._loop.run_until_complete(self._task)
        except asyncio.CancelledError:
            pass
        except Exception as error:  # noqa: BLE001 - the scheduler's thread raises it, and starts again
            self.inbox.append(error)
            self._wake()

    async def _run(self) -> None:
        async with self._server, asyncio.TaskGroup() as tasks:
            for _ in range(WRITES_AT_ONCE):
                tasks.create_task(self._write_for_ever())
            configured = asyncio.Event()
            for collection in COLLECTIONS:
                tasks.create_task(self._follow(collection, configured))

    def _post(self, message: Update | Answer | Sight) -> None:
        self.inbox.append(message)
        if not self._will_wake:
            self._will_wake = True
            self._loop.call_later(GATHER_S, self._wake_now)

    def _wake_now(self) -> None:
        self._will_wake = False
        self._wake()

    async def _follow(self, collection: Collection, configured: asyncio.Event) -> None:
        if collection is not CONFIG_MAPS:
            await configured.wait()  # the settings say how pods are read
        path = collection.path.format(namespace=self._namespace)
        query = {"fieldSelector": collection.field_selector} if collection.field_selector else None
        in_sight, listed = False, list[tuple[Any, bool]]()

        def failed(failure: ApiFailure, delay_s: float) -> None:
            nonlocal in_sight
            in_sight = False
            self._post(Sight(collection, str(failure)))

        watch = Watch(self._server, path, collection.kind, failed, self._warn, query)
        async with aclosing(watch.batches()) as batches:
            async for batch in batches:
                if isinstance(batch, ListPage):
                    listed = [] if batch.first else listed
                    listed += ((each, False) for each in batch.objects)
                    if not batch.last:
                        continue
                    self._post(Update(collection, listed, is_list=True))
                    listed = []
                    configured.set()
                elif batch.objects:
                    self._post(Update(collection, batch.objects))
                if not in_sight:
                    in_sight = True
                    self._post(Sight(collection, None))

    def _enqueue(self, writes: Iterable[Write]) -> None:
        for write in writes:
            is_notice = isinstance(write, Notice)
            if not is_notice or self._queue.qsize() < MOST_QUEUED_NOTICES:
                self._queue.put_nowait((is_notice, next(self._order), write))

    async def _write_for_ever(self) -> None:
        while True:
            is_notice, _, write = await self._queue.get()
            if is_notice:
                with suppress(ApiFailure):
                    await self._call(write)
            elif self._is_wanted(write):
                self._post(await self._attempt(write))

    async def _call(self, write: Write) -> ApiReply:
        method, path, body, content_type = write.call()
        return await self._server.request(method, path, msgspec.json.encode(body), content_type)

    async def _attempt(self, write: Write) -> Answer:
        try:
            reply = await self._call(write)
            if reply.ok:
                return Answer(write, "done")
            if reply.status == 409 and isinstance(write, CreatePlaceholder):
                there = await self._read(write)
                if there.status.phase in ENDED_PHASES:  # which no watch of ours shows
                    return Answer(write, "unknown", reply.message, ended_uid=there.metadata.uid)
                return Answer(write, "done")
            # A refusal is of this attempt only. An earlier bind, whose answer was lost, may have been applied.
            refused = reply.status in _REFUSALS and (
                not isinstance(write, Bind) or not (await self._read(write)).spec.node_name
            )
        except (ApiFailure, msgspec.DecodeError) as failure:
            return Answer(write, "unknown", str(failure))
        return Answer(write, "refused" if refused else "unknown", reply.message, to_ns(reply.retry_after_s))

    async def _read(self, write: Write) -> PodObject:
        return msgspec.json.decode(await self._server.get(write.pod.path), type=PodObject)
