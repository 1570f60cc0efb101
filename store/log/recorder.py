"""The only write path: whatever is recorded on its history is folded, checked, appended and projected."""

from typing import Self

from hindcast.core.errors import InputError, LogError
from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.text.wording import plural
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.chain import COLUMNS, StoredStep, chain
from hindcast.store.log.database import connect
from hindcast.store.log.database.base import Row
from hindcast.store.log.format import read_head, read_revision, require_log
from hindcast.store.log.location import Location, display
from hindcast.store.log.projections import Projector
from hindcast.store.log.writer import BATCH_EVENTS, Writer


class Recorder:
    """A log's single writer. Use it as a context manager, and from one thread at a time.

    Ended steps become durable together: at `flush`, once `commit_every` events are waiting, and on a
    clean exit. Leaving by an exception drops the rest, and removes a new log that is still empty.
    """

    history: History

    def __init__(
        self,
        location: Location,
        append: bool = False,
        commit_every: int | None = BATCH_EVENTS,
        progress: Progress = silent,
    ) -> None:
        self.name = display(location)
        self._location, self._commit_every, self._progress = location, commit_every, progress
        self._created = self._open(append, may_create=True)
        self._first_idx = self.durable_idx

    def _open(self, append: bool, may_create: bool) -> bool:
        """Returns whether the log is new."""
        database, created = connect(self._location, writer=True), False
        try:
            revision = read_revision(database) if may_create else require_log(database)
            created = revision is None
            if not (created or append) and (events := read_head(database).last_idx):
                raise InputError(
                    f"{self.name}: the log already has {plural(events, 'event')}; "
                    "choose a new one. `run` and `import` can add to it with --append."
                )
            writer = Writer(database, self._location, revision)
            history = writer.rebuild(self._progress) if writer.stale else writer.log.history_at()
            self._projector = Projector(database, history)
        except BaseException:
            database.destroy() if created else database.close()
            raise
        history.listeners.append(self._take_step)
        self._writer, self.history = writer, history
        self._waiting: list[Record] = []
        self._carried: list[Row] = []
        self._failed = False
        return created

    @property
    def durable_idx(self) -> int:
        return self._writer.log.last_idx

    @property
    def head_hash(self) -> bytes:
        """Of the last durable step."""
        return self._writer.log.head.hash

    def carry(self, step: StoredStep) -> None:
        """Record another log's step byte for byte. A recorder that carries steps must record no others."""
        self._carried += step.rows
        self.history.feed(step.records)

    def _take_step(self, records: list[Record], touched: Touched) -> None:
        self._projector.project(records, touched)
        self._waiting += records
        if self._commit_every is not None and len(self._waiting) >= self._commit_every:
            self.flush()

    def flush(self) -> None:
        """Make every ended step durable, with its projections, in one transaction."""
        if self._failed:
            raise LogError(f"{self.name}: an earlier write failed, and the writer has not recovered.")
        if not self._waiting:
            return
        self._failed = True  # until it is known that memory is not ahead of the log
        rows, head_hash = chain(self._waiting, self.head_hash, self._carried)
        with self._writer.advancing(self._waiting[-1].idx, head_hash):
            self._writer.database.insert("event_log", COLUMNS, rows)
            self._projector.write()
        self._waiting, self._carried, self._failed = [], [], False

    def recover(self) -> None:
        """Reconnect, and replace `history` with what the log holds. If it raises, call it again later."""
        self._failed, self._created = True, False
        self._writer.database.close()
        self._open(append=True, may_create=False)
        self._first_idx = self.durable_idx

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        database, succeeded = self._writer.database, False
        try:
            if failure is None and not self._failed:
                self.flush()
                succeeded = True
                if self.durable_idx > 1.1 * self._first_idx:
                    database.analyze()
        finally:
            # A deposed writer, or one whose commit went unanswered, cannot know that the log is empty.
            if self._created and not succeeded and self._is_empty():
                database.destroy()
            else:
                database.close()

    def _is_empty(self) -> bool:
        try:
            return self.durable_idx == 0 and read_head(self._writer.database) == self._writer.log.head
        except LogError:
            return False
