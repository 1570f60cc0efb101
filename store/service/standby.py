"""A second service on the same log, which becomes its writer when the first one's lock is free."""

from contextlib import suppress

from hindcast.core.errors import HindcastError, LogError
from hindcast.core.history import History
from hindcast.store.log.database.base import LogLocked
from hindcast.store.log.location import Location
from hindcast.store.log.reader import open_log
from hindcast.store.service.writer import ServiceRecorder


class StandbyRecorder(ServiceRecorder):
    """While another writer has the log, `recover` fails, and folds what that writer has added.

    So the state is at hand when it takes over. A deposed writer stands by in the same way.
    """

    def __init__(self, location: Location) -> None:
        self._followed: History | None = None
        self._followed_from_idx = 0
        self.is_open = False
        with suppress(LogLocked):
            super().__init__(location)

    def recover(self) -> None:
        try:
            super().recover() if self.is_open else super().__init__(self._location)
        except LogLocked:
            self._follow()
            raise LogError(f"{self.name}: standing by, while another writer has the log.") from None

    def _follow(self) -> None:
        followed, self._followed = self._followed, None
        with suppress(HindcastError), open_log(self._location) as log:
            if followed is None or log.first_idx != self._followed_from_idx:  # pruning forgets old findings
                followed = log.history_at()
            log.fold(followed, log.last_idx)
            self._followed, self._followed_from_idx = followed, log.first_idx

    def _start(self, present: History | None) -> None:
        followed, self._followed = self._followed, None
        if present is None and followed is not None and self.log.first_idx == self._followed_from_idx:
            self.log.fold(present := followed, self.log.last_idx)
        super()._start(present)
        self.is_open = True

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if self.is_open:
            super().__exit__(failure, *details)
