"""The moments at which an ask's age changes what it may do: reserve a node, lose one, or preempt.

YuniKorn lets an ask try to preempt every 15 s for as long as it waits. We call each such chance a turn.
Only the first is logged, and the later ones are counted from its time. A later turn is skipped when nothing
has changed since the last one failed (`failed_turns.py`), or when it is plain that it would fail
(`preemption/prospects.py`). So waiting costs no events, and little work.
"""

import heapq
from collections.abc import Iterable, Iterator
from itertools import count

from hindcast.core.config.properties import queue_policy
from hindcast.core.fold import Touched
from hindcast.core.model.books import levels
from hindcast.core.model.events.decisions import PreemptionTried
from hindcast.core.model.heap import PrunedHeap
from hindcast.core.model.resources import to_ns
from hindcast.core.model.state import Partition, Pod, Queue, State
from hindcast.core.rules.limits import reservation_expiry_ns, reserving_age_ns, stale_age_ns
from hindcast.core.scheduler.context import NEVER
from hindcast.core.scheduler.failed_turns import FailedTurns
from hindcast.core.scheduler.preemption.prospects import Prospects


class AskTimers:
    def __init__(self, state: State, partition: Partition) -> None:
        self._state, self._partition = state, partition
        # When, a serial, the ask, and whether it is a turn to preempt.
        self.alarms = PrunedHeap[tuple[int, int, Pod, bool]](lambda alarm: not alarm[2].gone)
        self.may_preempt: set[Pod] = set()  # it is their turn
        self.stale: set[Pod] = set()  # reserved, and old enough to lose that to a preempting ask
        self.has_tried = False  # until some ask has, there is no need for `follow_step`
        self._interval_ns = max(1, to_ns(state.settings.preemption_interval_s))
        self._failed = FailedTurns(self._interval_ns)
        self._prospects: dict[tuple[str | None, int], Prospects] = {}  # by leaf and priority
        self.futile: set[object] = set()  # kinds of ask that found no victims, with no change since
        self._armed: set[tuple[Pod, int, bool]] = set()
        self._serials = count()
        self._newcomers: list[Pod] = []  # most are placed at once, so their alarms wait for the next rest
        self._delays_ns = {path: _preemption_delay_ns(queue) for path, queue in partition.queues.items()}
        # At rest, the turns due at this very instant have been taken.
        not_before_ns = state.now_ns + (state.rested_idx == state.idx)
        for pod in partition.pods.values():
            if pod.phase == "pending":
                self._set_alarms(pod, not_before_ns)

    def follow_queues(self, queues: Iterable[Queue]) -> bool:
        """False if one that was there before has changed, which may move any alarm."""
        for queue in queues:
            if queue.partition is self._partition:
                if queue.gone:
                    self._delays_ns.pop(queue.path, None)
                elif queue.path in self._delays_ns:
                    return False
                else:
                    self._delays_ns[queue.path] = _preemption_delay_ns(queue)
        return True

    def follow_pod(self, pod: Pod) -> None:
        if self.stale:
            self.stale.discard(pod)
        if self.has_tried:
            self._failed.discard(pod)
        if pod.phase != "pending" or pod.gone:
            self.may_preempt.discard(pod)
        elif pod.created_ns == self._state.now_ns:
            self._newcomers.append(pod)
        else:
            self._set_alarms(pod, self._state.now_ns)

    def follow_step(self, touched: Touched) -> None:
        changed = touched.books or touched.nodes or touched.namespaces
        if changed or (touched.pods and type(touched.cause) is not PreemptionTried):
            self._resume_turns(self._state.now_ns)

    def next_alarm_ns(self) -> float:
        alarms = self.alarms
        while alarms and (alarms[0][2].phase != "pending" or alarms[0][2].gone):
            self._pop()
        return min(alarms[0][0] if alarms else NEVER, self._failed.next_ns())

    def ring(self, now_ns: int) -> Iterator[Pod]:
        """The pending asks whose alarms are due."""
        turns: dict[Pod, None] = {}
        self._revive_turns(now_ns)
        while self.alarms and self.alarms[0][0] <= now_ns:
            pod, is_turn = self._pop()
            if pod.phase != "pending" or pod.gone:
                continue
            if is_turn and not pod.triggered_preemption:
                turns[pod] = None
            else:
                yield pod
            if pod.reserved_node and pod not in self.stale and now_ns >= stale_age_ns(self._state, pod):
                self.stale.add(pod)
                self._resume_turns(now_ns)
                self._revive_turns(now_ns)
        for pod in turns:
            if pod.preemption_tried_ns is None or self._has_hope(pod):
                self._failed.discard(pod)
                self.may_preempt.add(pod)
                yield pod
            else:  # the turn is not used up, so a change at this very instant brings it back
                self._failed.add(pod, pod.preemption_tried_ns, now_ns)

    def end_turn(self, pod: Pod, now_ns: int) -> None:
        self.may_preempt.discard(pod)
        self.has_tried, tried_ns = True, pod.preemption_tried_ns
        self._failed.add(pod, now_ns if tried_ns is None else tried_ns, now_ns + 1)

    def come_to_rest(self, now_ns: int) -> None:
        for pod in self._newcomers:
            if pod.phase == "pending" and not pod.gone:
                self._set_alarms(pod, now_ns)
        self._newcomers.clear()
        # A first turn is kept until the ask can use it. Later ones come round again.
        for pod in [pod for pod in self.may_preempt if pod.preemption_tried_ns is not None]:
            self.end_turn(pod, now_ns)

    def _resume_turns(self, now_ns: int) -> None:
        self.futile.clear()
        self._prospects.clear()
        self._failed.note_change(now_ns, max(now_ns, self._state.rested_ns + 1))

    def _revive_turns(self, now_ns: int) -> None:
        if not self.has_tried:
            return
        from_ns, asks = self._failed.due(now_ns)
        for pod in filter(self._has_hope, asks):
            self._await_turn(pod, max(from_ns, self._failed.asks[pod][1]))
            self._failed.discard(pod)

    def _has_hope(self, pod: Pod) -> bool:
        prospects = self._prospects.get(kind := (pod.app.queue, pod.spec.priority))
        if prospects is None:
            prospects = self._prospects[kind] = Prospects(pod, self.stale)
        return prospects.has_hope(pod)

    def _set_alarms(self, pod: Pod, not_before_ns: int) -> None:
        state = self._state
        milestones = (reservation_expiry_ns, stale_age_ns) if pod.reserved_node else (reserving_age_ns,)
        for milestone in milestones:
            if (at_ns := milestone(state, pod)) > state.now_ns:
                self._set_alarm(pod, at_ns, False)
        if pod.reserved_node and state.now_ns >= stale_age_ns(state, pod):
            self.stale.add(pod)
        if pod not in self.may_preempt:
            self._await_turn(pod, not_before_ns)

    def _await_turn(self, pod: Pod, not_before_ns: int) -> None:
        delay_ns, spec = self._delays_ns.get(pod.app.queue or ""), pod.spec
        if delay_ns is None or not spec.can_preempt or spec.required_node or pod.triggered_preemption:
            return
        earliest_ns, tried_ns = pod.created_ns + delay_ns, pod.preemption_tried_ns
        if tried_ns is not None:
            interval_ns, self.has_tried = self._interval_ns, True
            turns = -((tried_ns - max(earliest_ns, not_before_ns)) // interval_ns)
            earliest_ns = tried_ns + max(1, turns) * interval_ns
        self._set_alarm(pod, earliest_ns, True)

    def _set_alarm(self, pod: Pod, at_ns: int, is_turn: bool) -> None:
        if (pod, at_ns, is_turn) not in self._armed:
            self._armed.add((pod, at_ns, is_turn))
            self.alarms.push((at_ns, next(self._serials), pod, is_turn))
            if len(self._armed) > len(self.alarms):  # the heap has dropped those of asks that have gone
                self._armed = {(ask, due_ns, turn) for due_ns, _, ask, turn in self.alarms}

    def _pop(self) -> tuple[Pod, bool]:
        at_ns, _, pod, is_turn = heapq.heappop(self.alarms)
        self._armed.remove((pod, at_ns, is_turn))
        return pod, is_turn


def _preemption_delay_ns(queue: Queue) -> int | None:
    """None if its asks may never preempt: only a guarantee, its own or one above it, gives the right."""
    partition = queue.partition
    path = (partition.queues[level] for level in levels(queue.path) if level in partition.queues)
    if partition.spec.preemption and any(level.spec.guaranteed for level in path):
        return queue_policy(queue.spec.properties).preemption_delay_ns
    return None
