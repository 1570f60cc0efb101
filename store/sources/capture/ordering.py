"""Live sources in one order.

Files can be merged by time because each has a next record or has ended. A live source may have neither:
its next record may be on its way, and be older than what another source has just brought. So each
source has a queue, and the oldest event at the head of any queue is released only when every other
source has *passed* it. A source has passed an event if it has brought a later one, or if it has checked,
a little after that event arrived here, that it has nothing outstanding. The second test uses only our
own clock, so it holds however far the clocks of the scheduler and the recorder are apart.

A source that has failed would hold up the others for ever. After a while they go on without it, and its
coverage ends. If it comes back with old records, they are used as far as no other source has already
reported on the scheduler for that time; the rest would be told twice, and are dropped.
"""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hindcast.core.importers.source_events import (
    FeedEvent,
    SawAlive,
    SawEnd,
    SawInstance,
    SawLost,
    SawReporting,
    SourceEvent,
)
from hindcast.core.importers.timeline.feeds import SourceFeed
from hindcast.core.importers.timeline.memory import NEVER
from hindcast.core.importers.timeline.merge import Ordered, order_time_ns
from hindcast.core.importers.timeline.state import PATIENCE_NS, SETTLE_NS

DELAY_SECONDS = 2.0  # a record reaches the place where we read it at most this long after its stamp
LONGEST_WAIT_SECONDS = 45.0  # longer than any source waits between two attempts
QUEUE_EVENTS = 10_000
FULL_QUEUE_SECONDS = 0.05  # how often a source that has paused looks again
_RELEASED_AT_ONCE = 1000


class SawQuiet(FeedEvent):
    """The scheduler's sources have all been heard up to this time of its clock, though they said nothing."""


class _Queued(NamedTuple):
    order_ns: int
    arrived_s: float
    seen: SourceEvent


class LiveSource:
    """One source's queue. A single thread fills it, and should pause while it `is_full`."""

    def __init__(self, merge: "LiveMerge", feed: SourceFeed, of_scheduler: bool, is_continuous: bool) -> None:
        self._merge, self.feed = merge, feed
        self.of_scheduler, self.is_continuous = of_scheduler, is_continuous
        self.queue: deque[_Queued] = deque()
        self.is_awaited = is_continuous
        self.latest_ns = 0  # it has brought everything up to this time
        self.quiet_ns = 0
        self.released_ns = 0
        self.reported_ns = 0  # of the last released event that said something
        self.checked_s = -float("inf")  # it had nothing outstanding at this moment
        self.progress_s = time.monotonic()
        self.left_at: SourceEvent | None = None  # the last of its events, if the others went on from there
        self.last: SourceEvent | None = None

    @property
    def is_full(self) -> bool:
        return len(self.queue) >= QUEUE_EVENTS

    def put(self, events: Iterable[SourceEvent]) -> None:
        events = list(events)
        with self._merge.lock:
            self.progress_s = now_s = time.monotonic()
            for seen in events:
                self.latest_ns = max(self.latest_ns, order_time_ns(seen))
                self.queue.append(_Queued(self.latest_ns, now_s, seen))
            if self.is_continuous and not self.is_awaited:
                self._merge.await_all()
            self.is_awaited = self.is_continuous

    def checked(self, checked_s: float, quiet_ns: int | None = None) -> None:
        """It had nothing more at this moment of our monotonic clock, nor up to `quiet_ns` of the scheduler's."""
        with self._merge.lock:
            self.checked_s, self.quiet_ns = checked_s, quiet_ns or self.quiet_ns
            self.latest_ns = max(self.latest_ns, self.quiet_ns)
        self.put([])

    def announce(self) -> None:
        """For a source that is not continuous: the others are to wait for its next `put`."""
        with self._merge.lock:
            self.is_awaited, self.progress_s = True, time.monotonic()

    def excuse(self) -> None:
        """It has failed. One that has never brought anything is not waited for."""
        with self._merge.lock:
            self.is_awaited = self.is_awaited and self.latest_ns > 0

    def has_passed(self, queued: _Queued) -> bool:
        return self.latest_ns >= queued.order_ns or self.checked_s >= queued.arrived_s + DELAY_SECONDS


class LiveMerge:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._sources: list[LiveSource] = []
        self._quiet_ns = 0

    def add(self, feed: SourceFeed, *, of_scheduler: bool, is_continuous: bool = False) -> LiveSource:
        """Only a continuous source is always waited for. Others stamp events on arrival, or `announce` them."""
        self._sources.append(source := LiveSource(self, feed, of_scheduler, is_continuous))
        return source

    def remove(self, source: LiveSource) -> None:
        with self.lock:
            self._sources.remove(source)

    def await_all(self) -> None:
        """One of the scheduler's sources is back, so the others are probably about to be."""
        for source in self._sources:
            if source.is_continuous and source.latest_ns and not source.is_awaited:
                source.is_awaited, source.progress_s = True, time.monotonic()

    def release(self) -> list[Ordered]:
        """Some of the events whose place is certain. It is empty only if there are none."""
        released: list[Ordered] = []
        with self.lock:
            while len(released) < _RELEASED_AT_ONCE and (source := self._oldest()):
                head = source.queue[0]
                behind = [
                    other
                    for other in self._sources
                    if other.is_awaited and not other.queue and not other.has_passed(head)
                ]
                for other in behind:
                    if time.monotonic() < max(head.arrived_s, other.progress_s) + LONGEST_WAIT_SECONDS:
                        return released + self._quiet()
                    released += self._leave(other)
                released += self._take(source)
            return released + self._quiet()

    def _quiet(self) -> list[Ordered]:
        """The passing of time, which is what proves a leak on a cluster where nothing else happens."""
        awaited = [source for source in self._sources if source.is_awaited]
        if not awaited or not all(source.is_continuous for source in awaited):
            return []
        until_ns = min(
            max(source.quiet_ns for source in awaited),
            *(source.latest_ns for source in awaited if source.latest_ns),
            *(source.queue[0].order_ns - 1 for source in self._sources if source.queue),
            NEVER,
        )
        reported_ns = max(source.reported_ns for source in awaited)
        if until_ns <= max(self._quiet_ns, reported_ns + PATIENCE_NS):  # else a change may be half told
            return []
        self._quiet_ns = until_ns
        return [(until_ns, awaited[0].feed, SawQuiet(until_ns, "", ""))]

    def drain(self) -> Iterator[Ordered]:
        """All that is queued, when nothing more will come. Each source's coverage ends where it does."""
        while True:
            with self.lock:
                released = [
                    end
                    for source in self._sources
                    if source.is_awaited and not source.queue
                    for end in self._leave(source)
                ]
                if source := self._oldest():
                    released += self._take(source)
            yield from released
            if source is None:
                return

    def _oldest(self) -> LiveSource | None:
        oldest = None
        for source in self._sources:
            if source.queue and (oldest is None or source.queue[0].order_ns < oldest.queue[0].order_ns):
                oldest = source
        return oldest

    def _leave(self, source: LiveSource) -> list[Ordered]:
        source.is_awaited = False
        if not (source.is_continuous and source.last) or source.left_at:
            return []
        source.left_at = source.last
        return [(source.released_ns, source.feed, SawEnd(source.last.at_ns, source.last.origin, ""))]

    def _take(self, source: LiveSource) -> list[Ordered]:
        order_ns, _, seen = source.queue.popleft()
        if source.of_scheduler and self._was_reported(order_ns, source):
            return self._drop(source, order_ns, seen)
        released = [(order_ns, source.feed, seen)]
        if left_at := source.left_at:  # it goes on from where it was, and has lost nothing
            released.insert(0, (order_ns, source.feed, SawAlive(left_at.at_ns, left_at.origin, "")))
        source.released_ns, source.last, source.left_at = order_ns, seen, None
        if not isinstance(seen, FeedEvent):
            source.reported_ns = order_ns
        return released

    def _was_reported(self, order_ns: int, source: LiveSource) -> bool:
        """Whether another source's report of this moment has gone by, and can no longer be joined with it."""
        return any(
            other.of_scheduler and other is not source and other.reported_ns > order_ns + SETTLE_NS
            for other in self._sources
        )

    def _drop(self, source: LiveSource, order_ns: int, seen: SourceEvent) -> list[Ordered]:
        """What the source says about itself is still needed, but must not claim that it covers this time."""
        is_needed = isinstance(seen, SawReporting | SawInstance | SawLost)
        released = [(order_ns, source.feed, seen)] if is_needed else []
        if released or source.last:
            released.append((order_ns, source.feed, SawEnd(seen.at_ns, seen.origin, "")))
        source.last = source.left_at = None
        return released
