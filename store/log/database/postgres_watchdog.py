"""Telling a slow statement from a server that has stopped answering.

libpq waits for a reply for ever, and TCP's keepalives do not help while the server's kernel still answers
them. A fixed time limit would fail a rebuild or a user's long query. So when a reply is late, the watchdog
asks on a second connection whether the server is working on the statement. If it twice gets no answer, or
hears that the server is not, it shuts the socket, and the statement fails as on any lost connection.
"""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

PATIENCE_S = 2.0  # for a reply before each question, and for the answer to the question
_STRIKES = 2
_IS_WORKING = """
    select state not like 'idle%%' and wait_event is distinct from 'SyncRep'
    from pg_stat_activity where pid = coalesce(%s, pg_backend_pid()) and state is not null
"""


class Watchdog:
    def __init__(
        self, descriptor: int, connect: Callable[[], psycopg.Connection[Any]], *, writer: bool
    ) -> None:
        self._writer = writer
        # A descriptor of its own, since libpq may close the first and the number be used again.
        self._socket, self._connect = socket.socket(fileno=os.dup(descriptor)), connect
        self.backend_pid: int | None = None  # unknown behind a pooler, where any answer has to do
        self.hung_up = False
        self._exchange: object | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="postgres watchdog", daemon=True).start()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._exchange = object()
        try:
            yield
        finally:
            self._exchange = None

    def close(self) -> None:
        self._closed.set()
        self._socket.close()

    def _watch(self) -> None:
        watched, strikes = None, 0
        while not self._closed.wait(PATIENCE_S):
            if (exchange := self._exchange) is None or exchange is not watched or self._server_is_working():
                watched, strikes = exchange, 0
            elif (strikes := strikes + 1) >= _STRIKES and self._exchange is watched:
                self.hung_up = True
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                return

    def _server_is_working(self) -> bool:
        answers: list[bool] = []

        def ask() -> None:
            try:
                with self._connect() as connection:
                    found = connection.execute(_IS_WORKING, [self.backend_pid]).fetchone()
                # Where our session is unknown, a writer's server has been replaced. A reader's question
                # may only have been sent to another replica.
                answers.append(found[0] if found else not self._writer)
            except psycopg.Error as error:
                # A server that is full, or that lets us in only once, is alive. Our statement may be too.
                answers.append("FATAL" in str(error))

        asking = threading.Thread(target=ask, daemon=True)  # it may never return
        asking.start()
        asking.join(PATIENCE_S)
        return answers == [True]
