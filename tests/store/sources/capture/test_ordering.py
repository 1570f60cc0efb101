from types import SimpleNamespace

import pytest

from hindcast.core.importers.source_events import SawNote, SawReporting
from hindcast.core.importers.timeline.feeds import SourceFeed
from hindcast.store.sources.capture import ordering
from hindcast.store.sources.capture.ordering import DELAY_SECONDS, LONGEST_WAIT_SECONDS, LiveMerge


class Sources:
    """The scheduler's events and console, and a watch, with a clock that the test moves."""

    def __init__(self):
        self.now_s, self.merge = 0.0, LiveMerge()

    def open(self):
        self.events, self.console = (
            self.merge.add(SourceFeed(name), of_scheduler=True, is_continuous=True) for name in "ec"
        )
        self.watch = self.merge.add(SourceFeed("w"), of_scheduler=False)

    def released(self, ordered=None):
        """Such as `e3`, the event of second 3; or `e3:End` for what a source says about itself."""
        return " ".join(
            f"{feed.kind}{seen.at_ns // 10**9}{f':{type(seen).__name__[3:]}' * (type(seen) is not SawNote)}"
            for _, feed, seen in ordered or self.merge.release()
        )


def notes(*seconds):
    return [SawNote(second * 10**9 + 1, "", "", "") for second in seconds]


@pytest.fixture
def live(monkeypatch):
    sources = Sources()
    monkeypatch.setattr(ordering, "time", SimpleNamespace(monotonic=lambda: sources.now_s))
    sources.open()
    return sources


def test_an_event_waits_until_every_source_of_the_schedulers_has_a_later_one(live):
    live.watch.put(notes(2, 9))
    live.events.put(notes(3, 6))
    assert live.released() == ""
    live.console.put(notes(1, 5))
    assert live.released() == "c1 w2 e3 c5"


def test_or_has_checked_some_time_after_its_arrival_however_far_the_clocks_are_apart(live):
    live.watch.put(notes(86_400))
    live.events.put(notes(1))
    live.events.checked(DELAY_SECONDS)
    live.console.checked(DELAY_SECONDS / 2)
    assert live.released() == ""
    live.console.checked(DELAY_SECONDS)
    assert live.released() == "e1 w86400"


def test_time_passes_only_as_far_as_both_sources_were_quiet_and_holds_up_nothing(live):
    live.events.put(notes(1))
    live.console.put(notes(1))
    live.watch.put(notes(86_400))
    live.events.checked(0, quiet_ns=9 * 10**9)
    live.console.checked(0, quiet_ns=5 * 10**9)
    assert live.released() == "e1 c1 e5:Quiet"
    live.now_s = DELAY_SECONDS
    live.events.checked(live.now_s, quiet_ns=11 * 10**9)
    live.console.checked(live.now_s, quiet_ns=7 * 10**9)
    assert live.released() == "w86400 e7:Quiet"


def test_no_time_passes_between_two_halves_of_a_change(live):
    live.events.put(notes(1))
    live.console.put([SawNote(10**9 + 1000, "", "", "")])
    live.events.checked(0)
    live.console.checked(0, quiet_ns=9 * 10**9)
    assert live.released() == "e1"


def test_a_silent_source_is_left_behind_and_loses_only_what_the_other_has_covered(live):
    live.events.put(notes(1))
    live.console.put(notes(2, 20))
    assert live.released() == "e1"
    live.now_s = LONGEST_WAIT_SECONDS
    assert live.released() == "e1:End c2 c20"

    live.events.put([*notes(2), SawReporting(3 * 10**9, "", "", "events", ()), *notes(10, 21)])
    live.console.put(notes(22))
    assert live.released() == "e2:End e3:Reporting e3:End e21"


def test_sources_that_only_the_cluster_left_behind_go_on_where_they_were_and_wait_for_each_other(live):
    live.events.put(notes(1))
    live.console.put(notes(1))
    live.watch.put(notes(30))
    live.now_s = LONGEST_WAIT_SECONDS
    assert live.released() == "e1 c1 e1:End c1:End w30"

    live.console.put(notes(5, 25))
    assert live.released() == ""
    live.events.put(notes(6, 26))
    assert live.released() == "c1:Alive c5 e1:Alive e6 c25"


def test_a_source_that_has_never_answered_is_not_waited_for(live):
    live.events.put(notes(1))
    for source in (live.events, live.console):
        source.excuse()
    live.watch.put(notes(2))
    assert live.released() == "e1"


def test_a_dump_that_is_being_read_holds_back_what_comes_after_its_stamp(live):
    dumps = live.merge.add(SourceFeed("d"), of_scheduler=True)
    dumps.announce()
    live.events.put(notes(4, 8))
    live.console.put(notes(9))
    assert live.released() == ""
    dumps.put(notes(5))
    assert live.released() == "e4 d5 e8"


def test_at_the_end_each_source_covers_no_more_than_it_brought(live):
    live.events.put(notes(1))
    live.console.put(notes(2, 3))
    live.watch.put(notes(4))
    assert live.released(live.merge.drain()) == "e1 e1:End c2 c3 c3:End w4"
