"""A cycle that takes its order from the index, and keeps the index up to date with each step."""

from collections.abc import Callable

from hindcast.core.fold import Touched
from hindcast.core.model.state import App, Node, Partition, Pod
from hindcast.core.rules.blockers import FOUND_NO_NODE, Blocker
from hindcast.core.rules.census import Census
from hindcast.core.rules.nodes import shape_of
from hindcast.core.scheduler import gangs, reservations
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.cycle import Cycle
from hindcast.core.scheduler.index.asks import AskEntry, SortedAsks
from hindcast.core.scheduler.index.backlog import OWN_NODE, Backlog, Passes
from hindcast.core.scheduler.index.conditions import condition_for
from hindcast.core.scheduler.index.nodes import SortedNodes
from hindcast.core.scheduler.index.queues import SortedQueues
from hindcast.core.scheduler.index.wait_lists import Signal, WaitLists
from hindcast.core.scheduler.outcomes import Done, Outcome, Proposal


class IndexedCycle(Cycle):
    nodes: SortedNodes

    def __init__(self, context: DecisionContext, partition: Partition) -> None:
        super().__init__(context, partition, SortedNodes(partition))
        self._queues = SortedQueues(partition)
        self._wait_lists = lists = WaitLists(partition.units)
        self._passes = Passes(lists, SortedAsks(lists), SortedAsks(lists), SortedAsks(lists))
        self._attempts: tuple[tuple[SortedAsks, Callable[[AskEntry], Outcome]], ...] = (
            (self._passes.reserved, self._try_reserved),
            (self._passes.swaps, self._try_swap),
            (self._passes.ordinary, self._try_ordinary),
        )
        self._backlogs: dict[App, Backlog] = {}
        self._capacity = partition.capacity
        for pod in partition.pods.values():
            self.nodes.victim_sizes.note(pod)
            if pod.phase == "pending":
                self._add(pod)
        for backlog in self._backlogs.values():
            backlog.leaf.mark_stale()
            backlog.wake()

    def make_passes(self) -> Proposal | None:
        lists, root = self._wait_lists, self._queues.entries["root"]
        if len(lists.awake) > 2:
            lists.recheck_awake()
        if lists.watchers:
            lists.signal(Signal.CYCLE)
        for asks, attempt in self._attempts:
            while (entry := asks.first(root)) is not None:
                outcome = attempt(entry)
                if type(outcome) is Proposal:
                    return outcome
                if isinstance(outcome, Blocker):
                    self._set_aside(entry, outcome)
                self.context.end_step()
                if outcome is Done.CYCLE_ENDED:
                    return None
        return None

    def _try_reserved(self, entry: AskEntry) -> Outcome:
        if entry.rank[0] == OWN_NODE:
            return reservations.try_reserved_node(self.context, self.nodes, entry.pod)
        return reservations.try_other_nodes(self.nodes, entry.pod)

    def _try_swap(self, entry: AskEntry) -> Outcome:
        app = entry.pod.app
        return gangs.try_swap(self.context, self.nodes, app, self._backlogs[app].members)

    def _try_ordinary(self, entry: AskEntry) -> Outcome:
        return self.try_ask(entry.pod, entry.leaf.policy)

    def _set_aside(self, entry: AskEntry, blocker: Blocker) -> None:
        pod = entry.pod
        backlog = self._backlogs[pod.app]
        if blocker.kind in FOUND_NO_NODE and self.nodes.neighbours_of(pod) and backlog.set_apart(pod):
            if pod in self.timers.may_preempt:
                backlog.offer(pod)
            return
        turn_is_over = entry.owner is self._passes.ordinary and pod not in self.timers.may_preempt
        if not (turn_is_over and backlog.withdraw(pod)):
            entry.owner.wait(
                entry, condition_for(self.context, self.nodes, pod, blocker, self._wait_lists.are_many)
            )

    def preempt(self, pod: Pod, nodes_tried: bool) -> bool:
        """Asks come in their thousands, and until something changes those of one kind fail alike."""
        if pod.reserved_node is not None:
            return super().preempt(pod, nodes_tried)
        neighbours = self.nodes.neighbours_of(pod)
        kind = (pod.app.queue, shape_of(pod), neighbours and neighbours.name, pod.spec.priority, nodes_tried)
        if kind in self.timers.futile:
            return False
        if not (found := super().preempt(pod, nodes_tried)):
            self.timers.futile.add(kind)
        return found

    def on_alarm(self, pod: Pod) -> None:
        backlog = self._backlogs[pod.app]
        if pod in self.timers.may_preempt:
            backlog.offer(pod)
        backlog.wake(pod)

    def follow(self, touched: Touched) -> bool:
        partition, timers, lists = self.partition, self.timers, self._wait_lists
        if touched.queues:
            if not timers.follow_queues(touched.queues):
                return False
            self._follow_queues(touched)
        previous = None
        for pod in touched.pods:
            if pod is not previous and pod.app.partition is partition:
                timers.follow_pod(pod)
                self._follow_pod(pod)
                previous = pod
        for app in touched.apps:
            if backlog := self._backlogs.get(app):
                backlog.wake()
        for book, _ in touched.entries:
            if book.scope == "node" and book.partition == partition.name and not book.gone:
                self._follow_node(partition.nodes[book.name])
        if touched.nodes or touched.charges:
            self._follow_nodes(touched)
        if self.nodes.kept_census is not None:
            self._follow_census(self.nodes.kept_census, touched)
        if lists.watchers:
            lists.books_changed(touched.books)
        if timers.has_tried:
            timers.follow_step(touched)
            if self.nodes.safe.nodes:
                self.nodes.safe.books_changed(touched.books)
        return True

    def _follow_queues(self, touched: Touched) -> None:
        for queue in touched.queues:
            if queue.partition is self.partition:
                if queue.gone:
                    self._queues.remove(queue)
                    self.nodes.victim_sizes.forget(queue.path)
                else:
                    self._queues.add(queue)

    def _follow_pod(self, pod: Pod) -> None:
        app = pod.app
        if pod.spec.constraints is not None or self.nodes.kept_census is not None:
            self.nodes.follow_holder(pod)
        if pod.phase == "allocated" and not pod.gone:
            self.nodes.victim_sizes.note(pod)
        if pod.releasing is not None:  # an ask that requires its node would now choose other victims
            self._wait_lists.signal(self.partition.nodes.get(pod.node or ""))
        backlog = self._backlogs.get(app)
        if backlog is not None and pod in backlog.asks:
            backlog.remove(pod)
        if pod.phase == "pending" and not pod.gone:
            backlog = self._add(pod)
        if backlog is None:
            if leaf := self._queues.entries.get(app.queue or ""):
                leaf.mark_stale()
            return
        backlog.leaf.mark_stale()
        if pod.spec.task_group is not None:
            backlog.wake(None if pod.spec.placeholder else pod)
        if not backlog.asks:
            del self._backlogs[app]
        elif backlog.leaf.policy.fair_apps or pod.spec.created_ns is not None:
            backlog.reorder()

    def _add(self, pod: Pod) -> Backlog:
        backlog = self._backlogs.get(pod.app)
        if backlog is None:
            leaf = self._queues.entries[pod.app.queue or ""]
            backlog = self._backlogs[pod.app] = Backlog(pod.app, leaf, self._passes)
        backlog.add(pod)
        if pod in self.timers.may_preempt:
            backlog.offer(pod)
        return backlog

    def _follow_node(self, node: Node, relabelled: bool = False) -> None:
        nodes, lists = self.nodes.open, self._wait_lists
        was_open, gained = node in nodes.entries, nodes.update(node) or relabelled
        if lists.watchers:
            lists.signal(node)
            if was_open or gained:
                lists.signal(Signal.NODE_CHANGED)
            if gained:
                lists.signal(Signal.NODE_GAINED)
            if relabelled:
                lists.signal(Signal.RELABELLED)

    def _follow_nodes(self, touched: Touched) -> None:
        partition = self.partition
        for charge in touched.charges:
            if charge.partition is partition:
                self.nodes.follow_holder(charge)
        charged = (partition.nodes.get(charge.spec.node) for charge in touched.charges)
        for node in (*touched.nodes, *charged):
            if node is not None and node.partition is partition:
                self._follow_node(node, self.nodes.follow_traits(node))
        if partition.capacity != self._capacity:
            self._capacity = partition.capacity
            self._queues.capacity_changed()
            self._wait_lists.signal(Signal.CAPACITY)

    def _follow_census(self, census: Census, touched: Touched) -> None:
        lists, generation = self._wait_lists, census.generation
        if self.partition in touched.namespaces:
            census.drop_tallies()
        changed = census.end_step()
        if census.generation != generation:
            lists.signal(Signal.RELABELLED)
        for token in (*changed, Signal.NEIGHBOURS) if changed else ():
            lists.signal(token)
