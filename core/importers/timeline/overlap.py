"""What a log already holds, for an import that appends to it."""

from collections.abc import Iterable

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import (
    SawAppRejected,
    SawCommitFailed,
    SawGangTimeout,
    SawNote,
    SawSnapshot,
    SawStart,
    SourceEvent,
)
from hindcast.core.importers.timeline.feeds import SourceFeed
from hindcast.core.importers.timeline.state import DUMP, MILLISECOND_NS, SETTLE_NS
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.observations import Covered, Observed

# A millisecond's lines may straddle the end. Repeating one of these would not be harmless.
_NEVER_REPEATED = (SawStart, SawNote, SawAppRejected, SawGangTimeout, SawCommitFailed)


class Overlap:
    def __init__(self, end_ns: int, earlier: Iterable[tuple[int, Event]] | None) -> None:
        self.end_ns = end_ns
        self.skipped = 0
        self._periods: dict[str, list[tuple[int, int]]] | None = None
        if earlier is not None:
            periods: dict[str, list[tuple[int, int]]] = {}
            self._periods = periods
            since_ns, sources = 0, tuple[str, ...]()
            for at_ns, event in (*earlier, (end_ns, Covered(()))):
                if isinstance(event, Covered):
                    for kind in sources:
                        periods.setdefault(kind, []).append((since_ns, at_ns))
                    since_ns, sources = at_ns, event.sources
                elif isinstance(event, Observed) and event.taken_ns:
                    periods.setdefault(DUMP, []).append((event.taken_ns, event.taken_ns))

    def holds(self, feed: SourceFeed, seen: SourceEvent) -> bool:
        """Whether to skip the source event. One that is old and yet unseen cannot be put in its place."""
        coarse = seen.at_ns % MILLISECOND_NS == 0
        if seen.at_ns > self.end_ns:
            feed.caught_up = True
            return False
        if coarse and seen.at_ns + MILLISECOND_NS > self.end_ns and not isinstance(seen, _NEVER_REPEATED):
            feed.straddling.append(seen)
        if self._periods is not None:
            periods = self._periods.get(DUMP if isinstance(seen, SawSnapshot) else feed.kind, ())
            if not any(start - SETTLE_NS <= seen.at_ns <= end + SETTLE_NS for start, end in periods):
                raise InputError(
                    f"{seen.origin}: the log does not hold this record, but already goes on past its time."
                    " Import all the files together into a new log."
                )
        self.skipped += 1
        return True
