"""What a log already holds, for an import that appends to it."""

from collections.abc import Iterable

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.timeline.coverage import Feed
from hindcast.core.importers.timeline.scribe import DUMP, SETTLE_NS
from hindcast.core.importers.yunikorn.console_format import MILLISECOND_NS
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.observations import Covered, Observed

# A millisecond's lines may straddle the end. Repeating one of these would not be harmless.
_NEVER_REPEATED = frozenset({Saw.STARTED, Saw.NOTE, Saw.APP_REJECTED, Saw.GANG_TIMED_OUT, Saw.COMMIT_FAILED})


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

    def holds(self, feed: Feed, s: Sighting) -> bool:
        """Whether to skip the sighting. One that is old and yet unseen cannot be put in its place."""
        coarse = s.at_ns % MILLISECOND_NS == 0
        if s.at_ns > self.end_ns or s.saw is Saw.POD_LIST:
            feed.caught_up = True
            return False
        if coarse and s.at_ns + MILLISECOND_NS > self.end_ns and s.saw not in _NEVER_REPEATED:
            feed.straddling.append(s)
        if self._periods is not None:
            periods = self._periods.get(DUMP if s.saw is Saw.DUMP else feed.kind, ())
            if not any(start - SETTLE_NS <= s.at_ns <= end + SETTLE_NS for start, end in periods):
                raise InputError(
                    f"{s.origin}: the log does not hold this record, but already goes on past its time."
                    " Import all the files together into a new log."
                )
        self.skipped += 1
        return True
