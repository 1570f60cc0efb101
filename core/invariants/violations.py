"""Violations, and the tracker that follows each from first suspicion to its end.

In an imported history the books are briefly out of balance all the time, so a problem counts only
once it has outlasted the settling time. It is then detected now, and blamed on the earlier event.
"""

from bisect import bisect_right
from collections.abc import Callable, Container
from operator import attrgetter
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import State

Invariant = Literal[
    "totals", "references", "lifecycle", "app-state", "commit", "pods", "stuck", "idle", "starved"
]
INVARIANTS: tuple[Invariant, ...] = get_args(Invariant)
Certainty = Literal["proven", "suspected"]


class Violation(Struct, kw_only=True):
    """One broken rule. The names are those of the blamed event, and of the object that is wrong."""

    id: int = 0  # from 1, in order of detection
    invariant: Invariant
    rule: str  # which of the invariant's rules, such as `orphan`
    certainty: Certainty = "proven"
    idx: int = 0  # the event that caused it
    detected_idx: int = 0  # the event at which it was established
    healed_idx: int | None = None
    healed_by: Literal["restart"] | None = None
    message: str
    origin: str | None = None  # of the blamed event; filled in from the log
    partition: str = DEFAULT_PARTITION
    app_id: str | None = None
    node_id: str | None = None
    alloc_key: str | None = None
    queue: str | None = None
    user: str | None = None
    book: str | None = None  # its kind, such as `queue.slots`
    book_owner: str | None = None
    excess: Quantities | None = None  # how much of recorded - recounted is due to this cause
    recorded: Quantities | None = None  # the book and its recount when it was detected
    recounted: Quantities | None = None


Subject = tuple[str, str, str, str]  # a check, a partition, and two names or ""


class Unsettled(Struct):
    draft: Violation
    since_ns: int


class ViolationTracker:
    def __init__(self, state: State) -> None:
        self.state = state
        self.violations: list[Violation] = []  # by id, with gaps once the log has been pruned
        self.last_id = 0
        self.changed: list[Violation] = []  # by the current step
        self.open: dict[Subject, Violation] = {}
        self.unsettled: dict[Subject, Unsettled] = {}  # oldest first
        self.observing = False  # the current step is an observation, which outweighs the history

    def file(self, draft: Violation, certain: bool = True) -> Violation:
        self.last_id += 1
        draft.id, draft.detected_idx = self.last_id, self.state.idx
        draft.certainty = "proven" if certain else "suspected"
        self.violations.append(draft)
        self.changed.append(draft)
        return draft

    def by_id(self, number: int) -> Violation:
        return self.violations[bisect_right(self.violations, number, key=attrgetter("id")) - 1]

    def filed_after(self, number: int) -> list[Violation]:
        return self.violations[bisect_right(self.violations, number, key=attrgetter("id")) :]

    def keep_only(self, ids: Container[int]) -> None:
        """Forget the other violations, which must have healed."""
        self.violations = [violation for violation in self.violations if violation.id in ids]

    def heal(self, violation: Violation) -> None:
        """End a violation. If an observation ends it, a record was lost and it never was one."""
        if violation.healed_idx is None:
            violation.healed_idx = self.state.idx
            self.changed.append(violation)
            if self.observing:
                self.judge(violation, "suspected")

    def judge(self, violation: Violation, certainty: Certainty) -> None:
        if violation.certainty != certainty:
            violation.certainty = certainty
            if certainty == "proven":
                violation.detected_idx = self.state.idx
            self.changed.append(violation)

    def update(self, subject: Subject, draft: Violation | None, cause_idx: int) -> None:
        """Say whether a lasting condition is broken now."""
        if draft is None:
            self.unsettled.pop(subject, None)
            if (violation := self.open.pop(subject, None)) is not None:
                self.heal(violation)
        elif subject not in self.open and subject not in self.unsettled:
            draft.idx = draft.idx or cause_idx
            if self.state.settle_ns:
                self.unsettled[subject] = Unsettled(draft, self.state.now_ns)
            else:
                self.open[subject] = self.file(draft)

    def settle(self) -> None:
        old_enough_ns = self.state.now_ns - self.state.settle_ns
        while self.unsettled:
            subject, oldest = next(iter(self.unsettled.items()))
            if oldest.since_ns > old_enough_ns:
                return
            self.open[subject] = self.file(self.unsettled.pop(subject).draft)

    def doubt(self, affected: Callable[[str | None], bool]) -> None:
        """What is still settling in the affected kinds of book can no longer be proven."""
        for subject, unsettled in list(self.unsettled.items()):
            if affected(unsettled.draft.book):
                self.open[subject] = self.file(self.unsettled.pop(subject).draft, certain=False)

    def provisional(self) -> list[Violation]:
        return [replace(unsettled.draft) for unsettled in self.unsettled.values()]

    def heal_by_restart(self) -> None:
        self.open.clear()
        for violation in self.violations:
            if violation.healed_idx is None:
                violation.healed_idx, violation.healed_by = self.state.idx, "restart"
                self.changed.append(violation)
