"""A lasting connection for reading a log that is in service."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hindcast.core.errors import HindcastError, LogError
from hindcast.store.log.location import Location
from hindcast.store.log.reader import Log, open_log


class SharedReader:
    """Sees only what is durable, serves one thread at a time, and reconnects when it must.

    With `end_idx`, the log seems to end there.
    """

    def __init__(self, location: Location, end_idx: int | None) -> None:
        self._location, self.end_idx = location, end_idx
        self._lock = threading.Lock()
        self._log: Log | None = None
        self._failure: tuple[float, str] | None = None  # when it last could not connect, and why

    @contextmanager
    def reading(self) -> Iterator[Log]:
        arrived = time.monotonic()
        with self._lock:
            # Those who queued behind an attempt that timed out must not each wait as long again.
            if self._failure and self._failure[0] > arrived:
                raise LogError(self._failure[1])
            log = self._current()
            if self.end_idx is not None:
                log.end_at(self.end_idx)
            try:
                yield log
            except LogError:
                self.forget()
                raise

    def is_reachable(self) -> bool:
        with suppress(LogError), self.reading():
            return True
        return False

    def forget(self) -> None:
        """Drop whatever a failed read may have left half done."""

    def _current(self) -> Log:
        if self._log is not None:
            with suppress(LogError):
                self._log.refresh()
                return self._log
            self._disconnect()
        try:
            self._log = open_log(self._location)
        except HindcastError as error:  # it was there before, so this is no fault of the client's
            self._failure = time.monotonic(), str(error)
            raise LogError(str(error)) from None
        return self._log

    def _disconnect(self) -> None:
        if self._log is not None:
            self._log.close()
            self._log = None

    def close(self) -> None:
        with self._lock:
            self._disconnect()
