"""The asks whose last turn to preempt came to nothing, and when each must be looked at again.

Their turns come round like the marks on a dial, one lap in each interval. While nothing changes, the hand
stands still. A change sends it round once more, and each ask that it passes is looked at. The hand jumps
further the quieter the cluster is, so one change costs one or two stops and not one for each ask.
"""

from bisect import bisect_left, insort

from hindcast.core.model.state import Pod
from hindcast.core.scheduler.context import NEVER


class FailedTurns:
    def __init__(self, interval_ns: int) -> None:
        self._interval_ns = interval_ns
        self.asks: dict[Pod, tuple[int, int]] = {}  # with its place in the lap, and when its next turn may be
        self._in_order: list[tuple[int, int, Pod]] = []
        self._from_ns = self._until_ns = 0  # the turns that are yet to be looked at
        self._changed_ns = self._quiet_ns = 0  # the last change, and the time before it without one

    def add(self, pod: Pod, turn_ns: int, not_before_ns: int) -> None:
        """`turn_ns` is the time of any of its turns."""
        self.discard(pod)
        self.asks[pod] = turn_ns % self._interval_ns, not_before_ns
        insort(self._in_order, (turn_ns % self._interval_ns, pod.idx, pod))

    def discard(self, pod: Pod) -> None:
        if (known := self.asks.pop(pod, None)) is not None:
            del self._in_order[bisect_left(self._in_order, (known[0], pod.idx))]

    def note_change(self, now_ns: int, first_turn_ns: int) -> None:
        if now_ns != self._changed_ns:
            self._changed_ns, self._quiet_ns = now_ns, now_ns - self._changed_ns
        self._from_ns, self._until_ns = first_turn_ns, first_turn_ns + self._interval_ns

    def next_ns(self) -> float:
        if self._from_ns >= self._until_ns or not self._in_order:
            return NEVER
        position = bisect_left(self._in_order, (self._from_ns % self._interval_ns,))
        place = self._in_order[position % len(self._in_order)][0]
        turn_ns = self._from_ns + (place - self._from_ns) % self._interval_ns
        return turn_ns if turn_ns < self._until_ns else NEVER

    def due(self, now_ns: int) -> tuple[int, list[Pod]]:
        """The asks to look at now, and the time from which their turns count."""
        start_ns, interval_ns = self._from_ns, self._interval_ns
        if self.next_ns() > now_ns:
            self._from_ns = max(start_ns, now_ns + 1)
            return start_ns, []
        # One change is usually followed by others at the same instant.
        ahead_ns = 0 if now_ns == self._changed_ns else max(now_ns - self._changed_ns, self._quiet_ns)
        self._from_ns = end_ns = min(now_ns + ahead_ns + 1, self._until_ns)
        first, last = (bisect_left(self._in_order, (at_ns % interval_ns,)) for at_ns in (start_ns, end_ns))
        wraps = end_ns % interval_ns <= start_ns % interval_ns
        rows = self._in_order[first:] + self._in_order[:last] if wraps else self._in_order[first:last]
        return start_ns, [row[2] for row in rows]
