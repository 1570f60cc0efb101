"""What has been forgotten is unknown, and never taken for a quiet time."""

from hindcast.core.importers.source_events import SawQueueRemoved
from hindcast.core.importers.timeline.recent_changes import (
    EVENTS_A_BLOCK,
    KEPT_NS,
    MOST_EVENTS,
    RecentChanges,
)


def changes_at(times):
    recent = RecentChanges()
    for at_ns in times:
        recent.add(SawQueueRemoved(at_ns, "", "", f"q{at_ns}"))
    return recent


def test_a_quiet_source_keeps_only_its_last_half_hour():
    late = KEPT_NS + 2
    recent = changes_at(at_ns for at_ns in (1, 2, late) for _ in range(EVENTS_A_BLOCK))
    assert recent.names_since(1) is None
    assert recent.names_since(2) == {"q2", f"q{late}"}
    assert recent.names_since(late + 1) == set()


def test_a_busy_source_keeps_only_so_many():
    assert len(changes_at(range(MOST_EVENTS)).names_since(0)) == MOST_EVENTS
    recent = changes_at(range(MOST_EVENTS + EVENTS_A_BLOCK + 1))
    assert recent.names_since(EVENTS_A_BLOCK - 1) is None
    assert len(recent.names_since(EVENTS_A_BLOCK)) == MOST_EVENTS + 1
