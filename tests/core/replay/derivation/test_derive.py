import gzip
import json

import pytest
from msgspec.structs import replace
from support.paths import RECORDINGS
from support.scheduling import Run, configure, cores

from hindcast import import_files
from hindcast.core.config import parse_config
from hindcast.core.model.events import Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Gap, Noted, Posted
from hindcast.core.model.resources import to_ns
from hindcast.core.replay.derivation.agreement import Agreement, compare_placements
from hindcast.core.replay.derivation.derive import derive
from hindcast.core.replay.derivation.queue_files import as_placed
from hindcast.store.log.reader import open_log

PLACED = [
    (0, d.NodeAdded("n", cores(4))),
    (0, d.AppAdded("a", "root.q")),
    (1, d.AskAdded("p", "a", cores(1))),
    (2, d.Allocated("p", "a", "n")),
]
MISSED_NODE = d.Released("p", "a", "n", postings=("app",))
WARNING = Noted(Topic.RELEASE_BEFORE_COMMIT.value, app="a", key="p")
PREEMPTED = "PREEMPTED_BY_SCHEDULER"
NODE_SIDE = Posted((Posting("node", "n", "allocated", cores(-1), key="p"),))


def records(timed):
    return [Record(idx, idx, to_ns(at_s), event) for idx, (at_s, event) in enumerate(timed, 1)]


def requests(timed):
    """Without the opening configuration and the last wait."""
    return [request for _, request in derive(lambda: records(timed))][1:-1]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ([(2.001, MISSED_NODE)], r.Schedule((r.Release("a", "p"),))),
        ([(2.001, MISSED_NODE), (2.002, d.AppRemoved("a"))], r.Schedule((r.RemoveApp("a"),))),
        ([(2.001, MISSED_NODE), (2.05, NODE_SIDE)], r.Release("a", "p")),
        ([(2.6, MISSED_NODE)], r.Release("a", "p")),
        ([(2.6, WARNING), (2.6, MISSED_NODE)], r.Schedule((r.Release("a", "p"),))),
        ([(2.6, MISSED_NODE), (2.601, WARNING)], r.Schedule((r.Release("a", "p"),))),
        ([(60, WARNING), (60, MISSED_NODE)], r.Release("a", "p")),
        ([(2.6, replace(WARNING, key="other")), (2.6, MISSED_NODE)], r.Release("a", "p")),
        ([(2.001, d.Allocated("next", "b", "n")), (2.002, MISSED_NODE)], r.Release("a", "p")),
        ([(2.001, replace(MISSED_NODE, reason=PREEMPTED))], r.Release("a", "p", PREEMPTED)),
    ],
    ids=[
        *("release race", "removal race", "the node heard late", "after the commit was due"),
        *("warned before", "warned after", "warned long after the cycle", "warned of another"),
        *("the next cycle had begun", "preempted"),
    ],
)
def test_a_release_that_never_reaches_the_node_is_a_race_only_with_more_evidence(ending, expected):
    assert requests(PLACED + ending)[2:] == [r.Ask("a", "p", cores(1)), expected]


def test_a_late_start_sizes_a_node_by_what_it_held_and_says_so():
    timed = [(0, Gap("late")), (0, d.NodeAdded("n")), (0, d.AppAdded("a"))]
    for key, size in (("p", 2), ("q", 3)):
        timed.append((1, d.Allocated(key, "a", "n", "recovered", cores(size))))
    timed += [(2, d.Released("p", "a", "n")), (3, d.Allocated("s", "a", "n", resources=cores(1)))]
    assert requests(timed) == [
        r.AddNode("n", cores(5)),
        r.AddApp("a", "root.default"),
        r.Ask("a", "p", cores(2), node="n"),
        r.Ask("a", "q", cores(3), node="n"),
        r.Release("a", "p"),
        r.Ask("a", "s", cores(1)),
    ]
    assumed = derive(lambda: records(timed)).assumptions
    assert set(assumed) - {"times", "queues", "predicates"} == {
        "config",
        "gaps",
        "unsized",
        "unqueued",
        "unasked",
    }


def test_only_what_the_log_shows_comes_back_after_a_restart():
    back = [
        d.NodeAdded("n", cores(4)),
        d.AppAdded("b", "root.q"),
        d.Allocated("k", "b", "n", "recovered", cores(2)),
    ]
    timed = [*PLACED, (5, d.Started("yunikorn", restart=True)), *((6, event) for event in back)]
    run = Run()
    run.scheduler.play(derive(lambda: records(timed)))
    assert (run.placed, run.partition.apps["b"].queue, run.events("rejected")) == ({"k": "n"}, "root.q", [])


def test_applications_reach_their_recorded_queue_whatever_the_rules():
    closed = configure({"name": "q", "maxapplications": 3}, placementrules=[{"name": "user"}]).config
    opened = as_placed(closed.replace('"*"', '" admins"'))
    run = Run().at(0, r.Configure(opened), r.AddApp("a", "root.q"), r.AddApp("b", "root.teams.x"))
    assert [app.queue for app in run.partition.apps.values()] == ["root.q", "root.teams.x"]
    assert parse_config(opened)["default"].queues["root.q"].max_applications == 3


def test_the_derived_requests_are_the_ones_that_were_really_sent(tmp_path):
    folder = RECORDINGS / "slot-leak-master"
    import_files([folder / "scheduler.log.gz"], tmp_path / "log.db")
    with open_log(tmp_path / "log.db") as log:
        derived = [request for _, request in derive(log.records)]
    sent = list(map(json.loads, gzip.decompress((folder / "requests.jsonl.gz").read_bytes()).splitlines()))
    asks = {q.key: (q.app, q.resources, q.placeholder) for q in derived if isinstance(q, r.Ask)}
    assert asks == {
        q["key"]: (q["app"], q["resources"], q.get("placeholder", False)) for q in sent if q["type"] == "ask"
    }
    apps = {q.app: q for q in derived if isinstance(q, r.AddApp)}
    gangs = {q["app"]: q["placeholder_ask"] for q in sent if q.get("placeholder_ask")}
    assert {name: app.placeholder_ask for name, app in apps.items() if app.placeholder_ask} == gangs
    timed_out = apps["train-10e0b380"]
    assert (timed_out.gang_style, timed_out.gang_timeout) == ("Hard", pytest.approx(1, abs=0.1))


def test_placements_are_compared_by_pod_and_not_by_order():
    def placing(*pairs):
        return records((at_s, d.Allocated(key, "a", node)) for at_s, (key, node) in enumerate(pairs))

    recorded = placing(("p", "n"), ("q", "n"), ("s", "n"), ("t", "n"))
    assert (
        compare_placements(recorded, placing(("t", "n"), ("s", "n"), ("q", "n"), ("p", "n"))).difference
        is None
    )
    agreement, difference = compare_placements(
        recorded, placing(("q", "n"), ("p", "n"), ("s", "m"), ("u", "n"))
    )
    assert (agreement, difference.idx, difference.decided.event.node) == (Agreement(2, 1, 1, 1), 3, "m")
