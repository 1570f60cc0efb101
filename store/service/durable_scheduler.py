"""The durable scheduler: batches of requests go in, and each is answered once its steps are in the log.

One thread owns the scheduler and the writer. It applies every batch that is waiting and commits them
together, so the cost of a commit is shared by however many clients there are. Memory is ahead of the
log only during such a turn; if the turn fails, memory is thrown away and read from the log again.
"""

import threading
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple, Self

from hindcast.core.errors import HindcastError, InputError, LogError
from hindcast.core.fold import Touched
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Record, encode_event
from hindcast.core.model.events.runs import Acknowledged
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.workloads.scenario.reader import decode_requests
from hindcast.store.execution.memory import OUT_OF_MEMORY
from hindcast.store.log.retention import Retention
from hindcast.store.service.clock import Clock
from hindcast.store.service.resource_manager import ResourceManager
from hindcast.store.service.writer import ServiceRecorder

MAX_WAITING = 1024
HEARTBEAT_S = 1.0  # how soon an idle writer notices that it has lost the log
_FIRST_RETRY_S, _LAST_RETRY_S = 0.05, 1.0
_STANDING_BY = "another writer has the log."


class Busy(HindcastError):
    """Too many batches are waiting."""


class KeyReused(InputError):
    """An idempotency key came with other requests than it had before."""


class Reply(NamedTuple):
    last_idx: int
    decisions: list[Record]


@dataclass(slots=True)
class Counts:
    batches: int = 0
    repeats: int = 0
    commits: int = 0
    failures: int = 0


@dataclass(slots=True)
class _PostedBatch:
    body: bytes
    key: str | None
    answer: Future[Reply] = field(default_factory=Future)


class DurableScheduler:
    """As a context manager it runs; leaving answers the batches that it has accepted, and then stops.

    The callbacks are called on its thread. `on_violation` hears of each new violation once it is durable.
    With a `manager`, all requests come from that, and none may be submitted.
    """

    def __init__(
        self,
        recorder: ServiceRecorder,
        warn: Callable[[str], None],
        on_violation: Callable[[Violation], None],
        retention: Retention | None = None,
        manager: ResourceManager | None = None,
    ) -> None:
        self._retention, self.manager = retention, manager
        self._recorder, self._warn, self._on_violation = recorder, warn, on_violation
        self.on_commit: Callable[[], object] = lambda: None
        self.counts = Counts()
        self.outage: str | None = None  # why requests are being refused
        self._waiting: list[_PostedBatch] = []
        self._stopping = self._woken = False
        self._retry_s = _FIRST_RETRY_S  # it grows until a commit succeeds: a full disk can still be opened
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="scheduler")

    def __enter__(self) -> Self:
        if self._recorder.is_open:
            self._resume()
        else:
            self.outage = _STANDING_BY
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()
        if self.manager:
            self.manager.stop()

    @property
    def is_ready(self) -> bool:
        return self.outage is None and not (self.manager and self.manager.pause)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def unchanged_until_ns(self, idx: int) -> int:
        """Now, if nothing has happened since that event; otherwise 0."""
        if not self.is_ready:
            return 0
        now_ns = self._clock.now_ns()
        return now_ns if self._state.idx == idx else 0

    def submit(self, body: bytes, key: str | None = None) -> Future[Reply]:
        """Queue a JSON list of requests, from any thread. After a `LogError`, repeat it with the same key."""
        batch = _PostedBatch(body, key)
        with self._changed:
            if self._stopping or self.outage:
                raise LogError(self.outage or "the service is stopping.")
            if len(self._waiting) >= MAX_WAITING:
                raise Busy(f"{MAX_WAITING} batches are waiting already; send this one again shortly.")
            self._waiting.append(batch)
            self._changed.notify()
        return batch.answer

    def _resume(self) -> None:
        """Take up the recorder's history. Timers that fell due meanwhile fire in the first turn."""
        history = self._recorder.history
        self._state = state = history.state
        self._scheduler = Scheduler(history, state.faults, builtin_manager=False)
        self._clock = Clock(state.now_ns if state.idx else None)
        self._records: list[Record] = []  # of the current batch
        self._last_told_id = history.checker.tracker.last_id
        if self.manager:
            return self.manager.start(self._scheduler, self._clock, self._wake)
        history.listeners.append(self._keep)
        if state.builtin_manager:  # a new log, or a scenario's: from here on, only the client confirms
            self._scheduler.submit(self._clock.tick_ns(), ())
            self._commit()

    def _wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify()

    def _keep(self, records: list[Record], touched: Touched) -> None:
        self._records += records

    def _run(self) -> None:
        if self.outage:
            self._recover(self.outage, [])
        while not self.outage:  # which outlasts `_recover` only if the service is stopping
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._woken or self._stopping, self._idle_s())
                if self._stopping and not self._waiting:
                    return
                self._woken = False
                # A cancelled batch is dropped; the rest can no longer be cancelled.
                batches = [batch for batch in self._waiting if batch.answer.set_running_or_notify_cancel()]
                self._waiting = []
            try:
                self._take_turn(batches)
            except BaseException:
                self._refuse("the scheduler has failed, and the service must be restarted.", batches)
                raise

    def _idle_s(self) -> float:
        due_ns = self._scheduler.next_deadline_ns() if self.is_ready else None
        return (
            HEARTBEAT_S if due_ns is None else min(HEARTBEAT_S, (due_ns - self._clock.now_ns()) / SECOND_NS)
        )

    def _take_turn(self, batches: list[_PostedBatch]) -> None:
        try:
            outcomes = self._apply_all(batches)
        except LogError as error:
            self._recover(str(error), batches)
        except MemoryError:
            self._recover(OUT_OF_MEMORY, batches)
        except Exception as error:  # noqa: BLE001 - a bug of ours must not take other clients' requests with it
            self._warn(traceback.format_exc())
            if not batches:  # a deadline failed, and will again
                self._pause(_LAST_RETRY_S)
            elif len(batches) == 1:
                batches[0].answer.set_exception(error)
            self._recover(None, batches)
            for batch in batches:
                if not batch.answer.done():
                    self._take_turn([batch])
        else:
            for batch, outcome in zip(batches, outcomes, strict=True):
                if isinstance(outcome, Reply):
                    batch.answer.set_result(outcome)
                else:
                    batch.answer.set_exception(outcome)
            self._prune_if_due()

    def _prune_if_due(self) -> None:
        """After the answers, so that they do not wait for it."""
        try:
            if self._retention:
                self._retention.apply(self._recorder)
        except LogError as error:
            self._recover(str(error), [])
        except MemoryError:
            self._recover(OUT_OF_MEMORY, [])

    def _apply_all(self, batches: list[_PostedBatch]) -> list[Reply | InputError]:
        self.manager.schedule() if self.manager else self._scheduler.advance(self._clock.tick_ns())
        answered: dict[str, tuple[str, Reply]] = {}  # by key, in this turn: the log does not have them yet
        outcomes = [self._apply(batch, answered) for batch in batches]
        if self._state.idx > self._recorder.durable_idx:
            self._commit()
        else:
            self._recorder.check()
        if self.manager:
            self.manager.act()
        return outcomes

    def _apply(self, batch: _PostedBatch, answered: dict[str, tuple[str, Reply]]) -> Reply | InputError:
        try:
            requests = decode_requests(batch.body, resource_types=self._state.units.shifts)
        except InputError as error:
            return error
        digest = sha256(encode_event(requests)).hexdigest()[:32] if batch.key else ""
        if batch.key and (earlier := answered.get(batch.key) or self._answered_before(batch.key)):
            if earlier[0] != digest:
                return KeyReused("this Idempotency-Key was used before, for other requests.")
            self.counts.repeats += 1
            return earlier[1]
        history, at_ns = self._recorder.history, self._clock.tick_ns()
        self._scheduler.advance(at_ns - 1)
        first_idx, self._records = self._state.idx + 1, []
        self._scheduler.submit(at_ns, requests)
        if batch.key:
            history.record(at_ns, Acknowledged(batch.key, digest, first_idx))
            history.end_step()
        reply = _reply(self._state.idx, self._records)
        if batch.key:
            answered[batch.key] = digest, reply
        self.counts.batches += 1
        return reply

    def _answered_before(self, key: str) -> tuple[str, Reply] | None:
        record = self._recorder.acknowledgement(key)
        if record is None or not isinstance(event := record.event, Acknowledged):
            return None
        if (
            event.first_idx < self._recorder.log.first_idx
        ):  # its answer was pruned, and so the key is forgotten
            return None
        return event.digest, _reply(record.idx, self._recorder.records(event.first_idx, record.idx))

    def _commit(self) -> None:
        self._recorder.flush()
        self._records, self._retry_s = [], _FIRST_RETRY_S
        self.counts.commits += 1
        self.on_commit()
        tracker = self._recorder.history.checker.tracker
        for violation in tracker.filed_after(self._last_told_id):
            self._on_violation(violation)
        self._last_told_id = tracker.last_id

    def _recover(self, outage: str | None, batches: list[_PostedBatch]) -> None:
        """Read memory from the log again, refusing requests for as long as the log is out of reach."""
        self.counts.failures += self._recorder.is_open
        if self.manager:
            self.manager.stop()
        while True:
            if outage is not None:
                self._refuse(outage, batches)
                if self._pause(self._retry_s):
                    return
                self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
            try:
                self._recorder.recover()
                self._resume()
            except HindcastError as error:
                outage = str(error)
            except MemoryError:
                outage = OUT_OF_MEMORY
            else:
                if self.outage:
                    self._warn(f"{self._recorder.name}: taking requests again, from event {self._state.idx}.")
                self.outage = None
                return

    def _refuse(self, outage: str, batches: list[_PostedBatch]) -> None:
        if outage != self.outage:
            self._warn(f"refusing requests: {outage}")
        with self._changed:
            self.outage, queued, self._waiting = outage, self._waiting, []
        for batch in [*batches, *(batch for batch in queued if batch.answer.set_running_or_notify_cancel())]:
            if not batch.answer.done():
                batch.answer.set_exception(LogError(outage))

    def _pause(self, seconds: float) -> bool:
        """Returns whether the service is stopping."""
        with self._changed:
            return self._changed.wait_for(lambda: self._stopping, seconds)


def _reply(last_idx: int, records: Iterable[Record]) -> Reply:
    return Reply(last_idx, [record for record in records if record.event.kind == "decision"])
