"""`idle`: an ask that fits gets placed. `starved`: an ask that could reserve a node does.

Whenever scheduling comes to rest, every pending ask must have a *reason to wait* that holds by
recounted values: a quota is full, or no node has room. Finding one for a whole backlog at every rest
would be slow. So asks with the same reason form a group, and the reason names the books that it
depends on. A group is *woken* when a step touches one of those, and its reason is then tested once.
Only if that fails are its asks judged again, one by one.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from hindcast.core.fold import Touched
from hindcast.core.invariants import fit
from hindcast.core.invariants.constraints import Surroundings, SurroundingsByPartition
from hindcast.core.invariants.quotas import Quota, Quotas
from hindcast.core.invariants.violations import Invariant, Violation, ViolationTracker
from hindcast.core.model.books import Book, BookKey
from hindcast.core.model.events.decisions import Allocated, Configured
from hindcast.core.model.heap import PrunedHeap
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Node, Partition, Pod

Watched = Book | Partition | Surroundings  # a partition stands for any of its nodes
# Partition, the books watched, whether nodes are, the step that last woken it, and its asks.
SavedGroup = tuple[str, list[BookKey], bool, int, list[str]]
MANY_GROUPS = 16  # from this many on, asks of similar sizes share one
_ID = attrgetter("id")


class WaitReason(NamedTuple):
    name: Hashable
    watch: tuple[Watched, ...]
    holds: Callable[[Iterable[Node]], bool]  # given the nodes that have changed since it last held


@dataclass(slots=True, eq=False)
class WaitingGroup:
    reason: WaitReason
    pods: dict[Pod, None] = field(default_factory=dict)


class Liveness:
    def __init__(
        self, tracker: ViolationTracker, quotas: Quotas, surroundings: SurroundingsByPartition
    ) -> None:
        self._surroundings = surroundings
        self._tracker, self._state, self._quotas = tracker, tracker.state, quotas
        self._due: dict[Pod, int] = {}  # to be judged at the next rest, with the event to blame
        self._groups: dict[Hashable, WaitingGroup] = {}
        self._group_of: dict[Pod, WaitingGroup] = {}
        self._watchers: dict[Watched, dict[WaitingGroup, None]] = {}
        self._woken: dict[WaitingGroup, int] = {}
        self._changed_nodes: dict[Node, None] = {}
        # Asks too young to reserve a node, by when each may.
        self._young = PrunedHeap[tuple[int, int, Pod]](lambda entry: not entry[2].gone)

    def follow(self, touched: Touched) -> None:
        idx, due = touched.cause_idx, self._due
        waiting, troubled = self._group_of, self._tracker.open
        for pod in touched.pods:
            if pod.phase == "pending" and not pod.gone:
                due[pod] = idx
            else:
                due.pop(pod, None)
            if waiting and pod in waiting:
                self._leave_group(pod)
            if troubled and (pod not in due or pod.reserved_node):
                self._tracker.update(("waiting", pod.app.partition.name, pod.spec.key, ""), None, idx)
        if touched.irregular:  # the end of a placeholder, and not their arrival, frees its gang's asks
            for app in {pod.app for pod in touched.pods if pod.gone and pod.spec.placeholder}:
                due.update({pod: idx for pod in app.pods.values() if pod in due})
        if waiting:
            self._wake(touched)

    def _wake(self, touched: Touched) -> None:
        idx, partitions = touched.cause_idx, self._state.partitions
        nodes, changed = list(touched.nodes), list[Watched]()
        if type(touched.cause) is not Allocated:  # which frees nothing, but for the node it had reserved
            changed += self._watchers.keys() & touched.books
            on_nodes = (book for book in touched.books if book.scope == "node" and not book.gone)
            nodes += filter(None, (partitions[book.partition].nodes.get(book.name) for book in on_nodes))
        rejudged = [pod for node in nodes for pod in node.reservations.values()]
        if type(touched.cause) is Configured or any(queue.spec.dynamic for queue in touched.queues):
            rejudged += self._group_of
        for app in {*touched.apps, *(pod.app for pod in touched.pods if pod.spec.placeholder)}:
            rejudged += app.pods.values()
        for pod in rejudged:
            if pod in self._group_of:
                self._leave_group(pod)
                self._due[pod] = idx
        for node in nodes:
            self._changed_nodes[node] = None
            changed.append(node.partition)
        changed += (each for each in self._surroundings.values() if each.has_changed)
        for watched in changed:
            for group in self._watchers.get(watched, ()):
                self._woken[group] = idx

    def judge_at_rest(self) -> None:
        if self._due or self._woken or self._young:
            self._judge_waiting()
        for surroundings in self._surroundings.values():
            surroundings.come_to_rest()

    def _judge_waiting(self) -> None:
        due, self._due = self._due, {}
        for group, idx in list(self._woken.items()):
            if not group.reason.holds(self._changed_nodes):
                for pod in list(group.pods):
                    self._leave_group(pod)
                    due[pod] = idx
        self._woken.clear()
        self._changed_nodes.clear()
        while self._young and self._young[0][0] <= self._state.now_ns:
            if (pod := heapq.heappop(self._young)[2]) in self._group_of:
                self._leave_group(pod)
                due[pod] = pod.idx
        for pod in sorted(due, key=lambda pod: pod.idx):
            verdict = self._judge(pod)
            if isinstance(verdict, Violation):
                self._tracker.update(("waiting", pod.app.partition.name, pod.key, ""), verdict, due[pod])
            else:
                self._join_group(pod, verdict)

    def _judge(self, pod: Pod) -> Violation | WaitReason:
        app, spec, partition = pod.app, pod.spec, pod.app.partition
        if self._is_passed_over(pod):
            return WaitReason(app, (), lambda nodes: True)
        if quota := self._quotas.exceeded(pod):
            return self._over_quota(quota, pod)
        if (own := partition.nodes.get(pod.reserved_node or "")) and fit.fits(pod, own):
            if not self._surroundings.bar_on(pod, own):
                return _violation("idle", pod, own, "it has room on the node that it reserved")
            if spec.required_node is not None or not isinstance(verdict := self._judge_free(pod), Violation):
                return WaitReason(pod, (partition, self._surroundings[partition]), lambda nodes: False)
            return verdict
        if spec.required_node is not None:
            return self._judge_pinned(pod, partition.nodes.get(spec.required_node))
        return self._judge_free(pod)

    def _judge_free(self, pod: Pod) -> Violation | WaitReason:
        """For an ask that may go to any open node.

        Only the best node to reserve is tried. Which that is, is the scheduler's policy. So the ask is
        starved only if it may run on every open node that is large enough.
        """
        partition, old_enough_ns = pod.app.partition, self._reserving_from_ns(pod)
        could_reserve = pod.reserved_node is None and self._state.settings.reservations
        must_reserve = could_reserve and old_enough_ns <= self._state.now_ns
        if could_reserve and not must_reserve:
            self._young.push((old_enough_ns, pod.idx, pod))
        for lesser in self._lesser_asks(pod):
            reason = _no_node(lesser, must_reserve)
            if reason.name in self._groups or reason.holds(partition.nodes.values()):
                return reason
        reason, surroundings = _no_node(pod, must_reserve), self._surroundings.get(partition)
        refused_name = (reason.name, surroundings and surroundings.appearance_of(pod))
        if group := self._groups.get(reason.name) or self._groups.get(refused_name):
            return group.reason
        if reason.holds(partition.nodes.values()):
            return reason
        sample = pod.look_alike()
        large = [
            node for node in partition.nodes.values() if _is_open(node) and fit.is_large_enough(pod, node)
        ]
        allowed = _allowed(sample, large, surroundings)
        if node := min((node for node in allowed if fit.has_room(pod, node)), key=_ID, default=None):
            return _violation("idle", pod, node, f"it fits on {node.id} and is within every limit")
        refusing = next((node for node in large if node not in allowed), None)
        if refusing is None:
            node = min(large, key=_ID)
            return _violation("starved", pod, node, f"it has no reservation and could reserve {node.id}")
        return _refused(refused_name, sample, refusing if must_reserve else None, surroundings)

    def _lesser_asks(self, pod: Pod) -> Iterator[Pod]:
        """A reason that holds for a smaller ask holds for this one, and a round size has many to share it."""
        return fit.rounded_down(pod) if len(self._groups) >= MANY_GROUPS else iter(())

    def _judge_pinned(self, pod: Pod, node: Node | None) -> Violation | WaitReason:
        if pod.reserved_node is not None:
            return WaitReason(pod.app, (), lambda nodes: True)
        if node is None or not fit.is_large_enough(pod, node):
            return WaitReason(("pinned", pod.app.partition), (pod.app.partition,), lambda nodes: False)
        invariant: Invariant = "idle" if fit.fits(pod, node) else "starved"
        return _violation(invariant, pod, node, f"it could take or reserve its required node {node.id}")

    def _join_group(self, pod: Pod, reason: WaitReason) -> None:
        group = self._groups.get(reason.name)
        if group is None:
            group = self._groups[reason.name] = WaitingGroup(reason)
            for watched in reason.watch:
                self._watchers.setdefault(watched, {})[group] = None
        group.pods[pod] = None
        self._group_of[pod] = group

    def _leave_group(self, pod: Pod) -> None:
        group = self._group_of.pop(pod)
        del group.pods[pod]
        if not group.pods:
            del self._groups[group.reason.name]
            self._woken.pop(group, None)
            for watched in group.reason.watch:
                del self._watchers[watched][group]
                if not self._watchers[watched]:
                    del self._watchers[watched]

    def save(self) -> list[SavedGroup]:
        saved: list[SavedGroup] = [
            (pod.app.partition.name, [], False, idx, [pod.key]) for pod, idx in self._due.items()
        ]
        for group in self._groups.values():
            partition, watch = next(iter(group.pods)).app.partition, group.reason.watch
            books = [watched.key for watched in watch if isinstance(watched, Book)]
            keys = [pod.key for pod in group.pods]
            saved.append((partition.name, books, partition in watch, self._woken.get(group, 0), keys))
        return saved

    def restore(self, saved: list[SavedGroup]) -> None:
        """A reason cannot be saved, so a restored group is judged afresh when it is first woken."""
        for number, (name, books, watches_nodes, woken_idx, keys) in enumerate(saved):
            partition = self._state.partitions[name]
            watch: tuple[Watched, ...] = tuple(partition.book(*key) for key in books)
            watch += (partition,) if watches_nodes else ()
            watch += (
                (self._surroundings[partition],) if watches_nodes and partition in self._surroundings else ()
            )
            for pod in (partition.pods[key] for key in keys):
                if woken_idx and not watch:
                    self._due[pod] = woken_idx
                    continue
                self._join_group(pod, WaitReason(number, watch, lambda nodes: False))
                if (old_enough_ns := self._reserving_from_ns(pod)) > self._state.rested_ns:
                    self._young.push((old_enough_ns, pod.idx, pod))
            if woken_idx and watch:
                self._woken[self._groups[number]] = woken_idx

    def _reserving_from_ns(self, pod: Pod) -> int:
        """An ask may reserve once it is strictly older than the delay."""
        return pod.created_ns + round(self._state.settings.reservation_delay_s * SECOND_NS) + 1

    def _is_passed_over(self, pod: Pod) -> bool:
        """Whether the state of its application or its gang keeps it from being tried."""
        app, spec = pod.app, pod.spec
        if app.state in ("Failing", "Resuming") or ("backoff", app.id) in app.partition.timers:
            return True
        members = None if spec.placeholder else app.task_groups.get(spec.task_group or "")
        if members is not None and members.received - members.replaced - members.timed_out > 0:
            return True  # it can only replace a placeholder
        return not self._quotas.reaches_leaf(app)

    def _over_quota(self, quota: Quota, pod: Pod) -> WaitReason:
        lesser = (ask for ask in self._lesser_asks(pod) if self._quotas.forbids(quota, ask))
        sample = next(lesser, None) or pod.look_alike()
        size = 0 if isinstance(quota.maximum, int) else sample.size
        watch: tuple[Watched, ...] = quota.books
        if quota.maximum is None:
            watch += (pod.app.partition,)
        return WaitReason((quota.book, size), watch, lambda nodes: self._quotas.forbids(quota, sample))


def _is_open(node: Node) -> bool:
    return node.schedulable and not node.reservations and not node.gone


def _no_node(pod: Pod, must_reserve: bool) -> WaitReason:
    partition, sample = pod.app.partition, pod.look_alike()
    would_do = fit.is_large_enough if must_reserve else fit.fits

    def holds(nodes: Iterable[Node]) -> bool:
        return not any(
            _is_open(node) and node.partition is partition and would_do(sample, node) for node in nodes
        )

    return WaitReason((partition, fit.demands_of(pod), must_reserve), (partition,), holds)


def _allowed(pod: Pod, nodes: Iterable[Node], surroundings: Surroundings | None) -> set[Node]:
    suitable = {node for node in nodes if fit.unmet_constraint(pod, node) is None}
    return surroundings.unbarred(pod, suitable) if surroundings else suitable


def _refused(name: Hashable, pod: Pod, excuse: Node | None, surroundings: Surroundings | None) -> WaitReason:
    """Constraints keep it off every node that has room. `excuse` is a node that it could not reserve."""
    partition = pod.app.partition

    def holds(nodes: Iterable[Node]) -> bool:
        if surroundings and surroundings.upset:
            return False
        if surroundings and surroundings.may_have_lifted(pod):
            nodes = partition.nodes.values()
        roomy = [
            node
            for node in nodes
            if node.partition is partition and _is_open(node) and fit.has_room(pod, node)
        ]
        if excuse and not (_is_open(excuse) and fit.is_large_enough(pod, excuse)):
            return False
        return not _allowed(pod, [*roomy, excuse] if excuse else roomy, surroundings)

    return WaitReason(name, (partition, surroundings) if surroundings else (partition,), holds)


def _violation(invariant: Invariant, pod: Pod, node: Node, why: str) -> Violation:
    return Violation(
        invariant=invariant,
        rule="unplaced" if invariant == "idle" else "unreserved",
        message=f"{pod.key} is still waiting at rest, although {why}",
        partition=node.partition.name,
        app_id=pod.app.id,
        node_id=node.id,
        alloc_key=pod.key,
        queue=pod.app.queue,
    )
