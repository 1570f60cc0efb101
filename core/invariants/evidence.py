"""What outside evidence shows: `pods` (allocations are the pods that really run), and lost records."""

from hindcast.core.invariants.violations import Violation, ViolationTracker
from hindcast.core.model.events.observations import PodDisputed


def file_dispute(tracker: ViolationTracker, event: PodDisputed) -> None:
    """The checker heals it when the allocation ends."""
    subject = ("pods", event.partition, event.key, "")
    if subject not in tracker.open:
        draft = Violation(
            invariant="pods",
            rule="disputed",
            idx=event.cause_idx or tracker.state.idx,
            message=event.problem,
            partition=event.partition,
            app_id=event.app,
            node_id=event.node,
            alloc_key=event.key,
        )
        tracker.open[subject] = tracker.file(draft, event.certain)


def discredit(tracker: ViolationTracker, after_idx: int) -> None:
    """Records were lost, so a missing one proves nothing. Only what a dump can still confirm stands."""
    for violation in tracker.violations:
        unconfirmable = violation.healed_idx is not None or violation.book == "user.allocated"
        if violation.idx > after_idx and violation.book and unconfirmable:
            tracker.judge(violation, "suspected")
