from hindcast.core.forensics.coverage import coverage
from hindcast.core.model.books import KINDS
from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import Started
from hindcast.core.model.events.observations import Covered, Gap, Observed, Reading


def test_our_own_history_needs_no_caveat():
    assert coverage([], 100) is None


def test_each_book_is_followed_for_a_share_of_the_time_or_sampled_or_unchecked():
    timed = [
        (0, Covered(("app.allocated", "node.allocated"))),
        (40, Covered(("app.allocated",))),
        (50, Gap("skipped IDs")),
        (60, Started(restart=True)),
        (90, Observed("dump", (Reading("queue", "root", "slots", {"count": 1}),))),
    ]
    found = coverage([Record(idx, idx, *pair) for idx, pair in enumerate(timed, 1)], 100)
    assert found.followed == {"node.allocated": 0.4, "app.allocated": 1.0}
    assert found.sampled == ["queue.slots"]
    assert set(found.unchecked) == set(KINDS) - {"node.allocated", "app.allocated", "queue.slots"}
    assert [(gap.idx, gap.reason.split(",")[0]) for gap in found.gaps] == [
        (3, "skipped IDs"),
        (4, "the scheduler restarted"),
    ]
    lines = dict(found.lines())
    assert lines["Applications: in use"] == "checked at every change"
    assert lines["Nodes: in use"] == "checked at every change, for 40% of the time"
    unchecked, partly = found.summary()
    assert unchecked.startswith("Not checked: queue usage, user usage, applications per queue,")
    assert "11 minor totals, whether the scheduler's pods really run" in unchecked
    assert partly == "Checked only part of the time: node usage and applications per queue."
