"""The only write path: whatever is recorded on its history is folded, checked, appended and projected.

A job with an end, `import` or `copy`, marks the log as unfinished until it gets there. Such a job is
deterministic, so one that was interrupted is finished by doing it again from the state that it started
with. The steps that the log holds already are only compared, and the rest are appended. The job itself
needs no memory of how far it got, which matters for an importer that was halfway through a dump.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Literal, Self

from hindcast.core.errors import InputError, LogError
from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.events import Record, decode_event, encode_event
from hindcast.core.text.wording import plural
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log import pruning
from hindcast.store.log.batch import StepBatch, WaitingSteps
from hindcast.store.log.chain import COLUMNS, StoredStep
from hindcast.store.log.committer import Committer
from hindcast.store.log.database import Database, connect
from hindcast.store.log.format import REVISIONS, STALE, read_head, read_revision, require_log
from hindcast.store.log.location import Location, display
from hindcast.store.log.log_base import kept_rows, verified_base
from hindcast.store.log.projections import Projector
from hindcast.store.log.reader import Log
from hindcast.store.log.writer import BATCH_EVENTS, Writer


class Recorder:
    """A log's single writer. Use it as a context manager, and from one thread at a time.

    Ended steps become durable together: at `flush`, on a clean exit, and soon after `commit_every` events
    are waiting. Leaving by an exception drops the rest, and removes a new log that is still empty.
    """

    history: History

    def __init__(
        self,
        location: Location,
        append: bool = False,
        commit_every: int | None = BATCH_EVENTS,
        progress: Progress = silent,
        *,
        job: Literal["import", "copy"] | None = None,
        may_create: bool = True,
    ) -> None:
        self.name = display(location)
        self._location, self._commit_every, self._progress = location, commit_every, progress
        self._job = job
        self.mark_on_exit = "", 0  # the copy of an unfinished log is unfinished too
        self._open(append, may_create)

    def _open(self, append: bool, may_create: bool) -> None:
        if not may_create:
            connect(self._location).close()  # a writer's connection would create the file
        database, self._created = connect(self._location, writer=True), False
        try:
            revision = read_revision(database) if may_create else require_log(database)
            self._created = revision is None
            if revision is not None:
                self._admit(database, revision, append)
            self._writer = writer = Writer(database, self._location, revision)
            if self._commit_every is None:
                database.expect_small_commits()
            self._found, self._committer = writer.log.head, Committer(writer)
            self._start(writer.rebuild(self._progress) if writer.stale else None)
        except BaseException:
            database.destroy() if self._created else database.abandon()
            raise

    def _admit(self, database: Database, revision: str, append: bool) -> None:
        if not (events := database.scalar("select last_idx from log_head")):
            return
        job = read_head(database).unfinished_job if revision == REVISIONS[-1] else ""
        if job and not (append and self._job in (job, "copy")):
            raise InputError(
                f"{self.name}: the log is unfinished, because its {job} was interrupted. "
                f"Repeat that `hindcast {job}` with --append first, or choose a new log."
            )
        if not append:
            raise InputError(
                f"{self.name}: the log already has {plural(events, 'event')}; "
                "choose a new one. `run`, `import` and `copy` can add to it with --append."
            )

    def _start(self, present: History | None) -> None:
        log = self.log
        if self._job == "copy":  # so that a finished copy, too, is known to be of the same log
            self._start_idx = log.first_idx - 1
        else:
            self._start_idx = log.head.unfinished_idx if log.head.unfinished_job else log.last_idx
        self.history = (
            present if present and self._start_idx == log.last_idx else log.history_at(self._start_idx)
        )
        self.history.listeners.append(self._take_step)
        self._held: Iterator[Record] = log.records(self._start_idx + 1, log.last_idx, sources=False)
        self._waiting, self._failed, self._comparing = WaitingSteps(), False, True
        if self._start_idx == log.last_idx:
            self._begin_appending()

    def _begin_appending(self) -> None:
        self._comparing = False
        self._projector = Projector(self._writer.database, self.history)
        if self._job or self.log.head.unfinished_job:
            self._writer.mark(self._job or "", self._start_idx)

    @property
    def log(self) -> Log:
        """What is durable, read through the writer's own connection. Do not close it."""
        return self._writer.log

    @property
    def durable_idx(self) -> int:
        return self._writer.log.head.last_idx

    @property
    def head_hash(self) -> bytes:
        """Of the last durable step."""
        return self._writer.log.head.hash

    def carry(self, step: StoredStep) -> None:
        """Record another log's step byte for byte. A recorder that carries steps must record no others."""
        if step.records[0].idx > self.durable_idx:
            self._waiting.carried += step.rows
        self.history.feed(step.records)

    def carry_base(self, source: Log) -> None:
        """Begin an empty log where a pruned one begins."""
        base, database = verified_base(source.database), self._writer.database
        rows, self._failed = kept_rows(source.database, base.idx), True
        head = {"first_idx": base.idx + 1, "last_idx": base.idx, "hash": base.step_hash}
        with self._writer.changing(**head, projections_version=STALE):
            base.save(database)
            while page := list(islice(rows, BATCH_EVENTS)):
                database.insert("event_log", COLUMNS, page)
        self._start(self._writer.rebuild(silent))

    def _take_step(self, records: list[Record], touched: Touched) -> None:
        if self._comparing:
            return self._compare(records)
        self._projector.project(records, touched)
        self._waiting.add(records)
        if self._commit_every is not None and self._waiting.events >= self._commit_every:
            self._end_batch(self._committer.start)

    def _compare(self, records: list[Record]) -> None:
        """Origins may differ, since the same files can be named in another way."""
        for new in records:
            old = next(self._held, None)
            if (
                old is None
                or (old.step, old.at_ns) != (new.step, new.at_ns)
                or (old.event != new.event and old.event != decode_event(encode_event(new.event)))
            ):
                raise self._other_input(f"this one differs at event {new.idx}")
        if records[-1].idx == self.durable_idx:
            self._begin_appending()

    def _other_input(self, how: str) -> InputError:
        return InputError(
            f"{self.name}: it was not written by the same {self._job}: {how}. "
            "Give the same input and options as before, or choose a new log."
        )

    def flush(self) -> None:
        """Make every ended step durable, with its projections, in one transaction."""
        self._end_batch(self._committer.commit)

    def _end_batch(self, commit: Callable[[StepBatch], None]) -> None:
        if self._failed:
            raise LogError(f"{self.name}: an earlier write failed, and the writer has not recovered.")
        self._failed = True  # until it is known that memory is not ahead of the log
        self._committer.wait()  # first, because the projector reads its tables
        if self._waiting.events:
            commit(self._waiting.batch(self._projector.take_statements()))
        self._waiting, self._failed = WaitingSteps(), False

    def prune(self, base: History) -> int:
        """Drop the events up to where `base` stands, but for the evidence. Returns how many went."""
        return self.prune_to_snapshot(base.state.idx, bytearray(base.snapshot()))

    def prune_to_snapshot(self, idx: int, data: bytearray) -> int:
        """`prune`, for a caller that has the state after that event as a snapshot. This empties `data`."""
        self.flush()
        self._failed = True
        cut = pruning.prune(self._writer, self._projector, idx, data)
        self.history.checker.tracker.keep_only(cut.violation_ids)
        self._failed = False
        return cut.removed

    def sweep(self) -> None:
        """Delete the sets of quantities, queue names and idempotency keys that only pruned events used."""
        self.flush()
        self._failed = True
        pruning.sweep(self._writer)
        self._projector.reload_lookups()
        self._failed = False

    def recover(self) -> None:
        """Reconnect, and replace `history` with what the log holds. If it raises, call it again later."""
        self._failed, self._created = True, False
        self._committer.close()
        self._writer.database.abandon()
        try:
            self._open(append=True, may_create=False)
        except InputError as error:  # it was there before, so this is no fault of the caller's
            raise LogError(str(error)) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        succeeded = False
        try:
            with closing(self._committer):
                if failure is None and not self._failed:
                    self._finish()
                    succeeded = True
        finally:
            self._writer.database.close() if succeeded else self._give_up()

    def _finish(self) -> None:
        if (reached := self.history.state.idx) < self.durable_idx:
            raise self._other_input(f"this one ends at event {reached}, and the log goes on")
        self.flush()
        if self._job:
            self._writer.mark(*self.mark_on_exit)
        if self.durable_idx > 1.1 * self._found.last_idx:
            self._writer.database.analyze()

    def _give_up(self) -> None:
        """If nothing was committed, leave the location as it was found."""
        database, found = self._writer.database, self._found
        with suppress(LogError):
            # A deposed writer, or one whose commit went unanswered, cannot know that the log is unchanged.
            if (
                self.durable_idx == found.last_idx
                and (self._created or self._job)
                and read_head(database) == self.log.head
            ):
                if self._created:
                    return database.destroy()
                self._writer.mark(found.unfinished_job, found.unfinished_idx)
        database.abandon()
