"""What a writer that lives for months needs, beyond recording."""

from hindcast.core.errors import LogError
from hindcast.core.model.events import Record
from hindcast.store.log.format import read_head
from hindcast.store.log.location import Location
from hindcast.store.log.recorder import Recorder


class ServiceRecorder(Recorder):
    """Commits only when told to, so that a batch is in the log whole or not at all."""

    is_open = True  # a standby's is not, until it first takes over

    def __init__(self, location: Location) -> None:
        super().__init__(location, append=True, commit_every=None)

    def check(self) -> None:
        """Raise if the log is out of reach, or another writer has taken it over."""
        self._writer.database.check_present()
        if read_head(self._writer.database) != self._writer.log.head:
            raise LogError(f"{self.name}: another writer has taken over the log.")

    def acknowledgement(self, token: str) -> Record | None:
        """The durable `acknowledged` event of an idempotency key."""
        sql = "select max(idx) from acknowledgement_log where token = ? and idx >= ?"
        idx = self._writer.database.scalar(sql, token, self.log.first_idx)
        return next(self._writer.log.records(idx, idx)) if idx else None

    def records(self, first: int, last: int) -> list[Record]:
        return list(self._writer.log.records(first, last))
