"""What outside evidence shows: `pods` (allocations are the pods that really run), and lost records."""

from hindcast.core.fold import Touched
from hindcast.core.invariants.violations import Invariant, Subject, Violation, ViolationTracker
from hindcast.core.model.events.observations import PodDisputed

OLDER_THAN_LOG = "; this is older than the log"
_NAMED_ORPHAN = "named orphan"

# What ends a dispute is the same for all the rules of one check. The rest are `pods`.
_CHECKS: dict[str, tuple[str, Invariant]] = {
    "uncounted": ("uncounted", "pods"),
    "uncounted-foreign": ("uncounted", "pods"),
    "unbound": ("unbound", "pods"),
    "occupied": ("occupied", "pods"),
    "node-sum": ("node-sum", "totals"),
    "orphan": (_NAMED_ORPHAN, "references"),
    "unlisted": (_NAMED_ORPHAN, "references"),
    "empty-holds-slot": ("empty", "app-state"),
    "never-asked": ("empty", "stuck"),
}


def subject_of(event: PodDisputed) -> Subject:
    check, _ = _CHECKS.get(event.rule, ("pods", "pods"))
    return check, event.partition, event.key or event.app or event.node or "", ""


def file_dispute(tracker: ViolationTracker, event: PodDisputed) -> None:
    subject = subject_of(event)
    known = tracker.open.get(subject)
    if event.withdrawn:
        tracker.update(subject, None, 0)
    elif known is None:
        draft = Violation(
            invariant=_CHECKS.get(event.rule, ("pods", "pods"))[1],
            rule=event.rule,
            idx=event.cause_idx or tracker.state.idx,
            message=event.problem + OLDER_THAN_LOG * event.older,
            partition=event.partition,
            app_id=event.app,
            node_id=event.node,
            alloc_key=event.key or None,
        )
        tracker.open[subject] = tracker.file(draft, event.certain)
    elif event.certain:
        tracker.judge(known, "proven")


def heal_disputes(tracker: ViolationTracker, touched: Touched) -> None:
    """End those whose pod, application or node has changed so that the disagreement is over."""
    ended: list[tuple[str, str]] = []
    for pod in touched.pods:
        if pod.gone:
            ended += [(check, pod.key) for check in ("pods", "unbound", _NAMED_ORPHAN)]
        elif pod.phase != "allocated":
            ended.append(("unbound", pod.key))
        elif pod.placed_idx >= touched.cause_idx:
            ended += [("uncounted", pod.key), (_NAMED_ORPHAN, pod.key)]
        ended.append(("empty", pod.app.id))
    ended += [("pods" if charge.gone else "uncounted", charge.spec.key) for charge in touched.charges]
    ended += [("uncounted", real.key) for real in touched.cluster_pods if real.has_ended]
    ended += [("unbound", real.key) for real in touched.cluster_pods if real.seen.node]
    ended += [(_NAMED_ORPHAN, key) for book, key in touched.entries if key not in book.entries]
    ended += [("empty", app.id) for app in touched.apps if app.gone or not app.holds_slot]
    ended += [(check, node.id) for node in touched.nodes if node.gone for check in ("occupied", "node-sum")]
    for partition in tracker.state.partitions:
        for check, name in ended:
            tracker.update((check, partition, name, ""), None, 0)


def mark_older(tracker: ViolationTracker, idx: int) -> None:
    """The observation at this index only shows what is blamed on it."""
    for violation in (*tracker.changed, *(unsettled.draft for unsettled in tracker.unsettled.values())):
        if violation.idx == idx and not violation.message.endswith(OLDER_THAN_LOG):
            violation.message += OLDER_THAN_LOG


def discredit(tracker: ViolationTracker, after_idx: int) -> None:
    """Records were lost, so a missing one proves nothing. Only what a dump can still confirm stands."""
    for violation in tracker.violations:
        unconfirmable = violation.healed_idx is not None or violation.book == "user.allocated"
        if violation.idx > after_idx and violation.book and unconfirmable:
            tracker.judge(violation, "suspected")
