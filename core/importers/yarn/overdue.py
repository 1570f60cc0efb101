"""When a change that one thread has logged must have reached the books that another prints."""

from collections.abc import Callable

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.state import SETTLE_NS, ImportState

_WAIT_NS = 3 * SETTLE_NS
_RESUME_NS = SETTLE_NS // 4


def when_overdue(importer: ImportState, seen: SourceEvent, action: Callable[[bool], None]) -> None:
    """Wait twice, since one silence of any length may be a garbage collection that stopped every thread.

    The action learns whether the log went on through the second wait.
    """

    def wait_again() -> None:
        if importer.heard_ns >= seen.at_ns + _WAIT_NS:
            due_ns = importer.heard_ns + _RESUME_NS
            importer.deadlines.add(due_ns, lambda: action(importer.heard_ns >= due_ns))

    importer.deadlines.add(seen.at_ns + _WAIT_NS, wait_again)
