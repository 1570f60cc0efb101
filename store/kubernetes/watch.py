"""Every object of a collection, and then every change to it, for as long as the caller listens.

A list is of one instant, and names that instant by a version. A watch gives the changes after a version.
When a watch ends or its link breaks, the next one goes on from the last version seen, and nothing is
missed. But the server keeps only recent changes, and forgets them when it restarts. It then refuses the
version, and we list again: what came and went in between is lost, and the caller must compare the new
list with what it knew.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from hindcast.store.kubernetes.client import (
    ApiFailure,
    ApiReply,
    ApiServer,
    ApiStatus,
    Query,
    Refused,
    backoff,
)

PAGE_OBJECTS = 500
WATCH_SECONDS = 60  # the server ends each watch after this long, so longer silence means a dead link
GRACE_SECONDS = 15.0
LEAST_WATCH_SECONDS = 1.0  # a server that hangs up at once is not called again at once
_VERSION_REFUSED = (410, 504)  # too old, and too new

T = TypeVar("T")


@dataclass(slots=True)
class ListPage(Generic[T]):
    """A `first` page begins a list, also in place of one that broke off. After `last` it is complete."""

    objects: list[T]
    first: bool
    last: bool


@dataclass(slots=True)
class Changes(Generic[T]):
    """Each object as it now is, with whether it was deleted. It is empty if the server is only alive."""

    objects: list[tuple[T, bool]]


class _Metadata(Struct, rename={"version": "resourceVersion", "next_page": "continue"}):
    version: str = ""
    next_page: str = ""
    name: str = ""


class _Versioned(Struct):
    metadata: _Metadata


class _List(_Versioned):
    items: list[Raw] | None = None


class _WatchLine(Struct):
    type: str
    object: Raw


_decode_versioned = msgspec.json.Decoder(_Versioned).decode
_decode_list = msgspec.json.Decoder(_List).decode
_decode_line = msgspec.json.Decoder(_WatchLine).decode


class Watch(Generic[T]):
    """Follows the collection at `path`, decoding its objects as `kind`. `query` may hold selectors.

    `on_failure` hears of each failed request, with the seconds until the next attempt, and may raise to
    give up. `on_unreadable` hears of each object that is left out because it is not a `kind`.
    """

    def __init__(
        self,
        server: ApiServer,
        path: str,
        kind: type[T],
        on_failure: Callable[[ApiFailure, float], None],
        on_unreadable: Callable[[str], None],
        query: Query | None = None,
    ) -> None:
        self._server, self._path, self._query = server, path, dict(query or {})
        self._where, self._decode = server.name + path, msgspec.json.Decoder(kind).decode
        self._on_failure, self._on_unreadable = on_failure, on_unreadable
        self._version: str | None = None
        self._version_in_doubt = False  # no watch has confirmed it since a failure
        self._delays = backoff()

    async def batches(self) -> AsyncGenerator[ListPage[T] | Changes[T], None]:
        """It never ends by itself. Nothing is read while the caller works on a batch."""
        while True:
            try:
                async with aclosing(self._list() if self._version is None else self._watch()) as batches:
                    async for batch in batches:
                        yield batch
                continue
            except ApiFailure as error:
                failure = error
            except (msgspec.DecodeError, RecursionError) as error:
                failure = ApiFailure(f"{self._where}: the reply is not Kubernetes': {error}.")
                self._version = None
            if isinstance(failure, Refused) and failure.status in _VERSION_REFUSED:
                self._version = None
            self._version_in_doubt = True
            self._on_failure(failure, delay_s := max(next(self._delays), failure.retry_after_s))
            await asyncio.sleep(delay_s)

    async def _list(self) -> AsyncGenerator[ListPage[T] | Changes[T], None]:
        query, first = self._query | {"limit": PAGE_OBJECTS}, True
        while self._version is None:
            page = _decode_list(await self._server.get(self._path, query))
            objects = [found for raw in page.items or () if (found := self._object(raw)) is not None]
            if page.metadata.next_page:
                query["continue"] = page.metadata.next_page
            else:
                self._version, self._version_in_doubt = page.metadata.version, False
            yield ListPage(objects, first, self._version is not None)
            first = False

    async def _watch(self) -> AsyncGenerator[ListPage[T] | Changes[T], None]:
        query: Query = {
            **self._query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version or "",
            "timeoutSeconds": WATCH_SECONDS,
        }
        clock = asyncio.get_running_loop().time
        not_before = clock() + LEAST_WATCH_SECONDS
        async with aclosing(self._server.lines(self._path, query, WATCH_SECONDS + GRACE_SECONDS)) as stream:
            async for texts in stream:
                lines = list(map(_decode_line, texts))
                error = lines.pop() if lines and lines[-1].type == "ERROR" else None
                if lines:
                    self._version = _decode_versioned(lines[-1].object).metadata.version
                    self._version_in_doubt, self._delays = False, backoff()
                yield Changes(
                    [
                        (found, line.type == "DELETED")
                        for line in lines
                        if line.type != "BOOKMARK" and (found := self._object(line.object)) is not None
                    ]
                )
                if error:
                    code = msgspec.json.decode(error.object, type=ApiStatus).code
                    raise Refused(self._where, ApiReply(code, bytes(error.object)))
        # After etcd is restored from a backup our version lies in the future, and the server says nothing.
        if self._version_in_doubt:
            self._version = None
        await asyncio.sleep(not_before - clock())

    def _object(self, raw: Raw) -> T | None:
        try:
            return self._decode(raw)
        except msgspec.ValidationError as error:
            self._on_unreadable(f"{self._where}: {_decode_versioned(raw).metadata.name}: {error}.")
            return None


async def list_pages(
    server: ApiServer, path: str, kind: type[T], seconds: float, query: Query | None = None
) -> AsyncGenerator[ListPage[T], None]:
    """One list, without its unreadable objects. A failure is raised once they have gone on for that long."""
    clock = asyncio.get_running_loop().time
    deadline_s = clock() + seconds

    def failed(failure: ApiFailure, retry_s: float) -> None:
        if clock() + retry_s > deadline_s:
            raise failure

    async with aclosing(Watch(server, path, kind, failed, lambda problem: None, query).batches()) as batches:
        async for page in batches:
            if isinstance(page, ListPage):
                yield page
                if page.last:
                    return
                deadline_s = clock() + seconds
