"""A suspicion is reported, and never blamed."""

from support.sample_logs import SIZE, healthy_steps, write_log

from hindcast import bisect
from hindcast.core.model.books import KINDS
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.observations import Covered, Gap, Noted, Posted


def drift_in(queue):
    return [Posted((Posting("queue", queue, "allocated", SIZE),))]


def test_bisect_passes_over_a_suspected_violation(tmp_path):
    doubtful = [[Covered(KINDS, settle_ns=2 * 10**9)], *healthy_steps(), drift_in("root.a"), [Gap("hole")]]
    found = bisect(write_log(tmp_path / "suspected.db", doubtful))
    assert found.idx is None
    assert [finding.violation.certainty for finding in found.others] == ["suspected"]

    lasting = [*doubtful, drift_in("root.b"), [Noted("clock")], [Noted("clock")]]
    found = bisect(write_log(tmp_path / "proven.db", lasting))
    assert (found.violation.queue, found.violation.certainty) == ("root.b", "proven")
