"""One scheduling cycle of one partition, and what its ordinary pass does with one ask.

A subclass supplies the order in which the passes come to the asks: `plain.PlainCycle` by sorting them
all, and `index.cycle.IndexedCycle` from an index. The other two passes are in `reservations.py` and
`gangs.py`.
"""

from abc import ABC, abstractmethod

from hindcast.core.config.properties import QueuePolicy
from hindcast.core.fold import Touched
from hindcast.core.model.events.decisions import PreemptionTried
from hindcast.core.model.state import App, Node, Partition, Pod
from hindcast.core.rules.blockers import FOUND_NO_NODE, Blocker, application_blocker, first_blocker
from hindcast.core.scheduler import app_states, reservations
from hindcast.core.scheduler.ask_timers import AskTimers
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.node_search import NodeSearch
from hindcast.core.scheduler.ordering import ask_rank
from hindcast.core.scheduler.outcomes import Done, Outcome, Proposal

PREEMPTION_ATTEMPTS_PER_LEAF = 10


class Cycle(ABC):
    """Reusable: `propose` starts the next one."""

    def __init__(self, context: DecisionContext, partition: Partition, nodes: NodeSearch) -> None:
        self.context, self.partition, self.nodes = context, partition, nodes
        self.timers = AskTimers(context.state, partition)
        self.cut_short = False  # some ask's turn to preempt was put off to the next cycle
        self._preemption_attempts: dict[str | None, int] = {}  # by leaf

    def propose(self) -> Proposal | None:
        """The next placement. Anything else is decided on the spot, as a step of its own."""
        self.cut_short = False
        if self._preemption_attempts:
            self._preemption_attempts.clear()
        if self.timers.alarms or self.timers.has_tried:
            for pod in self.timers.ring(self.context.now_ns):
                self.on_alarm(pod)
        return self.make_passes() if self.partition.capacity else None

    @abstractmethod
    def make_passes(self) -> Proposal | None: ...

    def on_alarm(self, pod: Pod) -> None:  # noqa: B027
        """The ask has become old enough to do something that it could not before."""

    def follow(self, touched: Touched) -> bool:
        """Take in a step. False if a queue's settings changed, after which a new `Cycle` is needed."""
        if touched.queues and not self.timers.follow_queues(touched.queues):
            return False
        for pod in touched.pods:
            if pod.app.partition is self.partition:
                self.timers.follow_pod(pod)
        self.timers.follow_step(touched)
        return True

    def try_ask(self, pod: Pod, policy: QueuePolicy) -> Outcome:
        """`policy` is that of its queue."""
        if policy.backoff_asks:
            return application_blocker(pod.app) or self._try_counting_failures(pod.app, policy)
        return self._try_one(pod)

    def _try_one(self, pod: Pod) -> Outcome:
        if blocker := first_blocker(pod):
            over_quota = blocker.kind == "headroom" and blocker.cap and blocker.cap.book.scope == "queue"
            return self._try_preemption(pod, blocker) if over_quota else blocker
        if pod.spec.required_node is not None:
            return reservations.try_required_node(self.context, self.nodes, pod)
        if node := self.nodes.first_fit(pod):
            return Proposal(pod, node)
        choice = reservations.choose_node(self.context, self.nodes, pod)
        if isinstance(choice, Node):
            reservations.reserve(self.context, pod, choice)
            return Done.CYCLE_ENDED
        return self._try_preemption(pod, choice)

    def _try_counting_failures(self, app: App, policy: QueuePolicy) -> Outcome:
        """An application backs off when too many of its asks find no node in one visit."""
        failures = 0
        listed = (pod for pod in app.pods.values() if pod.phase == "pending" or not pod.spec.recovered)
        for pod in sorted(listed, key=ask_rank):
            if failures >= policy.backoff_asks:
                app_states.start_timer(self.context, app, "backoff", policy.backoff_delay_ns)
                return Done.GO_ON
            if pod.phase == "pending":
                if not isinstance(outcome := self._try_one(pod), Blocker):
                    return outcome
                failures += outcome.kind in FOUND_NO_NODE
        return Blocker("asks-exhausted", retry=True)

    def _try_preemption(self, pod: Pod, blocker: Blocker) -> Outcome:
        context, attempts, leaf = self.context, self._preemption_attempts, pod.app.queue
        if pod not in self.timers.may_preempt:
            return blocker
        if attempts.get(leaf, 0) >= PREEMPTION_ATTEMPTS_PER_LEAF:
            self.cut_short = True
            return blocker._replace(retry=True)
        attempts[leaf] = attempts.get(leaf, 0) + 1
        self.timers.end_turn(pod, context.now_ns)
        before = context.state.idx
        if self.preempt(pod, nodes_tried=blocker.kind in FOUND_NO_NODE):
            return Done.CYCLE_ENDED
        if pod.preemption_tried_ns is None:
            context.decide(PreemptionTried(pod.key, pod.app.id, partition=self.partition.name))
        return Done.GO_ON if context.state.idx != before else blocker

    def preempt(self, pod: Pod, nodes_tried: bool) -> bool:
        """Whether it found victims. `nodes_tried` is False for an ask that its queue's maximum stopped."""
        return reservations.reserve_by_preempting(
            self.context, self.nodes, self.timers.stale, pod, nodes_tried
        )
