"""The routes together, and the server around them."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from types import FrameType

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect

from hindcast.cli.server import history_routes, metrics, scheduling, state_routes
from hindcast.cli.server.access import Access, is_loopback
from hindcast.cli.server.followers import Followers
from hindcast.cli.server.page import routes as page_routes
from hindcast.cli.server.page.background import Background
from hindcast.cli.server.replies import explain_failure
from hindcast.core.errors import HindcastError, InputError
from hindcast.store.log.location import Location
from hindcast.store.service.service import Service, open_read_only_service
from hindcast.store.sources.capture.status import CaptureStatus

ROUTES = [*scheduling.ROUTES, *state_routes.ROUTES, *history_routes.ROUTES, *metrics.ROUTES]
_GRACE_S = 5

Address = tuple[socket.AddressFamily, str, int]


def _application(
    service: Service, followers: Followers, token: str | None, loopback: bool, capture: CaptureStatus | None
) -> Starlette:
    app = Starlette(
        routes=[*ROUTES, *page_routes.ROUTES],
        middleware=[Middleware(Access, token, loopback)],
        exception_handlers=dict.fromkeys(
            (HTTPException, HindcastError, ClientDisconnect, Exception), explain_failure
        ),
    )
    app.state.service, app.state.followers, app.state.capture = service, followers, capture
    app.state.metrics = metrics.Metrics(service, followers, capture)
    return app


def choose_address(
    host: str, port: int, token: str | None, remedy: str = "give --token-file, or set HINDCAST_TOKEN"
) -> Address:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 first
    except (OSError, UnicodeError) as error:
        raise InputError(f"--host {host}: {error}.") from None
    if token is None and not is_loopback(str(address[0])):
        raise InputError(
            f"--host {host} can be reached from other machines, so it needs a bearer token: {remedy}."
        )
    return family, str(address[0]), port


class Server(uvicorn.Server):
    def __init__(
        self, service: Service, address: Address, token: str | None, capture: CaptureStatus | None = None
    ) -> None:
        family, host, port = address
        try:
            self._listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise InputError(
                f"cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}."
            ) from None
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._listener.getsockname()[1]}"
        self._scheduler, self._yunikorn_events, self._followers = (
            service.scheduler,
            service.yunikorn_events,
            Followers(),
        )
        app = _application(service, self._followers, token, is_loopback(host), capture)
        self._background = app.state.background = Background()
        options = uvicorn.Config(
            app,
            http="h11",  # unlike httptools, it limits the size of a request's headers
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2 * _GRACE_S,
        )
        super().__init__(options)

    def serve_until_stopped(self, on_ready: Callable[[], object]) -> None:
        # The scheduler stops first, while the loop that its answers go to is still open.
        with self._listener, asyncio.Runner() as runner, self._scheduler or nullcontext():
            if self._scheduler is not None:
                loop = runner.get_loop()
                self._scheduler.on_commit = partial(loop.call_soon_threadsafe, self._followers.wake)
            on_ready()
            runner.run(self.serve([self._listener]))

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again at the end, before the log is closed."""
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._followers.close()
        self._background.close()
        self._yunikorn_events.stopping = True
        asyncio.get_running_loop().call_later(_GRACE_S, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        """On stalled clients. Their tasks then end quietly, where cancelling them would print tracebacks."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()


@contextmanager
def serving_read_only(
    location: Location, address: Address, token: str | None, capture: CaptureStatus | None = None
) -> Iterator[Server]:
    """The page, the metrics, the probes and the routes that only read, on a thread of their own."""
    with open_read_only_service(location) as service:
        server = Server(service, address, token, capture)
        thread = threading.Thread(target=server.serve_until_stopped, args=[lambda: None], name="server")
        thread.start()
        try:
            yield server
        finally:
            server.should_exit = True
            thread.join()
