"""A history being made or replayed: events go in, and are folded and checked step by step."""

from collections.abc import Callable, Iterable, Sequence

from hindcast.core import snapshot
from hindcast.core.fold import HANDLERS, Ledger, Touched, fold
from hindcast.core.invariants.checker import Checker
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Event, Record
from hindcast.core.model.state import State

# Called at the end of each step, after the checks. It must not keep `Touched` itself.
Listener = Callable[[list[Record], Touched], None]


class History:
    def __init__(self, state: State | None = None) -> None:
        self.state = state or State()
        self.checker = Checker(self.state)
        self.listeners: list[Listener] = []
        self._ledger = Ledger(self.state)
        self.touched = self._ledger.touched
        self._step: list[Record] = []
        previews = self.checker.previews
        # The kinds of event that the fold or the checker acts on, each with its preview if it has one.
        self._acted_on = {kind: previews.get(kind) for kind in (*HANDLERS, *previews)}

    def record(self, at_ns: int, event: Event, origin: str | None = None, source: str | None = None) -> None:
        """Add an event to the open step, or open one with it, and fold it."""
        state, step = self.state, self._step
        state.idx = idx = state.idx + 1
        state.now_ns = at_ns
        if step:
            step.append(Record(idx, step[0].idx, at_ns, event, origin, source))
        else:
            self.checker.messages.opening = event
            step.append(Record(idx, idx, at_ns, event, origin, source))
        if (kind := type(event)) in self._acted_on:
            if (preview := self._acted_on[kind]) is not None:
                preview(event)
            fold(self._ledger, event)

    @property
    def open_step(self) -> Sequence[Record]:
        return self._step

    def end_step(self) -> None:
        """Check the open step, if there is one, and tell the listeners."""
        if step := self._step:
            self._step, checker, touched = [], self.checker, self.touched
            if touched.cause is None and step[-1].event.kind == "request":
                checker.messages.check_unanswered(step[-1].event)
            checker.check(touched)
            for listener in self.listeners:
                listener(step, touched)
            self._forget_step()

    def feed(self, records: Iterable[Record]) -> None:
        """Fold and check recorded events: whole steps, going on from the last index."""
        for record in records:
            if record.step == record.idx:
                self.end_step()
            self.record(record.at_ns, record.event, record.origin, record.source)
        self.end_step()

    def skim(self, rows: Iterable[tuple[int, int, int, Event]]) -> None:
        """`feed` for (idx, step, at_ns, event) rows, without telling the listeners. It is faster."""
        state, ledger, touched, messages = self.state, self._ledger, self.touched, self.checker.messages
        check, acted_on, forget_step = self.checker.check, self._acted_on, self._forget_step
        latest = None
        for idx, step, at_ns, event in rows:
            if idx == step:
                if touched.cause is not None or state.settle_ns:
                    check(touched)
                    forget_step()
                elif latest is not None and latest.kind == "request":
                    messages.check_unanswered(latest)
                messages.opening = event
            latest = event
            state.idx, state.now_ns = idx, at_ns
            if (kind := type(event)) in acted_on:
                if (preview := acted_on[kind]) is not None:
                    preview(event)
                fold(ledger, event)
        if latest is not None and latest.kind == "request":
            messages.check_unanswered(latest)
        check(touched)
        forget_step()

    def violations(self) -> list[Violation]:
        """Every violation so far, then the differences that are still settling, as `suspected`."""
        return self.checker.violations + self.checker.provisional()

    def snapshot(self) -> bytes:
        """Only between steps."""
        return snapshot.encode(self.state, self.checker)

    @classmethod
    def restore(cls, data: bytes | bytearray) -> "History":
        """Raises `msgspec.DecodeError` if it is not a snapshot of `snapshot.VERSION`."""
        saved = snapshot.decode(data)
        history = cls(snapshot.restore_state(saved))
        snapshot.restore_checker(saved, history.state, history.checker)
        return history

    def _forget_step(self) -> None:
        self.touched.clear()
        tracker, totals = self.checker.tracker, self.checker.totals
        if tracker.changed or totals.moved:
            tracker.changed, totals.moved = [], []
