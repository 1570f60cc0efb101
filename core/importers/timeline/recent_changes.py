"""The latest source events, which tell what was changing while a dump or a reply was being written."""

from collections import deque
from itertools import chain

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.model.resources import SECOND_NS

MOST_EVENTS = 40_000
KEPT_NS = 1800 * SECOND_NS  # twice as far as any check looks back
EVENTS_A_BLOCK = 200  # they are forgotten a block at a time, which costs less than one by one


class RecentChanges:
    def __init__(self) -> None:
        self._blocks: deque[list[SourceEvent]] = deque()
        self._newest: list[SourceEvent] = []  # not yet a block
        self._forgotten_ns = -1 << 64  # the time of the last event that was dropped

    def add(self, seen: SourceEvent) -> None:
        self._newest.append(seen)
        if len(self._newest) == EVENTS_A_BLOCK:
            blocks, too_old_ns = self._blocks, seen.at_ns - KEPT_NS
            blocks.append(self._newest)
            self._newest = []
            while blocks[0][-1].at_ns < too_old_ns or len(blocks) * EVENTS_A_BLOCK > MOST_EVENTS:
                self._forgotten_ns = blocks.popleft()[-1].at_ns

    def names_since(self, since_ns: int) -> set[str] | None:
        """All that source events from then on may have changed. None if some of those are forgotten."""
        if self._forgotten_ns >= since_ns:
            return None
        events = chain(*self._blocks, self._newest)
        return {name for seen in events if seen.at_ns >= since_ns for name in seen.changes()} - {""}
