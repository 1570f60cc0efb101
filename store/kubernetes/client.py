"""Requests to the API server, with credentials that are renewed as they expire."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple, Self

import aiohttp
import msgspec

from hindcast.core.errors import InputError
from hindcast.core.text.input_limits import MAX_RECORD_CHARS, too_long
from hindcast.store.files.reading import FilePath
from hindcast.store.kubernetes.credentials import Credentials

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"

CONNECT_SECONDS = 10.0
REPLY_SECONDS = 65.0  # the server gives up on a request after 60
RENEW_SECONDS = 10.0  # how often the credentials are asked whether they have expired
RELOAD_SECONDS = 1.0  # a flood of 401s runs an exec plugin no more often than this
FIRST_BACKOFF_SECONDS, LAST_BACKOFF_SECONDS = 0.8, 30.0

Query = Mapping[str, str | int]


class ApiFailure(Exception):
    """A request that did not succeed. Its message is written for the user."""

    retry_after_s = 0.0


class NoAnswer(ApiFailure):
    """The link failed. A write may have been applied, or may yet be."""


class Refused(ApiFailure):
    def __init__(self, where: str, reply: "ApiReply") -> None:
        super().__init__(f"{where}: HTTP {reply.status}: {reply.message.rstrip('.')}.")
        self.status, self.retry_after_s = reply.status, reply.retry_after_s


class ApiStatus(msgspec.Struct):
    """How the server describes a failure."""

    code: int = 0
    message: str = ""


class ApiReply(NamedTuple):
    status: int
    body: bytes
    retry_after_s: float = 0.0

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def message(self) -> str:
        """Why it was refused."""
        try:
            return msgspec.json.decode(self.body, type=ApiStatus).message
        except msgspec.DecodeError:  # a proxy's page
            return " ".join(self.body[:200].decode(errors="replace").split())


def backoff(longest_s: float = LAST_BACKOFF_SECONDS) -> Iterator[float]:
    """Growing delays, with jitter so that the clients of a restarted server do not return together."""
    delay_s = FIRST_BACKOFF_SECONDS
    while True:
        yield delay_s * random.uniform(0.5, 1)
        delay_s = min(2 * delay_s, longest_s)


class ApiServer:
    """Make it anywhere, which checks the kubeconfig; then use it in one event loop, with `async with`.

    Without a kubeconfig it is the server of the cluster that we run in. Requests may run at once, each
    on a connection of its own, so the caller limits how many do.
    """

    def __init__(self, kubeconfig: FilePath | None) -> None:
        self._kubeconfig, self._credentials = kubeconfig, Credentials(kubeconfig)
        self.name = self._credentials.server
        self._authorization: str | None = None
        self._renewed_at = self._reloaded_at = -float("inf")

    async def __aenter__(self) -> Self:
        self._renewing = asyncio.Lock()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "hindcast"},
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        content_type: str = JSON,
        *,
        query: Query | None = None,
        seconds: float = REPLY_SECONDS,
    ) -> ApiReply:
        """Any answer is returned, a refusal too; `NoAnswer` is raised. Only a 401 is tried again."""
        async with self._exchange(method, path, query, seconds, body, content_type) as response:
            return await _reply(response)

    async def get(self, path: str, query: Query | None = None) -> bytes:
        """Raises `Refused` too."""
        if not (reply := await self.request("GET", path, query=query)).ok:
            raise Refused(self.name + path, reply)
        return reply.body

    async def lines(self, path: str, query: Query, quiet_s: float) -> AsyncGenerator[list[bytes], None]:
        """A stream's whole lines as they arrive, after an empty list that says that it is open."""
        async with self._exchange("GET", path, query, quiet_s) as response:
            if response.status != 200:
                raise Refused(self.name + path, await _reply(response))
            yield []
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > MAX_RECORD_CHARS:
                    raise ApiFailure(str(too_long(self.name + path)))
                if lines:
                    yield lines

    @asynccontextmanager
    async def _exchange(
        self,
        method: str,
        path: str,
        query: Query | None,
        quiet_s: float,
        body: bytes | None = None,
        content_type: str = JSON,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async def send() -> aiohttp.ClientResponse:
            credentials, headers = self._credentials, {"Accept": f"{JSON}, */*"}
            if body is not None:
                headers["Content-Type"] = content_type
            if self._authorization:
                headers["Authorization"] = self._authorization
            return await self._session.request(
                method,
                credentials.server + path,
                params=query,
                data=body,
                headers=headers,
                ssl=credentials.tls,
                server_hostname=credentials.server_name,
                proxy=credentials.proxy,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=quiet_s),
            )

        try:
            if time.monotonic() > self._renewed_at + RENEW_SECONDS:
                await self._renew(reload=False)
            response = await send()
            if response.status == 401:
                response.release()
                await self._renew(reload=True)
                response = await send()
            async with response:
                yield response
        except aiohttp.SocketTimeoutError as error:
            raise NoAnswer(f"{self.name}{path}: nothing was heard for {quiet_s:g} s.") from error
        except (aiohttp.ClientError, OSError) as error:
            raise NoAnswer(f"{self.name}{path}: {_cause(error)}.") from error
        except InputError as error:  # the kubeconfig is being replaced, or has been spoiled
            raise NoAnswer(str(error)) from error

    async def _renew(self, reload: bool) -> None:
        async with self._renewing:  # whoever waited here finds the work done
            if reload and time.monotonic() > self._reloaded_at + RELOAD_SECONDS:
                self._credentials = await asyncio.to_thread(Credentials, self._kubeconfig)
                self._reloaded_at = time.monotonic()
            elif time.monotonic() <= self._renewed_at + RENEW_SECONDS:
                return
            self._authorization = await asyncio.to_thread(self._credentials.authorization)
            self._renewed_at = time.monotonic()


def _cause(error: Exception) -> str:
    """aiohttp's own words quote its objects."""
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError):
        return "the connection was closed"
    if isinstance(error, aiohttp.ClientConnectorError):
        proxy = "the proxy " * isinstance(error, aiohttp.ClientProxyConnectionError)
        cause = (
            error.certificate_error
            if isinstance(error, aiohttp.ClientConnectorCertificateError)
            else error.os_error
        )
        return f"cannot connect to {proxy}{error.host}, port {error.port}: {cause}"
    return str(error).rstrip(".") or type(error).__name__


async def _reply(response: aiohttp.ClientResponse) -> ApiReply:
    retry_after = response.headers.get("Retry-After", "")
    return ApiReply(
        response.status, await response.read(), int(retry_after) if retry_after.isdecimal() else 0
    )
