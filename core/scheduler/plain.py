"""The scheduler at its plainest: every cycle sorts everything and tries every ask, as YuniKorn does.

A cycle makes up to three passes over the applications. The first honours reservations, the second
replaces placeholders with real pods, and the third tries every other ask. It ends at the first placement,
and cycles follow each other until one decides nothing. `cycle.py` has what a pass does with one ask.

This is the definition of the order. The scheduler that runs by default gets the same order from an index
(`index/`), and property tests hold its log equal to this one's.
"""

from collections.abc import Iterator

from hindcast.core.config.properties import QueuePolicy, queue_policy
from hindcast.core.model.state import App, Partition, Pod, Queue
from hindcast.core.rules.blockers import Blocker
from hindcast.core.scheduler import gangs, ordering, reservations
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.cycle import Cycle
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.scheduler.node_search import NodeSearch
from hindcast.core.scheduler.outcomes import Done, Outcome, Proposal


class PlainCycle(Cycle):
    def __init__(self, context: DecisionContext, partition: Partition) -> None:
        super().__init__(context, partition, NodeSearch(partition))

    def make_passes(self) -> Proposal | None:
        for visit in (self._honour_reservations, self._replace_placeholders, self._try_asks):
            outcome: Outcome | None = Done.GO_ON
            while outcome is Done.GO_ON:
                outcomes = (
                    each for app in applications(self.partition.queues["root"]) for each in visit(app)
                )
                outcome = next((each for each in outcomes if not isinstance(each, Blocker)), None)
                self.context.end_step()
            if outcome is not None:
                return outcome if isinstance(outcome, Proposal) else None
        return None

    def _honour_reservations(self, app: App) -> Iterator[Outcome]:
        reserved = sorted((pod for pod in asks(app) if pod.reserved_node), key=lambda pod: pod.reserved_idx)
        for pod in reserved:
            yield reservations.try_reserved_node(self.context, self.nodes, pod)
        for pod in reserved:
            if not pod.spec.required_node:
                yield reservations.try_other_nodes(self.nodes, pod)

    def _replace_placeholders(self, app: App) -> Iterator[Outcome]:
        members = [pod for pod in asks(app) if pod.spec.task_group is not None and not pod.spec.placeholder]
        if members and app.placeholder.recorded:
            yield gangs.try_swap(self.context, self.nodes, app, members)

    def _try_asks(self, app: App) -> Iterator[Outcome]:
        policy = _policy(self.partition.queues[app.queue or ""])
        for pod in asks(app):
            # A reserved ask has had its try. It is back only to preempt, or to have its failure counted.
            if not pod.reserved_node or pod in self.timers.may_preempt or policy.backoff_asks:
                yield self.try_ask(pod, policy)


class PlainScheduler(Scheduler):
    cycle_type = PlainCycle


def applications(queue: Queue) -> Iterator[App]:
    """Those under a queue that have asks pending, in the order in which they are served."""
    policy = _policy(queue)
    if queue.spec.leaf:
        yield from sorted(_waiting_in(queue), key=lambda app: ordering.app_key(app, queue, policy, _top(app)))
        return
    for child in sorted(
        _waiting_children(queue),
        key=lambda child: ordering.queue_key(child, policy, _priority(child), ordering.fair_divisors(child)),
    ):
        yield from applications(child)


def asks(app: App) -> list[Pod]:
    return sorted((pod for pod in app.pods.values() if pod.phase == "pending"), key=ordering.ask_rank)


def _waiting_in(leaf: Queue) -> list[App]:
    return [app for app in leaf.partition.apps.values() if app.queue == leaf.path and asks(app)]


def _waiting_children(parent: Queue) -> list[Queue]:
    queues = parent.partition.queues.values()
    return [queue for queue in queues if queue.parent == parent.path and queue.pending.recorded]


def _top(app: App) -> int:
    return asks(app)[0].spec.priority


def _priority(queue: Queue) -> int:
    """The highest priority that is pending under a queue, as its parent sees it."""
    below = map(_top, _waiting_in(queue)) if queue.spec.leaf else map(_priority, _waiting_children(queue))
    return ordering.reported_priority(max(below, default=ordering.NO_PRIORITY), _policy(queue))


def _policy(queue: Queue) -> QueuePolicy:
    return queue_policy(queue.spec.properties)
