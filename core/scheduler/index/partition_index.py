"""All that the passes of one partition consult, kept up to date from what each step touched."""

from hindcast.core.fold import Touched
from hindcast.core.model.events.decisions import PreemptionTried
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import App, Node, Partition, Pod, State
from hindcast.core.rules.limits import reservation_expiry_ns, reserving_age_ns, stale_age_ns
from hindcast.core.scheduler.index.agenda import Agenda
from hindcast.core.scheduler.index.backlog import Backlog, Passes
from hindcast.core.scheduler.index.gates import Gates, Signal
from hindcast.core.scheduler.index.pool import Pool
from hindcast.core.scheduler.index.tree import Tree
from hindcast.core.scheduler.index.turns import Turns


class PartitionIndex:
    def __init__(self, state: State, partition: Partition) -> None:
        self._state, self.partition = state, partition
        self.pool, self.tree, self.gates = Pool(partition), Tree(partition), Gates(partition.units)
        self.passes = Passes(self.gates, Agenda(self.gates), Agenda(self.gates), Agenda(self.gates))
        self.backlogs: dict[App, Backlog] = {}
        self._capacity = partition.capacity
        self.sizes: dict[str | None, Amount] = {}  # by leaf: none of its pods is larger in any type
        self.turns = Turns(state)
        self._newcomers: list[Pod] = []  # most are placed at once, so their alarms wait for the next rest
        # At rest, the turns due at this very instant have been taken.
        not_before_ns = state.now_ns + (state.rested_idx == state.idx)
        for pod in partition.pods.values():
            self._note_size(pod)
            if pod.phase == "pending":
                self._add(pod, not_before_ns)
        for backlog in self.backlogs.values():
            backlog.leaf.mark_stale()
            backlog.rouse()

    def follow(self, touched: Touched) -> bool:
        """Take in a step. False if it changed so much that a new index is needed."""
        partition, branches, gates = self.partition, self.tree.branches, self.gates
        for queue in touched.queues:
            if queue.partition is partition:
                if queue.gone:
                    branches.pop(queue.path, None)
                elif queue.path in branches:
                    return False
                else:
                    self.tree.add(queue)
        previous = None
        for pod in touched.pods:
            if pod is not previous and pod.app.partition is partition:
                self._follow_pod(pod)
                previous = pod
        for app in touched.apps:
            if backlog := self.backlogs.get(app):
                backlog.rouse()
        for book, _ in touched.entries:
            if book.scope == "node" and book.partition == partition.name and not book.gone:
                self._follow_node(partition.nodes[book.name])
        if touched.nodes or touched.charges:
            self._follow_nodes(touched)
        if gates.watchers:
            gates.books_changed(touched.books)
        if (self.turns.dormant or self.turns.futile) and _changes_the_odds(touched):
            self._reconsider(self._state.now_ns)
        return True

    def _reconsider(self, now_ns: int) -> None:
        self.turns.futile.clear()
        dormant, self.turns.dormant = self.turns.dormant, {}
        for pod, ended_ns in dormant.items():
            self._await_turn(pod, max(now_ns, ended_ns + 1))

    def _follow_pod(self, pod: Pod) -> None:
        app = pod.app
        if pod.phase == "allocated":
            self._note_size(pod)
        if pod.releasing is not None:  # an ask pinned to its node would now choose other victims
            self.gates.signal(self.partition.nodes.get(pod.node or ""))
        backlog = self.backlogs.get(app)
        if backlog is not None and pod in backlog.asks:
            backlog.remove(pod)
            self.turns.stale.discard(pod)
        if pod.phase == "pending" and not pod.gone:
            backlog = self._add(pod, self._state.now_ns)
        elif self.turns.may_preempt:
            self.turns.may_preempt.discard(pod)
        if backlog is None:
            if leaf := self.tree.branches.get(app.queue or ""):
                leaf.mark_stale()
            return
        backlog.leaf.mark_stale()
        if pod.spec.task_group is not None:
            backlog.rouse(None if pod.spec.placeholder else pod)
        if not backlog.asks:
            del self.backlogs[app]
        elif backlog.leaf.policy.fair_apps or pod.spec.created_ns is not None:
            backlog.reorder()

    def _note_size(self, pod: Pod) -> None:
        largest, units = self.sizes.get(pod.app.queue, 0), self.partition.units
        if not units.fits(pod.size, largest, units.signs):
            self.sizes[pod.app.queue] = units.larger(largest, pod.size)

    def _add(self, pod: Pod, not_before_ns: int) -> Backlog:
        backlog = self.backlogs.get(pod.app)
        if backlog is None:
            leaf = self.tree.branches[pod.app.queue or ""]
            backlog = self.backlogs[pod.app] = Backlog(pod.app, leaf, self.passes)
        backlog.add(pod)
        if pod in self.turns.may_preempt:
            backlog.call(pod)
        if pod.created_ns == not_before_ns:
            self._newcomers.append(pod)
        else:
            self._set_alarms(pod, not_before_ns)
        return backlog

    def _follow_node(self, node: Node) -> None:
        pool, gates = self.pool, self.gates
        was_open, gained = node in pool.places, pool.update(node)
        if gates.watchers:
            gates.signal(node)
            if was_open or gained:
                gates.signal(Signal.NODE_CHANGED)
            if gained:
                gates.signal(Signal.NODE_GAINED)

    def _follow_nodes(self, touched: Touched) -> None:
        partition = self.partition
        charged = (partition.nodes.get(charge.spec.node) for charge in touched.charges)
        for node in (*touched.nodes, *charged):
            if node is not None and node.partition is partition:
                self._follow_node(node)
        if partition.capacity != self._capacity:
            self._capacity = partition.capacity
            self.tree.capacity_changed()
            self.gates.signal(Signal.CAPACITY)

    def _set_alarms(self, pod: Pod, not_before_ns: int) -> None:
        state = self._state
        milestones = (reservation_expiry_ns, stale_age_ns) if pod.reserved_node else (reserving_age_ns,)
        for milestone in milestones:
            if (at_ns := milestone(state, pod)) > state.now_ns:
                self.turns.set_alarm(pod, at_ns)
        if pod.reserved_node and state.now_ns >= stale_age_ns(state, pod):
            self.turns.stale.add(pod)
        if pod not in self.turns.may_preempt:
            self._await_turn(pod, not_before_ns)

    def come_to_rest(self, now_ns: int) -> None:
        for pod in self._newcomers:
            if pod.phase == "pending" and not pod.gone:
                self._set_alarms(pod, now_ns)
        self._newcomers.clear()
        if self.turns.may_preempt:
            self.turns.end_unused_turns(now_ns)

    def _await_turn(self, pod: Pod, not_before_ns: int) -> None:
        backlog, spec = self.backlogs.get(pod.app), pod.spec
        if backlog is None or not spec.can_preempt or spec.required_node or pod.triggered_preemption:
            return
        if self.partition.spec.preemption and backlog.leaf.has_guarantee:
            self.turns.await_turn(pod, backlog.leaf.policy.preemption_delay_ns, not_before_ns)

    def start_cycle(self, now_ns: int) -> None:
        for pod in self.turns.ring(now_ns) if self.turns.alarms else ():
            if pod in self.turns.may_preempt:
                self.backlogs[pod.app].call(pod)
            self.backlogs[pod.app].rouse(pod)
            if pod.reserved_node is not None and now_ns == stale_age_ns(self._state, pod):
                self.turns.stale.add(pod)
                self._reconsider(now_ns)
        if len(self.gates.open) > 2:
            self.gates.close_stale()
        if self.gates.watchers:
            self.gates.signal(Signal.CYCLE)


def _changes_the_odds(touched: Touched) -> bool:
    cause = touched.cause
    return bool(touched.books or touched.nodes) or (type(cause) is not PreemptionTried and bool(touched.pods))
