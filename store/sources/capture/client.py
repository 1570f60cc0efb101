"""The routes of YuniKorn that a capture reads."""

import ssl
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TypeVar
from urllib.request import getproxies, proxy_bypass

import httpx
import msgspec

from hindcast.core.errors import InputError
from hindcast.core.importers.wrappers.documents import walk
from hindcast.core.importers.yunikorn.event_lines import EventsHeader
from hindcast.core.text.input_limits import split_lines
from hindcast.store.files.reading import FilePath, display_name

REPLY_SECONDS = 10
DUMP_SECONDS = 25  # under the 30 s that Kubernetes allows between SIGTERM and SIGKILL
_DUMP_ROUTES = ("debug/fullstatedump", "ws/v1/fullstatedump")  # from 1.7, and before
_TRACKING_OFF = "Event tracking is disabled"
_PROXY_SETTINGS = "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY"

T = TypeVar("T")


class Unavailable(Exception):
    """A request failed. `lasting` failures will not pass unless someone changes something."""

    def __init__(self, message: str, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class Silent(Unavailable):
    """Nothing arrived in time."""


class Client:
    def __init__(self, url: str, token: Callable[[], str | None], ca_file: FilePath | None) -> None:
        base = _base_url(url)
        self.name = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._token = token
        verify = _trusting(ca_file) if ca_file else True
        try:
            self._http = httpx.Client(base_url=base, verify=verify)
        except (ValueError, ImportError, httpx.InvalidURL):  # its text may quote the proxy's password
            raise InputError(
                f"A proxy setting in the environment is unusable: {_PROXY_SETTINGS}. "
                "Give the proxy as http://HOST:PORT, or unset the variable for this command."
            ) from None
        self._is_proxied = bool({base.scheme, "all"} & getproxies().keys()) and not proxy_bypass(base.host)

    def close(self) -> None:
        self._http.close()

    def batch(self, start: int, count: int) -> tuple[EventsHeader, list[str]]:
        """The ring buffer's state, and the text of its records from ID `start` on."""
        header: dict[str, object] = {}
        records: list[str] = []
        with self._get("ws/v1/events/batch", REPLY_SECONDS, start=start, count=count) as (where, text):
            for path, value in walk(text, where, lambda path: path == "EventRecords.item"):
                if path != "EventRecords.item":
                    header[path] = value
                elif len(records) < count:  # a buffer that has wrapped may append its newest as well
                    records.append(msgspec.json.encode(value).decode())
                else:
                    break
            try:
                return msgspec.convert(header, EventsHeader), records
            except msgspec.ValidationError as error:
                raise InputError(f"{where}: the reply is not a batch of events: {error}.") from error

    def stream(self, history: int, quiet_seconds: float) -> Generator[str, None, None]:
        """The latest records and then live ones, a line each, until the server is silent or hangs up."""
        with self._get("ws/v1/events/stream", quiet_seconds, count=history) as (where, text):
            yield from chain.from_iterable(split_lines(text, where))

    def dump(self, read: Callable[[Iterator[str], str], T]) -> T:
        try:
            return self.document(_DUMP_ROUTES[0], read)
        except Unavailable as failure:
            if not failure.lasting:
                raise
        return self.document(_DUMP_ROUTES[1], read)

    def document(self, route: str, read: Callable[[Iterator[str], str], T]) -> T:
        """`read` is given the reply's text, in pieces, and its address."""
        with self._get(route, DUMP_SECONDS) as (where, text):
            return read(text, where)

    @contextmanager
    def _get(self, route: str, seconds: float, **query: int) -> Iterator[tuple[str, Iterator[str]]]:
        where, timeout = f"{self.name}/{route}", httpx.Timeout(REPLY_SECONDS, read=seconds)
        # Redirects are not followed and compression is not asked for: the token stays here, and limits hold.
        headers = {"Accept-Encoding": "identity"}
        try:
            if token := self._token():
                headers["Authorization"] = f"Bearer {token}"
            with self._http.stream("GET", route, params=query, headers=headers, timeout=timeout) as reply:
                if reply.status_code != 200:
                    lasting = reply.status_code < 500 and reply.status_code not in (408, 429)
                    raise Unavailable(f"{where}: {self._refusal(reply)}", lasting)
                yield where, reply.iter_text()
        except httpx.ReadTimeout as error:
            raise Silent(f"{where}: no reply in {seconds:g} s.") from error
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            lasting = "CERTIFICATE_VERIFY_FAILED" in cause
            raise Unavailable(f"{where}: {cause}.{self._proxy_note()}", lasting) from error
        except InputError as error:
            raise Unavailable(str(error), lasting=True) from error

    def _refusal(self, reply: httpx.Response) -> str:
        if _TRACKING_OFF in next(reply.iter_text(1024), ""):
            return "event tracking is off; set event.trackingEnabled to true in YuniKorn's ConfigMap."
        return f"HTTP {reply.status_code} {reply.reason_phrase}.{self._proxy_note()}"

    def _proxy_note(self) -> str:
        return f" The request went through a proxy; see {_PROXY_SETTINGS}." * self._is_proxied


def _base_url(url: str) -> httpx.URL:
    try:
        base = httpx.URL(url)
    except httpx.InvalidURL:
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host:
        raise InputError("URL must be YuniKorn's address with its scheme, such as http://localhost:9080.")
    return base.copy_with(path=base.path.partition("/ws/v1")[0] or "/", query=None, fragment=None)


def _trusting(ca_file: FilePath) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"{display_name(ca_file)}: cannot be used as a CA file: {cause}.") from error
