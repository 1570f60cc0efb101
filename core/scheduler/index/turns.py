"""The moments at which an ask's age changes what it may do, and whose turn it is to preempt.

YuniKorn lets an ask try to preempt every 15 s for as long as it waits. Only its first try is logged,
and later turns keep time with that. A turn is skipped when nothing has changed since the last one
failed, so waiting costs neither events nor work.
"""

import heapq
from collections.abc import Iterator
from itertools import count

from hindcast.core.model.resources import to_ns
from hindcast.core.model.state import Pod, State
from hindcast.core.scheduler.context import NEVER


class Turns:
    def __init__(self, state: State) -> None:
        self._state = state
        self.alarms: list[tuple[int, int, Pod, bool]] = []  # a heap: when, a serial, whether to preempt
        self._armed: set[tuple[Pod, int, bool]] = set()
        self._serials = count()
        self.may_preempt: set[Pod] = set()
        self.stale: set[Pod] = set()  # reserved, and old enough to lose that to a preempting ask
        self.dormant: dict[Pod, int] = {}  # when its last turn came to nothing, with no change since
        self.futile: set[object] = set()  # kinds of preemption that failed, with no change since

    def set_alarm(self, pod: Pod, at_ns: int, to_preempt: bool = False) -> None:
        if (pod, at_ns, to_preempt) not in self._armed:
            self._armed.add((pod, at_ns, to_preempt))
            heapq.heappush(self.alarms, (at_ns, next(self._serials), pod, to_preempt))

    def await_turn(self, pod: Pod, delay_ns: int, not_before_ns: int) -> None:
        earliest_ns, tried_ns = pod.created_ns + delay_ns, pod.preemption_tried_ns
        if tried_ns is not None:
            interval_ns = max(1, to_ns(self._state.settings.preemption_interval_s))
            turns = -((tried_ns - max(earliest_ns, not_before_ns)) // interval_ns)
            earliest_ns = tried_ns + max(1, turns) * interval_ns
        self.set_alarm(pod, earliest_ns, to_preempt=True)

    def next_alarm_ns(self) -> float:
        alarms = self.alarms
        while alarms and (alarms[0][2].phase != "pending" or alarms[0][2].gone):
            self._pop()
        return alarms[0][0] if alarms else NEVER

    def ring(self, now_ns: int) -> Iterator[Pod]:
        """The pending asks whose alarms are due."""
        while self.alarms and self.alarms[0][0] <= now_ns:
            pod, to_preempt = self._pop()
            if pod.phase == "pending" and not pod.gone:
                if to_preempt and not pod.triggered_preemption:
                    self.may_preempt.add(pod)
                yield pod

    def _pop(self) -> tuple[Pod, bool]:
        at_ns, _, pod, to_preempt = heapq.heappop(self.alarms)
        self._armed.remove((pod, at_ns, to_preempt))
        return pod, to_preempt

    def end_turn(self, pod: Pod, now_ns: int) -> None:
        self.may_preempt.discard(pod)
        self.dormant[pod] = now_ns

    def end_unused_turns(self, now_ns: int) -> None:
        """A first turn is kept until the ask can use it. Later ones come round again."""
        for pod in [pod for pod in self.may_preempt if pod.preemption_tried_ns is not None]:
            self.end_turn(pod, now_ns)
