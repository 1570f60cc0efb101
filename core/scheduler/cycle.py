"""One scheduling cycle of one partition: three passes, then the commit."""

from collections import Counter
from collections.abc import Callable

from hindcast.core.model.events.decisions import CommitFailed, PreemptionTried, ProposalDropped
from hindcast.core.model.state import App, Node, Pod
from hindcast.core.rules.limits import (
    app_count_blocker,
    blocker,
    headroom_blocker,
    is_backed_off,
    is_reachable,
    is_winding_down,
    recorded,
    selects,
    waits_for_placeholder,
)
from hindcast.core.scheduler import app_states, gangs, holding, obstacles, reservations
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.agenda import Agenda, Item
from hindcast.core.scheduler.index.gates import UNTIL_ROUSED, Obstacle
from hindcast.core.scheduler.index.partition_index import PartitionIndex
from hindcast.core.scheduler.index.tree import Branch
from hindcast.core.scheduler.ordering import ask_rank
from hindcast.core.scheduler.outcomes import Done, Outcome, Proposal
from hindcast.core.scheduler.preemption import queues as queue_preemption

PREEMPTION_ATTEMPTS_PER_LEAF = 10


class Cycle:
    """Reusable: `propose` starts the next one."""

    def __init__(self, context: DecisionContext, index: PartitionIndex) -> None:
        self._context, self.index = context, index
        self._attempts: Counter[Branch] = Counter()
        self._found_no_node = False
        self.cut_short = False  # some ask's turn to preempt was put off to the next cycle
        self._passes: tuple[
            tuple[Agenda, Callable[[DecisionContext, PartitionIndex, Item], Outcome]], ...
        ] = (
            (index.passes.reserved, reservations.try_reserved),
            (index.passes.swaps, gangs.try_swap),
            (index.passes.ordinary, self._try_ordinary),
        )

    def propose(self) -> Proposal | None:
        """Anything but a placement is decided on the spot, as a step of its own."""
        context, index = self._context, self.index
        index.start_cycle(context.now_ns)
        if self._attempts:
            self._attempts.clear()
        self.cut_short, root = False, index.tree.branches["root"]
        for agenda, attempt in self._passes if index.partition.capacity else ():
            while (item := agenda.first(root)) is not None:
                outcome = attempt(context, index, item)
                if type(outcome) is Proposal:
                    return outcome
                if isinstance(outcome, Obstacle):
                    self._set_aside(item, outcome)
                context.end_step()
                if outcome is Done.PASS_ENDED:
                    return None
        return None

    def _set_aside(self, item: Item, obstacle: Obstacle) -> None:
        pod, index = item.pod, self.index
        only_came_to_preempt = item.agenda is index.passes.ordinary and pod not in index.turns.may_preempt
        if not (only_came_to_preempt and index.backlogs[pod.app].dismiss(pod)):
            item.agenda.park(item, obstacle)

    def _try_ordinary(self, context: DecisionContext, index: PartitionIndex, item: Item) -> Outcome:
        pod, app = item.pod, item.pod.app
        if app.state != "Running":
            if is_winding_down(app):
                return UNTIL_ROUSED
            if cap := app_count_blocker(app, recorded):
                return obstacles.limit(cap, pod)
        if index.partition.timers and is_backed_off(app):
            return UNTIL_ROUSED
        if item.leaf.policy.backoff_asks:
            return self._try_with_backoff(app, item.leaf)
        return self._try_ask(pod, item.leaf)

    def _try_with_backoff(self, app: App, leaf: Branch) -> Outcome:
        """Failures are counted within one visit, so every ask is tried in every cycle."""
        failures = 0
        listed = (pod for pod in app.pods.values() if pod.phase == "pending" or not pod.spec.recovered)
        for pod in sorted(listed, key=ask_rank):
            if failures >= leaf.policy.backoff_asks:
                app_states.start_timer(self._context, app, "backoff", leaf.policy.backoff_delay_ns)
                return Done.GO_ON
            if pod.phase == "pending":
                self._found_no_node = False
                if not isinstance(outcome := self._try_ask(pod, leaf), Obstacle):
                    return outcome
                failures += self._found_no_node
        return obstacles.until_next_cycle(app)

    def _try_ask(self, pod: Pod, leaf: Branch) -> Outcome:
        context, index, spec = self._context, self.index, pod.spec
        if spec.task_group is not None and waits_for_placeholder(pod):
            return UNTIL_ROUSED
        if cap := headroom_blocker(pod, recorded):
            obstacle = obstacles.limit(cap, pod)
            return self._try_preemption(pod, leaf, obstacle, False) if cap.book.scope == "queue" else obstacle
        if spec.required_node is not None:
            if pod.reserved_node is not None:
                return UNTIL_ROUSED
            return reservations.try_required_node(context, pod, index.partition.nodes.get(spec.required_node))
        if node := index.pool.first_fit(pod):
            return Proposal(pod, node)
        choice = reservations.choose_node(context, index, pod)
        if isinstance(choice, Node):
            reservations.reserve(context, pod, choice)
            return Done.PASS_ENDED
        self._found_no_node = True
        return self._try_preemption(pod, leaf, choice, True)

    def _try_preemption(self, pod: Pod, leaf: Branch, obstacle: Obstacle, nodes_tried: bool) -> Outcome:
        context, index = self._context, self.index
        if pod not in index.turns.may_preempt:
            return obstacle
        if self._attempts[leaf] >= PREEMPTION_ATTEMPTS_PER_LEAF:
            self.cut_short = True
            return obstacles.until_next_cycle((leaf, obstacle.name))
        self._attempts[leaf] += 1
        index.turns.end_turn(pod, context.now_ns)
        before = context.state.idx
        if queue_preemption.preempt(context, index, pod, nodes_tried):
            return Done.PASS_ENDED
        if pod.preemption_tried_ns is None:
            context.decide(PreemptionTried(pod.key, pod.app.id, partition=index.partition.name))
        return Done.GO_ON if context.state.idx != before else obstacle


def commit(context: DecisionContext, proposal: Proposal) -> None:
    pod, node = proposal
    holding.allocate(context, pod, node.id, "scheduled")
    holding.take_slot(context, pod.app)
    context.end_step()


def commit_if_still_valid(context: DecisionContext, proposal: Proposal) -> None:
    """For a proposal that requests have landed on since it was made."""
    pod, node = proposal
    partition, names = node.partition, (pod.key, pod.app.id, node.id)
    if (problem := _overtaken(pod, node)) is None and (cap := blocker(pod, recorded)):
        problem = f"{cap} forbids it now"
        if cap.queue == "root" and any(other.removing_idx for other in partition.nodes.values()):
            context.decide(CommitFailed("root is over its maximum", "root", *names, partition=partition.name))
            return context.end_step()
    if problem is None:
        return commit(context, proposal)
    if context.state.partitions.get(partition.name) is partition:
        postings = next(filter(None, (fault.left_behind(pod, node) for fault in context.faults)), None)
        context.decide(ProposalDropped(*names, problem, partition=partition.name, postings=postings))
        context.end_step()


def _overtaken(pod: Pod, node: Node) -> str | None:
    pinned_here = node.id in (pod.reserved_node, pod.spec.required_node)
    if pod.app.gone:
        return "the application was removed"
    if pod.gone:
        return "the ask was released"
    if pod.phase != "pending":
        return "the ask was placed by the resource manager"
    if not is_reachable(pod.app):
        return "its queue is no longer a leaf"
    if node.gone:
        return "the node was removed"
    if not node.schedulable and not pinned_here:
        return "the node was drained"
    if not reservations.has_room(pod, node) or not selects(pod, node):
        return "the node no longer has room"
    return None
