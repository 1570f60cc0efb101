"""Console logs with what the recordings lack: restarts, the shim, and rarer paths through the core."""

from support.importing import SIZE, Imported, asked, console, idle, line, ns, on_node, placed, started

from hindcast.core.importers.source_events import SawAsk, SawLost, Tally
from hindcast.core.importers.yunikorn.console import line_time
from hindcast.core.model.events.decisions import Allocated, Released, RolledBack, Started
from hindcast.core.model.events.observations import Noted


def raced(seconds, key="p"):
    return [
        asked(seconds, key),
        on_node(seconds, "node allocation processed", key),
        line(seconds, "node not found while releasing allocation", appID="app", allocationKey=key, nodeID=""),
        on_node(seconds, "scheduler allocation processed", key),
    ]


def task(seconds, key, state):
    return line(
        seconds, "Task state transition", app="app", task=key, taskAlias=f"ns/pod-{key}", destination=state
    )


def test_times_with_an_offset():
    assert line_time("2027-01-01T05:30:01.250+0530\tINFO\tx") == ns(1.25)
    assert line_time("2027-13-01T05:30:01.250Z\tINFO\tx") is None


def test_every_line_is_counted_once():
    tally, good = Tally(), asked(1, "p")
    lines = [
        good[40:],
        good,
        good.expandtabs(8),
        idle(1),
        "W1225 10:41:00.123456       1 reflector.go:539] failed to list",
        "github.com/apache/yunikorn-core/pkg/scheduler.(*ClusterContext).processAsks",
        "\t/src/context.go:12",
        good.replace('"app"', "7"),
        good.replace("vcore:500", "vcore:many"),
        good[:-9],
    ]

    asks = [s for s in console(lines, tally) if isinstance(s, SawAsk)]

    assert tally == Tally(used=2, ignored=4, not_understood=4)
    assert [(s.key, s.size, s.origin) for s in asks] == [
        ("p", {"vcore": 500}, f"scheduler.log:{n}") for n in (2, 3)
    ]


def test_a_nodes_capacity_is_the_change_in_the_total():
    nodes = Imported(console(started())).partition.nodes
    assert {name: node.capacity for name, node in nodes.items()} == {
        "n1": {"vcore": 4000},
        "n2": {"vcore": 2000},
    }


def test_a_leak_is_proven_only_once_it_has_settled():
    assert {v.certainty for v in Imported(console([*started(), *raced(1), idle(1.5)])).violations} == {
        "suspected"
    }
    assert {v.certainty for v in Imported(console([*started(), *raced(1), idle(2.5)])).violations} == {
        "proven"
    }


def test_the_race_shows_in_a_log_without_node_lines():
    lines = [text for text in raced(1) if "node allocation" not in text]
    imported = Imported(console([*started(), *lines, idle(3)]))

    assert {(v.alloc_key, v.node_id) for v in imported.proven} == {("p", "n1")}


def test_a_restart_heals_a_leak_and_recovers_the_pods():
    imported = Imported(
        console(
            [
                *started(),
                *raced(1),
                *placed(5, "kept"),
                line(60, "Build info: version=1.8.0 date=2027-01-01"),
                *started(61),
                on_node(62, "node allocation processed", "kept"),
                line(62, "added existing allocation", appID="app", allocationKey="kept", placeholder=False),
            ]
        )
    )

    assert imported.of_type(Started)[1:] == [Started("yunikorn", "1.8.0", restart=True)]
    assert {(v.certainty, v.healed_by) for v in imported.violations} == {("proven", "restart")}
    assert imported.of_type(Allocated)[-1] == Allocated("kept", "app", "n1", "recovered")


def test_the_time_that_a_scheduler_was_down_proves_nothing():
    for sources in ([[*started(), *raced(1), *started(60)]], [[*started(), *raced(1)], started(60)]):
        assert {v.certainty for v in Imported(*map(console, sources)).violations} == {"suspected"}


def test_a_known_hole_proves_nothing():
    lost = SawLost(ns(5), "scheduler.log:9", "", reason="lines are missing")
    imported = Imported([*console([*started(), *raced(1)]), lost, *console([asked(5, "q"), idle(9)])])

    assert imported.gaps == ["hole"]
    assert {v.certainty for v in imported.violations} == {"suspected"}


def test_a_recovered_allocation_of_1_5_has_no_suffix():
    key = "4a0fe75d-2a9e-4a0c-9f56-1d802a759159"
    recovered = line(
        1, "recovered allocation", appID="app", allocKey=key, allocationID=key, placeholder=False
    )
    released = line(2, "removing allocation from node", nodeID="n1", allocationID=key)

    assert Imported(console([*started(), recovered, released])).of_type(Released) == [
        Released(key, "app", None)
    ]


def test_a_swap_onto_another_node_may_take_long():
    decided = {"appID": "app", "allocationKey": "real", "placeholder released allocationKey": "ph"}
    waiting = [
        *started(),
        *placed(1, "ph", placeholder=True),
        asked(2, "real"),
        on_node(2, "node allocation processed", "real", "n2"),
        line(2, "scheduler replace placeholder processed", decided),
        idle(30),
    ]
    confirmed = [
        line(40, "replacing placeholder allocation", appID="app", allocationKey="ph"),
        on_node(40, "node allocation removed", "ph"),
        line(
            40,
            "replacing placeholder allocation on node",
            {"allocation nodeID": "n2"},
            nodeID="n1",
            allocationKey="ph",
        ),
        idle(50),
    ]

    assert Imported(console(waiting)).violations == []
    done = Imported(console(waiting + confirmed))
    assert (done.per_node, done.violations, done.partition.charges) == ({"n2": 1}, [], {})


def test_a_commit_logged_after_its_release_stays_released():
    *placing, commit = placed(1, "p")
    request = line(
        1,
        "removing allocation from application",
        appID="app",
        allocationKey="p",
        terminationType="STOPPED_BY_RM",
    )
    imported = Imported(
        console([*started(), *placing, request, on_node(1, "node allocation removed", "p"), commit, idle(5)])
    )

    assert (imported.partition.pods, imported.violations) == ({}, [])


def test_a_resize_and_a_reused_application_id():
    def state(name):
        return line(3, "Application state transition", appID="app", destination=name)

    resize = line(
        2,
        "updated allocated resources for application",
        appID="app",
        alloc="p",
        updatedResources="map[vcore:900]",
    )
    lines = [*started(), *placed(1, "p"), resize, state("Rejected")]  # a duplicate of it was refused
    app = Imported(console(lines)).partition.apps["app"]
    assert (app.pods["p"].spec.resources, app.state) == ({"vcore": 900}, "New")

    again = Imported(console([*started(), state("Completed"), started(4)[-1], *placed(5, "q"), idle(9)]))
    assert (again.per_node, again.violations) == ({"n1": 1}, [])


def test_the_shim_names_pods_and_says_why_they_never_ran():
    imported = Imported(
        console(
            [
                *started(),
                task(1, "p", "Pending"),
                *placed(1, "p", placeholder=True),
                line(2, "placeholder is bound", appID="app", taskName="ns/pod-p", taskGroupName="workers"),
                line(50, "bind pod to node failed after retries", taskID="p", error="node is not ready"),
                line(
                    50,
                    "task allocation rolled back, will retry on a different node",
                    appID="app",
                    allocationKey="p",
                ),
                on_node(50, "node allocation removed", "p"),
                *placed(51, "p", "n2")[1:],
                idle(55),
            ]
        )
    )

    spec = imported.partition.pods["p"].spec
    assert (spec.namespace, spec.pod, spec.task_group) == ("ns", "pod-p", "workers")
    assert imported.of_type(Noted) == [Noted("bind failed", "node is not ready", "app", key="p")]
    assert imported.of_type(RolledBack) == [RolledBack("p", "app", "n1")]
    assert (imported.per_node, imported.violations) == ({"n2": 1}, [])


def test_a_member_larger_than_its_placeholder_is_kept():
    sizes = {"requested resource": "map[vcore:900]", "placeholder resource": SIZE, "placeholderKey": "ph"}
    too_large = line(2, "releasing placeholder: real allocation is larger than placeholder", sizes)
    imported = Imported(console([*started(), *placed(1, "ph", placeholder=True), too_large]))

    (note,) = imported.of_type(Noted)
    assert (note.app, "vcore:900" in note.text) == ("app", True)
    assert imported.partition.pods["ph"].releasing == "TIMEOUT"


def test_an_allocation_that_outlives_its_task_is_disputed_after_minutes():
    def certainties(*lines):
        imported = Imported(console([*started(), *placed(1, "p"), task(10, "p", "Completed"), *lines]))
        return [(v.invariant, v.certainty) for v in imported.violations]

    assert certainties(idle(11)) == []
    assert certainties(on_node(66, "node allocation removed", "p"), idle(999)) == []
    assert certainties(idle(100)) == [("pods", "suspected")]
    assert certainties(idle(400)) == [("pods", "proven")]


def test_a_damaged_line_is_a_hole_unless_the_log_ends_there():
    lines = [*started(), *placed(1, "p"), on_node(40, "node allocation removed", "p")[:-30]]
    completed = line(70, "Application state transition", appID="app", destination="Completed")

    assert Imported(console(lines)).gaps == []
    imported = Imported(console([*lines, completed, idle(99)]))
    assert [(gap.kind, gap.from_ns, gap.to_ns) for gap in imported.summary.gaps] == [("hole", ns(40), ns(40))]
    assert (imported.violations, imported.per_node) == ([], {})


def test_a_restart_before_anything_happened_is_dated():
    (gap,) = Imported(console([started(5)[0], *started(60)])).summary.gaps
    assert (gap.kind, gap.from_ns, gap.to_ns) == ("restart", ns(5), ns(60))


def test_the_debug_line_that_shares_a_message_is_no_hole():
    attempt = line(1, "removing queue", queueName="root.a", partitionName="[c]default")
    imported = Imported(console([*started(), attempt, *placed(2, "p")]))
    assert imported.gaps == [] and "root.a" in imported.partition.queues
