"""What is read from the projections is what a fold gives."""

from datetime import UTC, datetime

import pytest
from support.paths import DATA
from support.sample_logs import (
    HEALED_IDX,
    HEALING_IDX,
    LAST_IDX,
    OPEN_IDX,
    SECOND,
    SIZE,
    healthy_steps,
    imported_steps,
    leaking_steps,
    write_log,
)

import hindcast
from hindcast.core.explain.waiting import waiting_pods
from hindcast.core.forensics.findings import findings
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.observations import Covered, Gap, Observed, Posted, Reading
from hindcast.store.forensics.details import coverage_of
from hindcast.store.forensics.waiting import context_at
from hindcast.store.log.reader import Log, open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.overview.applications import applications
from hindcast.store.overview.axis import Axis, indexes_along, whole_axis, zoomed
from hindcast.store.overview.caches import CoverageCache, FindingsCache
from hindcast.store.overview.lifelines import held_lifelines, own_lifelines, touched_by
from hindcast.store.overview.nodes import nodes
from hindcast.store.overview.queues import queue_tree
from hindcast.store.overview.search import search
from hindcast.store.overview.series import ObjectName, pending_asks, usage
from hindcast.store.overview.standing import Standing


def standing_at(log, idx):
    return Standing(log, idx, findings(log.violations()))


@pytest.mark.parametrize("scenario", ["foreign-00", "swap-00"])
def test_every_figure_is_the_folds_after_every_few_steps(location, scenario):
    hindcast.run(DATA / "conformance" / f"{scenario}.jsonl", location)
    with open_log(location) as log:
        indexes = sorted({log.resolve(idx) for idx in range(0, log.last_idx, log.last_idx // 12)})
        charted = zip(usage(log, indexes, "vcore"), pending_asks(log, indexes), strict=True)
        held = set()
        for idx, (vcore, asks) in zip(indexes, charted, strict=True):
            standing, state = standing_at(log, idx), log.history_at(idx).state
            assert standing.may_have_waits() or not waiting_pods(context_at(log, idx))
            if not (partition := state.partitions.get("default")):
                continue
            unpack, pods = state.units.unpack, partition.pods.values()
            held.add(vcore)
            assert vcore == unpack(partition.queues["root"].allocated.recounted).get("vcore", 0)
            assert asks == sum(pod.phase == "pending" for pod in pods)
            assert {q.path: q.allocated.recounted for q in queue_tree(standing)} == {
                path: unpack(queue.allocated.recounted) for path, queue in partition.queues.items()
            }
            assert {n.name: (n.allocated.recounted, n.foreign) for n in nodes(standing)} == {
                name: (unpack(node.allocated.recounted), unpack(node.occupied.recounted))
                for name, node in partition.nodes.items()
            }
            assert {app.name: app.allocated.recounted for app in applications(standing, True)} == {
                name: unpack(app.allocated.recounted + app.placeholder.recounted)
                for name, app in partition.apps.items()
            }
        assert len(held) > 2


def test_a_leak_is_marked_where_it_is_from_its_cause_until_it_heals(location):
    with open_log(write_log(location, leaking_steps())) as log:

        def marked(idx):
            rows = (*nodes(standing := standing_at(log, idx)), *queue_tree(standing))
            assert all(row.allocated.leaked == (SIZE if row.findings else {}) for row in rows)
            return [row[1] for row in rows if row.findings]

        assert [marked(idx) for idx in (12, 13, 15, OPEN_IDX)] == [[], ["n1"], [], ["n2", "root", "root.b"]]


def test_a_book_is_said_to_agree_only_as_far_as_it_was_reported(tmp_path):
    reading = Observed("state dump", (Reading("queue", "root.a", "allocated", SIZE),))
    with open_log(write_log(tmp_path / "log.db", [*imported_steps(), [reading]])) as log:
        standing = standing_at(log, log.last_idx)
        assert {node.allocated.known for node in nodes(standing)} == {"followed"}
        assert {queue.path: queue.allocated.known for queue in queue_tree(standing)} == {
            "root": "unreported",
            "root.a": "read",
            "root.b": "unreported",
        }


def test_an_update_under_way_is_no_leak(tmp_path):
    steps = [
        [
            Covered(("node.allocated",), settle_ns=60 * SECOND),
            d.NodeAdded("n1", SIZE),
            d.AppAdded("a", "root.a"),
        ],
        [d.Allocated("p", "a", "n1", "recovered", SIZE, postings=("app", "queue", "partition"))],
        [Posted((Posting("node", "n1", "allocated", SIZE, key="p", app="a"),))],
    ]
    with open_log(write_log(tmp_path / "log.db", steps)) as log:
        (node,) = nodes(standing_at(log, 4))
        assert node.allocated.excess == {name: -amount for name, amount in SIZE.items()}
        assert (node.allocated.leaked, node.findings) == ({}, [])


def test_the_axis_is_clock_time_unless_the_log_has_almost_none(tmp_path):
    with open_log(write_log(tmp_path / "timed.db", leaking_steps())) as log:
        whole = whole_axis(log)
        assert whole == Axis(True, 0, 10 * SECOND)
        times = (datetime.fromtimestamp(half / 2, UTC) for half in range(21))
        assert indexes_along(log, whole, 20) == list(map(log.index_of, times))
        assert zoomed(log, whole, "13", "1971-01-01") == Axis(True, 6 * SECOND, 10 * SECOND)
        with pytest.raises(hindcast.InputError, match="nothing of the log lies between 15 and 13"):
            zoomed(log, whole, "15", "13")
    with open_log(write_log(tmp_path / "instant.db", leaking_steps()[:2])) as log:
        assert whole_axis(log) == Axis(False, 1, 6)


def test_an_object_is_found_by_any_part_of_any_name_and_has_a_life(location):
    with open_log(write_log(location, leaking_steps("50%_p"))) as log:

        def found(text):
            return [(hit.kind, hit.name) for hits in search(log, text, 10).values() for hit in hits]

        pod = ObjectName("pod", "default", "50%_p")
        assert found("ETL/lo") == found("%") == found("_") == [("pod", "50%_p")]
        assert found("-a") == [("application", "app-a")]
        assert found("root.") == [("queue", "root.a"), ("queue", "root.b")]
        assert {line.title: [period[:3] for period in line.periods] for line in own_lifelines(log, pod)} == {
            "In the scheduler": [(9, 12, "waiting"), (12, 16, "allocated")],
            "Counted on its node": [(12, None, "listed")],
        }
        assert [other.name for other in touched_by(log, pod)] == ["app-b", "root.b", "n2"]
        (held,) = held_lifelines(log, ObjectName("node", "default", "n2"), 1)
        assert (held.title, held.of) == ("etl/load", pod)


def test_the_end_stays_where_it_was_while_the_log_grows(location):
    with open_log(write_log(location, leaking_steps())) as log:
        before, after = standing_at(log, log.last_idx), standing_at(log, log.last_idx)
        assert [node.name for node in nodes(before)] == ["n2", "n3"]
        with Recorder(location, append=True) as recorder:
            recorder.history.record(99 * SECOND, d.NodeAdded("n4"))
            recorder.history.end_step()
        assert [node.name for node in nodes(after)] == ["n2", "n3"]


def test_findings_are_grouped_again_only_when_they_change(location):
    write_log(location, leaking_steps())
    cache, kept = FindingsCache(), {}
    for end in (HEALED_IDX, HEALED_IDX + 1, HEALING_IDX, OPEN_IDX, LAST_IDX):
        with open_log(location) as log:
            log.end_at(end)
            kept[end] = cache.of(log).found
            assert kept[end] == findings(log.violations())
    assert kept[LAST_IDX] is kept[OPEN_IDX] != kept[HEALING_IDX]


def test_coverage_reads_only_new_events_unless_the_log_is_pruned_or_seems_shorter(tmp_path, monkeypatch):
    location = write_log(
        tmp_path / "log.db", [*imported_steps(), [Gap("lost")], [Covered(())], [Gap("late")]]
    )
    cache, events, firsts = CoverageCache(), Log.events, []

    def first_read(end):
        with open_log(location) as log, monkeypatch.context() as patch:
            log.end_at(end)
            expected = coverage_of(log, end)
            patch.setattr(Log, "events", lambda *at, **only: firsts.append(at[1]) or events(*at, **only))
            assert cache.of(log) == expected
        return firsts[-1]

    assert [first_read(end) for end in (5, 12, 13, 4, 13)] == [1, 6, 13, 1, 5]
    hindcast.prune(location, before=12)
    assert first_read(14) == 12


def test_a_queue_shows_its_children_and_no_application_after_its_end(tmp_path):
    ending = [d.Released("p1", "app-a", "n1"), d.AppStateChanged("app-a", "Completed")]
    with open_log(write_log(tmp_path / "log.db", [*healthy_steps(), ending])) as log:
        root = ObjectName("queue", "default", "root")
        assert [queue.name for queue in touched_by(log, root)] == ["root.a", "root.b"]
        ends = {line.title: line.periods[-1].to_idx for line in held_lifelines(log, root, log.last_idx)}
        assert ends == {"app-a": log.event(log.last_idx).step, "app-b": None}
