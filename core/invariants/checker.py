"""The checker: after each step of a history, it says which invariants that step broke or healed.

A scheduler keeps *books*, running totals such as a queue's usage, and decides from them. A leak is a
book that no longer matches the *facts*: the pods, applications and nodes that exist. So the checker
keeps a second value for every book, recounted from the facts alone (`recount.py`), and asks three
kinds of question. Do the books match the recount, and do the facts agree with each other
(`totals.py`, `references.py`, `applications.py`)? Was each placement allowed (`commits.py`)? When
scheduling came to rest, was any ask left waiting that could have run (`liveness.py`,
`stale_reservations.py`)?

A second opinion is only worth having if it cannot repeat the first one's mistakes. So nothing here
uses the scheduler's rules: `fit.py`, `constraints.py` and `quotas.py` state them again, in another way,
and an import contract keeps it so. The last two questions need predicates and timers that no outside
source reports, so they are put only to our own scheduler. So is a fourth, which needs its requests: did it
hear of each pod in the cluster, and of no other (`messages.py`)?

Recounting the cluster after every step would be far too slow. The fold lists what each step touched,
and only those objects are looked at again. A few events can only be judged against the state before
them, and the history shows those to `previews` before it folds them.
"""

from collections.abc import Callable
from typing import Any

from hindcast.core.fold import Touched
from hindcast.core.invariants import applications, commits, evidence, references
from hindcast.core.invariants.constraints import SurroundingsByPartition
from hindcast.core.invariants.liveness import Liveness
from hindcast.core.invariants.messages import Messages
from hindcast.core.invariants.quotas import Quotas
from hindcast.core.invariants.recount import Recount
from hindcast.core.invariants.stale_reservations import StaleReservations
from hindcast.core.invariants.totals import Totals
from hindcast.core.invariants.violations import Violation, ViolationTracker
from hindcast.core.model.events import Event, subjects, type_of
from hindcast.core.model.events.decisions import (
    Allocated,
    AppChanged,
    AppStateChanged,
    CommitFailed,
    Ignored,
    NodeCharged,
    PartitionRemoved,
    PreemptionTried,
    QueueRemoved,
    QueueSet,
    Started,
    SwapStarted,
)
from hindcast.core.model.events.observations import Covered, Gap, Observed, PodDisputed
from hindcast.core.model.events.runs import Rested
from hindcast.core.model.state import App, Pod, State


class Checker:
    def __init__(self, state: State) -> None:
        self._state = state
        self.tracker = ViolationTracker(state)
        self.totals = Totals(self.tracker)
        self._recount = Recount(state)
        self._quotas, self._surroundings = Quotas(), SurroundingsByPartition(state)
        self.liveness = Liveness(self.tracker, self._quotas, self._surroundings)
        self.messages, self._stale = Messages(self.tracker), StaleReservations(state)
        self._turned_running: list[App] = []
        self._newly_grouped: App | None = None  # by the current step
        # Events that are judged against the state before them, or that change how others are judged.
        self.previews: dict[type[Event], Callable[[Any], None]] = {
            Allocated: self._before_placement,
            AppChanged: self._before_app_change,
            AppStateChanged: self._before_state_change,
            CommitFailed: self._before_failed_commit,
            Covered: self._before_coverage,
            Gap: self._before_gap,
            Ignored: self.messages.before_ignored,
            NodeCharged: self._before_charge,
            PodDisputed: lambda event: evidence.file_dispute(self.tracker, event),
            PreemptionTried: self._before_preemption,
            Started: self._before_start,
            SwapStarted: self._before_swap,
            **dict.fromkeys((QueueSet, QueueRemoved, PartitionRemoved), lambda event: self._quotas.forget()),
        }

    @property
    def violations(self) -> list[Violation]:
        """All that were established, open or healed, in order of detection."""
        return self.tracker.violations

    @property
    def changed(self) -> list[Violation]:
        """Those that the current step filed, healed or judged anew."""
        return self.tracker.changed

    def provisional(self) -> list[Violation]:
        """Differences that are still settling, as they would be reported if the log ended here."""
        drafts = sorted(self.tracker.provisional() + self.totals.provisional(), key=lambda draft: draft.idx)
        for number, draft in enumerate(drafts, self.tracker.last_id + 1):
            draft.id, draft.certainty, draft.detected_idx = number, "suspected", self._state.idx
        return drafts

    def check(self, touched: Touched) -> None:
        tracker, totals, state = self.tracker, self.totals, self._state
        if type(cause := touched.cause) is Rested:
            self.liveness.judge_at_rest()
        elif cause is not None:
            tracker.observing = type(cause) is Observed and not cause.momentary
            self._recount.update(touched)
            totals.check(touched)
            self._check_objects(touched)
            tracker.observing = False
            if not state.imported:
                if self._surroundings or touched.constrained:
                    self._surroundings.follow(touched)
                self.liveness.follow(touched)
            elif type(cause) is Observed and cause.older:
                evidence.mark_older(tracker, touched.cause_idx)
        if totals.settling:
            totals.settle()
        if tracker.unsettled:
            tracker.settle()

    def _check_objects(self, touched: Touched) -> None:
        tracker, state, idx = self.tracker, self._state, touched.cause_idx
        troubled = bool(tracker.open or tracker.unsettled)  # if not, a passing check has nothing to heal
        for book, key in touched.entries:
            if book.scope == "node" and (troubled or key in book.entries):
                partition = state.partitions.get(book.partition)
                draft = references.check_listing(partition, book, key) if partition else None
                if troubled or draft:
                    tracker.update(("orphan", book.partition, book.name, key), draft, idx)
        apps, previous = [*touched.apps], None
        for pod in touched.pods:
            if pod is previous:
                continue
            previous, app = pod, pod.app
            if app.state in applications.JUDGED_STATES:
                apps.append(app)
            if not troubled and (pod.gone or pod.phase == "pending"):
                continue
            draft = references.check_allocation(pod) if state.covered else None  # Kubernetes lists none
            if troubled or draft:
                tracker.update(("unlisted", app.partition.name, pod.spec.key, ""), draft, idx)
            if not state.imported and (troubled or pod.phase == "replacing"):
                draft = applications.check_swap_can_finish(pod)
                tracker.update(("swap", app.partition.name, pod.spec.key, ""), draft, idx)
            if troubled and (pod.gone or pod.phase != "pending" or pod.triggered_preemption):
                tracker.update(("shut-out", app.partition.name, pod.spec.key, ""), None, idx)
        if tracker.open and state.imported:
            evidence.heal_disputes(tracker, touched)
        elif tracker.open:
            self.messages.heal(touched)
        if apps:
            self._check_apps(apps, idx)
        for node in touched.nodes:
            if node.gone and troubled:
                tracker.update(("commit", node.partition.name, node.id, ""), None, idx)
        if troubled and type(touched.cause) is not CommitFailed:
            for name in state.partitions:
                tracker.update(("commit", name, "", ""), None, idx)
        for misfit in touched.misfits:
            app_id, node_id, alloc_key = subjects(misfit.event)
            violation = Violation(
                invariant="lifecycle",
                rule="misfit",
                idx=misfit.idx,
                message=f"`{type_of(misfit.event)}` cannot apply: {misfit.problem}",
                partition=misfit.event.partition,
                app_id=app_id,
                node_id=node_id,
                alloc_key=alloc_key,
            )
            tracker.file(violation, certain=state.unbroken or not state.imported)

    def _check_apps(self, apps: list[App], idx: int) -> None:
        tracker, state, self._newly_grouped = self.tracker, self._state, None
        for app in dict.fromkeys(apps) if len(apps) > 1 else apps:
            troubled = tracker.open or tracker.unsettled
            if troubled or app.state in applications.JUDGED_STATES:
                name, draft = app.partition.name, applications.check_holdings(state, app)
                if troubled or draft:
                    tracker.update(("holdings", name, app.id, ""), draft, idx)
                if not state.imported:
                    tracker.update(("stuck", name, app.id, ""), applications.check_can_go_on(app), idx)
                if troubled and (app.gone or app.state != "Running"):
                    tracker.update(("gang", name, app.id, ""), None, idx)
        while self._turned_running:
            app = self._turned_running.pop()
            if app.state == "Running" and (draft := applications.check_gang_is_full(app)):
                tracker.update(("gang", app.partition.name, app.id, ""), draft, idx)

    def _own_pod(self, event: Event, key: str) -> Pod | None:
        """The pod, if this history is our own scheduler's. A missing one is the fold's to report."""
        partition = None if self._state.imported else self._state.partitions.get(event.partition)
        return None if partition is None else partition.pods.get(key)

    def _file_invalid(self, pod: Pod, node_id: str | None, problem: str) -> None:
        violation = commits.invalid_placement(pod, node_id, problem)
        violation.idx = self._state.idx
        self.tracker.file(violation)

    def _before_placement(self, event: Allocated) -> None:
        if event.how == "recovered":
            self.messages.check_recovered()
        elif event.how == "scheduled" and (pod := self._own_pod(event, event.key)):
            app = pod.app
            problem = commits.placement_problem(
                pod, app.partition.nodes.get(event.node or ""), self._quotas, self._surroundings
            )
            if not (problem or app.counted) and (app.group is None or app is self._newly_grouped):
                problem = commits.group_problem(pod, self._quotas)
            if problem:
                self._file_invalid(pod, event.node, problem)

    def _before_charge(self, event: NodeCharged) -> None:
        """A gang member that goes to another node than its placeholder's is charged there at once."""
        pod = None if event.foreign else self._own_pod(event, event.key)
        if pod and (problem := commits.node_problem(pod, pod.app.partition.nodes.get(event.node))):
            self._file_invalid(pod, event.node, problem)

    def _before_swap(self, event: SwapStarted) -> None:
        pod, placeholder = self._own_pod(event, event.key), self._own_pod(event, event.placeholder)
        node = pod.app.partition.nodes.get(event.node or "") if pod else None
        if (
            pod
            and placeholder
            and node
            and (problem := commits.swap_problem(pod, placeholder, node, self._surroundings))
        ):
            self._file_invalid(pod, node.id, problem)

    def _before_preemption(self, event: PreemptionTried) -> None:
        pod = None if event.triggered else self._own_pod(event, event.key)
        if pod and (draft := self._stale.check_failed_attempt(pod)):
            self.tracker.update(("shut-out", event.partition, event.key, ""), draft, self._state.idx)

    def _before_app_change(self, event: AppChanged) -> None:
        partition = self._state.partitions.get(event.partition)
        if partition and (app := partition.apps.get(event.app)) and app.group is None:
            self._newly_grouped = app

    def _before_state_change(self, event: AppStateChanged) -> None:
        if event.state == "Running" and not self._state.imported:
            partition = self._state.partitions.get(event.partition)
            app = partition and partition.apps.get(event.app)
            if app and app.state == "Accepted" and app.spec.placeholder_ask:
                self._turned_running.append(app)

    def _before_failed_commit(self, event: CommitFailed) -> None:
        if partition := self._state.partitions.get(event.partition):
            draft = commits.failed_commit(partition, event)
            # It heals with the removal, or else with whatever happens next.
            removing = draft.node_id if draft.idx else None
            subject = ("commit", partition.name, removing or "", "")
            if subject not in self.tracker.open:
                draft.idx = draft.idx or self._state.idx
                self.tracker.open[subject] = self.tracker.file(draft)

    def _doubt(self, affected: Callable[[str | None], bool]) -> None:
        self.tracker.doubt(affected)
        self.totals.doubt(affected)

    def _before_coverage(self, event: Covered) -> None:
        self.liveness = Liveness(self.tracker, self._quotas, self._surroundings)  # imports are not judged
        dropped = self._state.covered - set(event.books)
        self._doubt(lambda kind: kind in dropped or not event.books)

    def _before_gap(self, event: Gap) -> None:
        if not event.of_cluster:
            self._doubt(lambda kind: True)
        if event.forget:  # we lose sight of what is open, which does not heal it
            self.tracker.open.clear()
            self.totals.filed.clear()
            self._recount.forget_partitions()
            self._quotas.forget()

    def _before_start(self, event: Started) -> None:
        self._before_gap(Gap("restart", forget=True))
        self.tracker.heal_by_restart()
