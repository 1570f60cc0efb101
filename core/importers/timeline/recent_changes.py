"""The latest source events, which tell what was changing while a dump or a reply was being written."""

from collections import deque

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.model.resources import SECOND_NS

MOST_EVENTS = 40_000
KEPT_NS = 1800 * SECOND_NS  # twice as far as any check looks back


class RecentChanges:
    def __init__(self) -> None:
        self._events: deque[SourceEvent] = deque()
        self._forgotten_ns = -1 << 64  # the time of the last event that was dropped

    def add(self, seen: SourceEvent) -> None:
        events, too_old_ns = self._events, seen.at_ns - KEPT_NS
        events.append(seen)
        while events[0].at_ns < too_old_ns or len(events) > MOST_EVENTS:
            self._forgotten_ns = events.popleft().at_ns

    def names_since(self, since_ns: int) -> set[str] | None:
        """All that source events from then on may have changed. None if some of those are forgotten."""
        if self._forgotten_ns >= since_ns:
            return None
        return {name for seen in self._events if seen.at_ns >= since_ns for name in seen.changes()} - {""}
