"""Deadlines: the timers in the log, the expiry of finished applications, and the sweep of empty queues."""

import heapq
from collections import defaultdict

from hindcast.core.fold import Touched
from hindcast.core.model.events.decisions import (
    AppRemoved,
    AppStateChanged,
    QueueRemoved,
    TimerEnded,
    TimerKind,
)
from hindcast.core.model.heap import PrunedHeap
from hindcast.core.model.resources import to_ns
from hindcast.core.model.state import FINISHED, App, Partition, Queue, Timer
from hindcast.core.scheduler import app_states, gangs
from hindcast.core.scheduler.context import NEVER, DecisionContext
from hindcast.core.scheduler.preemption import quota


class Timers:
    def __init__(self, context: DecisionContext) -> None:
        self._context, self._state = context, context.state
        self._timers = PrunedHeap(self._is_set)
        self._finished = PrunedHeap[tuple[int, int, App]](lambda entry: not entry[2].gone)  # by when
        self._expiring: set[App] = set()
        self._occupants: dict[tuple[Partition, str], set[object]] = defaultdict(
            set
        )  # applications and children
        self._disposable: set[Queue] = set()  # empty, and dynamic or draining
        everything = Touched()
        for partition in self._state.partitions.values():
            everything.timers += [(partition, *key) for key in partition.timers]
            everything.apps += partition.apps.values()
            everything.queues += partition.queues.values()
        self.follow(everything)

    def follow(self, touched: Touched) -> None:
        for partition, kind, name in touched.timers:
            if timer := partition.timers.get((kind, name)):
                self._timers.push((timer, partition.name, kind, name))
        for queue in touched.queues:
            self._occupy(queue.partition, queue.parent, queue, not queue.gone)
            self._review(queue)
        for app in touched.apps:
            finished = app.state in FINISHED
            self._occupy(app.partition, app.queue, app, not finished and not app.gone)
            if app.gone:
                self._expiring.discard(app)
            elif finished and app not in self._expiring:
                self._expiring.add(app)
                self._finished.push((app.state_since_ns, app.idx, app))

    def _occupy(self, partition: Partition, path: str | None, occupant: object, present: bool) -> None:
        if path is not None:
            occupants = self._occupants[partition, path]
            (occupants.add if present else occupants.discard)(occupant)
            if not occupants:
                del self._occupants[partition, path]
            if queue := partition.queues.get(path):
                self._review(queue)

    def _is_disposable(self, queue: Queue) -> bool:
        unwanted = queue.spec.dynamic or queue.state == "Draining"
        return unwanted and not queue.gone and (queue.partition, queue.path) not in self._occupants

    def _review(self, queue: Queue) -> None:
        (self._disposable.add if self._is_disposable(queue) else self._disposable.discard)(queue)

    def _next_sweep_ns(self, partition: Partition) -> int:
        interval_ns, now_ns = max(1, to_ns(self._state.settings.queue_sweep_interval_s)), self._state.now_ns
        return now_ns + interval_ns - (now_ns - partition.created_ns) % interval_ns

    def _is_set(self, entry: tuple[Timer, str, TimerKind, str]) -> bool:
        timer, partition_name, kind, name = entry
        partition = self._state.partitions.get(partition_name)
        return partition is not None and partition.timers.get((kind, name)) == timer

    def _next_timer_ns(self) -> float:
        return entry[0].due_ns if (entry := self._timers.first()) else NEVER

    def _next_expiry_ns(self) -> float:
        entry = self._finished.first()
        return entry[0] + to_ns(self._state.settings.expiry_timeout_s) if entry else NEVER

    def next_deadline_ns(self) -> float:
        soonest_ns = min(self._next_timer_ns(), self._next_expiry_ns())
        if self._disposable:
            for partition in {queue.partition for queue in self._disposable}:
                soonest_ns = min(soonest_ns, self._next_sweep_ns(partition))
        return soonest_ns

    def fire(self) -> None:
        """Each deadline that is due, as a step of its own."""
        context = self._context
        if self.next_deadline_ns() > context.now_ns:
            return
        swept = [
            each for each in self._state.partitions.values() if self._next_sweep_ns(each) == context.now_ns
        ]
        while self._next_timer_ns() <= context.now_ns:
            self._ring(*heapq.heappop(self._timers)[1:])
            context.end_step()
        while self._next_expiry_ns() <= context.now_ns:
            app = self._finished[0][2]
            context.decide(AppStateChanged(app.id, "Expired", partition=app.partition.name))
            context.decide(AppRemoved(app.id, partition=app.partition.name))
            context.end_step()
        if swept:
            due = [queue for queue in self._disposable if queue.partition in swept]
            for queue in sorted(due, key=lambda queue: (queue.partition.name, queue.path)):
                self._sweep(queue)

    def _ring(self, partition_name: str, kind: TimerKind, name: str) -> None:
        context, partition = self._context, self._state.partitions[partition_name]
        context.decide(TimerEnded(kind, name, fired=True, partition=partition_name))
        if kind == "gang":
            gangs.gang_timer_fired(context, partition.apps[name])
        elif kind == "completing":
            app_states.completing_timer_fired(context, partition.apps[name])
        elif kind == "quota":
            quota.deadline_reached(context, partition.queues[name])

    def _sweep(self, queue: Queue | None) -> None:
        while queue is not None and self._is_disposable(queue):
            self._context.decide(QueueRemoved(queue.path, partition=queue.partition.name))
            self._context.end_step()
            queue = queue.partition.queues.get(queue.parent or "")
