"""A violation is proven only where the sources leave no other explanation."""

import pytest
from support.histories import play

from hindcast.core.model.books import KINDS
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.observations import Covered, Gap, Noted, Observed, Posted

SECOND = 10**9
ONE, MINUS_ONE = {"vcore": 1000}, {"vcore": -1000}
CLUSTER = [
    d.QueueSet("root"),
    d.QueueSet("root.q"),
    d.NodeAdded("n", {"vcore": 2000}),
    d.AppAdded("a", "root.q", "ana"),
    d.AskAdded("p", "a", ONE),
    d.Allocated("p", "a", "n"),
]
FIRST_IDX = len(CLUSTER) + 3  # of a test's own events


def violations(*events, covered=KINDS):
    """Of an import whose start was seen. The events are far enough apart for each to settle."""
    events = [d.Started("yunikorn"), Covered(covered), *CLUSTER, *events, Noted("end")]
    return play([(10 * n * SECOND, [event]) for n, event in enumerate(events)]).violations()


def posted(scope, name, amount, queue=None):
    return Posted((Posting(scope, name, "allocated", amount, queue),))


@pytest.mark.parametrize(("reported", "certainty"), [(True, "proven"), (False, "suspected")])
def test_drift_is_proven_only_in_a_book_that_a_source_reports(reported, certainty):
    covered = tuple(kind for kind in KINDS if reported or kind != "queue.allocated")
    [drift] = violations(posted("queue", "root.q", ONE), covered=covered)
    assert (drift.rule, drift.book, drift.certainty) == ("drift", "queue.allocated", certainty)


@pytest.mark.parametrize(
    ("lost_after_idx", "healed", "users", "lasting"),
    [
        (None, "proven", "proven", "proven"),
        (FIRST_IDX - 1, "suspected", "suspected", "proven"),
        (FIRST_IDX, "proven", "suspected", "proven"),
    ],
)
def test_lost_records_discredit_later_drift_that_no_dump_can_confirm(lost_after_idx, healed, users, lasting):
    found = violations(
        posted("queue", "root.q", ONE),
        Noted("it settles"),
        posted("queue", "root.q", MINUS_ONE),
        posted("user", "ana", ONE, "root.q"),
        posted("queue", "root", ONE),
        Observed("dump", lost_after_idx=lost_after_idx),
    )
    assert [(v.book_owner, v.healed_idx is not None, v.certainty) for v in found] == [
        ("root.q", True, healed),
        ("ana", False, users),
        ("root", False, lasting),
    ]


@pytest.mark.parametrize(
    ("before", "certainty"),
    [
        ([], "proven"),
        ([Gap("the buffer wrapped")], "suspected"),
    ],
)
def test_an_event_that_cannot_apply_is_proven_only_if_no_record_is_missing(before, certainty):
    [misfit] = violations(*before, d.Released("p", "a", "n"), d.Released("p", "a", "n"))
    assert (misfit.rule, misfit.certainty) == ("misfit", certainty)
