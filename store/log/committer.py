"""Making a batch of steps durable: here, or on a spare core while the next batch is being made.

Hashing and inserting are much of a long job's work, and they hold the interpreter's lock, so a thread would
not help. A second process does them, through a connection of its own. The writer keeps the log's lock, and
that process commits under the writer's epoch, so one that outlives its writer cannot disturb the next.
Each batch is still one transaction, and at most one is under way. If that process fails for any reason, the
writer commits this batch and the rest itself, and so meets any real error at first hand.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from hindcast.core.errors import HindcastError
from hindcast.store.execution.spare_core import Sidecar, has_spare_core
from hindcast.store.log.batch import StepBatch
from hindcast.store.log.database import Database
from hindcast.store.log.database.statements import Statements
from hindcast.store.log.format import Head, read_head
from hindcast.store.log.writer import Writer

LEAST_EVENTS = 10_000  # a smaller batch is not worth sending
_SIDECAR_FAILURES = (HindcastError, MemoryError, OSError)


class _Delegated(NamedTuple):
    connect: Callable[[], Database]
    head: Head
    steps: StepBatch  # without its projections
    projections: bytes  # encoded at once, because later steps change their rows

    def batch(self) -> StepBatch:
        return replace(self.steps, projections=msgspec.msgpack.decode(self.projections, type=Statements))


class Committer:
    """Call `wait` before giving it each batch."""

    def __init__(self, writer: Writer) -> None:
        self._log, self._database = writer.log, writer.database
        self._found_idx = writer.log.head.last_idx
        self._sidecar = Sidecar()
        self._under_way: tuple[_Delegated, Callable[[], Head]] | None = None

    def commit(self, batch: StepBatch) -> None:
        self._log.head = batch.commit(self._database, self._log.head)

    def start(self, batch: StepBatch) -> None:
        """`commit`, which may go on after this returns. If it then fails, `wait` raises that."""
        try:
            self._delegate(batch)
        except (OverflowError, UnicodeEncodeError):  # a value that MessagePack cannot carry
            pass
        except _SIDECAR_FAILURES:
            self._sidecar.close()  # so that it refuses the later batches too
        if not self._under_way:
            self.commit(batch)

    def _delegate(self, batch: StepBatch) -> None:
        head, connect = self._log.head, self._database.second_connection()
        if connect is None or batch.last_idx - head.last_idx < LEAST_EVENTS or not has_spare_core():
            return
        if head.last_idx == self._found_idx:
            # The first stays here, or the next writer could take the log for empty while it is on its way.
            self._sidecar.start(_get_ready, None)
        else:
            self._database.check_present()
            projections = msgspec.msgpack.encode(batch.projections)
            task = _Delegated(connect, head, replace(batch, projections=Statements()), projections)
            self._under_way = task, self._sidecar.start(_commit_delegated, task)

    def wait(self) -> None:
        """Until the batch that is under way, if any, is durable."""
        if self._under_way is None:
            return
        task, result = self._under_way
        try:
            self._log.head = result()
        except _SIDECAR_FAILURES:
            self._sidecar.close()
            self._under_way, head = None, read_head(self._database)
            if head.epoch == task.head.epoch and head.last_idx > task.head.last_idx:
                self._log.head = head  # it failed after its commit
            else:
                self.commit(task.batch())
        self._under_way = None
        self._database.check_present()

    def close(self) -> None:
        """Let a batch that is under way end, well or not."""
        try:
            with suppress(HindcastError):
                self.wait()
        finally:
            self._sidecar.close()


def _get_ready(_: None) -> None:
    """To be given this, the process must start and import all that a commit needs."""


def _commit_delegated(task: _Delegated) -> Head:
    with task.connect() as database:
        return task.batch().commit(database, task.head)
