"""A lasting connection for reading a log that is in service."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hindcast.core.errors import InputError, LogError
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

    @contextmanager
    def reading(self) -> Iterator[Log]:
        with self._lock:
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
        except InputError as error:  # it was there before, so this is no fault of the client's
            raise LogError(str(error)) from None
        return self._log

    def _disconnect(self) -> None:
        if self._log is not None:
            self._log.close()
            self._log = None

    def close(self) -> None:
        with self._lock:
            self._disconnect()
