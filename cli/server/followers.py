"""Replies that go on for as long as the log grows.

Each follower reads the log at its own pace. Nothing is queued for it, so one that stalls costs only
its connection.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from hindcast.cli.server.replies import NO_SNIFFING
from hindcast.core.errors import LogError, PrunedError
from hindcast.store.service.event_lines import BATCH_EVENTS, LineBatch

MAX_FOLLOWERS = 64
_POLL_S = 0.5  # for a log that another process extends
_GATHER_S = 0.01  # under load, one read takes in many commits


class Followers:
    """Use it only on the event loop."""

    def __init__(self) -> None:
        self.count = 0
        self._closing = False
        self._news = asyncio.Event()

    def wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    def close(self) -> None:
        self._closing = True
        self.wake()

    async def lines(
        self, read: Callable[[int], LineBatch], start: int, *, wait: bool, opening: bytes = b""
    ) -> AsyncIterator[bytes]:
        if opening:
            yield opening + b"\n"
        while not self._closing:
            news = self._news  # taken before reading, so that a commit in between is not missed
            try:
                lines, start = await run_in_threadpool(read, start)
            except LogError:
                if not wait:
                    raise  # the reply is cut off, so that it cannot pass for a whole one
                lines = []
            except PrunedError:
                if not wait:
                    raise
                return  # it has fallen behind the period that is kept, and is told so when it asks again
            if lines:
                yield b"\n".join(lines) + b"\n"
            if len(lines) < BATCH_EVENTS:
                if not wait:
                    return
                await asyncio.sleep(_GATHER_S)
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), _POLL_S)


class Stream(StreamingResponse):
    def __init__(self, followers: Followers, lines: AsyncIterator[bytes]) -> None:
        super().__init__(lines, media_type="application/x-ndjson", headers=NO_SNIFFING)
        self._followers = followers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._followers.count >= MAX_FOLLOWERS:
            raise HTTPException(429, f"the limit of {MAX_FOLLOWERS} followers is reached.")
        self._followers.count += 1
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._followers.count -= 1
