"""What has been forgotten is unknown, and never taken for a quiet time."""

from hindcast.core.importers.source_events import SawQueueRemoved
from hindcast.core.importers.timeline.recent_changes import KEPT_NS, MOST_EVENTS, RecentChanges


def changes_at(times):
    recent = RecentChanges()
    for at_ns in times:
        recent.add(SawQueueRemoved(at_ns, "", "", f"q{at_ns}"))
    return recent


def test_a_quiet_source_keeps_only_its_last_half_hour():
    recent = changes_at([1, 2, late := KEPT_NS + 2])
    assert recent.names_since(1) is None
    assert recent.names_since(2) == {"q2", f"q{late}"}
    assert recent.names_since(late + 1) == set()


def test_a_busy_source_keeps_only_so_many():
    assert len(changes_at(range(MOST_EVENTS)).names_since(0)) == MOST_EVENTS
    recent = changes_at(range(MOST_EVENTS + 1))
    assert recent.names_since(0) is None
    assert len(recent.names_since(1)) == MOST_EVENTS
