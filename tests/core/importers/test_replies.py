"""YuniKorn's own word on its books: the health check, users' and groups' usage, and its version."""

import pytest
from support.importing import Imported, console, dump, dump_of, idle, line, ns, on_node, placed, started

from hindcast.core.importers.yunikorn.dumps import EmptyDump
from hindcast.core.importers.yunikorn.replies import read_clusters, read_health, read_usage
from hindcast.core.invariants.evidence import OLDER_THAN_LOG
from hindcast.core.model.events.observations import Noted

ON_NODE = "Orphan allocation on node check"
LATE = [started()[-1], *placed(1, "p")]


def unhealthy(seconds, key="old", name=ON_NODE):
    named = f"Orphan allocations: [allocationKey {key}, applicationID gone, Resource map[vcore:1], Allocated true]"
    return line(seconds, "Scheduler is not healthy", {"name": name, "description": "Check", "message": named})


def state(seconds, name, app="app"):
    return line(seconds, "Application state transition", appID=app, destination=name)


def usage(seconds, apps, used=None, owner="userName"):
    leaf = {"queuePath": "root.a", "runningApplications": apps, "resourceUsage": used}
    return read_usage(
        [{owner: "ann", "queues": leaf | {"queuePath": "root", "children": [leaf]}}], "u", ns(seconds)
    )


def found(*sources):
    return [(v.book or v.rule, v.certainty) for v in Imported(*sources).violations if v.queue != "root"]


def test_an_orphan_from_before_the_log_is_named_and_proven_once_repeated_for_minutes():
    (once,) = Imported(console([*LATE, unhealthy(30), idle(40)])).violations
    assert (once.alloc_key, once.app_id, once.certainty) == ("old", "gone", "suspected")
    assert once.message.endswith(OLDER_THAN_LOG)

    assert found(console([*LATE, *map(unhealthy, range(30, 400, 30))])) == [("orphan", "proven")]


def test_the_older_wording_names_the_node_too():
    named = (
        "Orphan allocations: [applicationID=a, allocationID=k-0, allocationKey=k, Node=n7, result=Allocated]"
    )
    old = line(30, "Scheduler is not healthy", {"name": ON_NODE, "message": named})

    assert [(v.alloc_key, v.app_id, v.node_id) for v in Imported(console([*LATE, old])).violations] == [
        ("k", "a", "n7")
    ]


def test_a_name_that_the_history_accounts_for_is_no_finding():
    in_flight = on_node(20, "node allocation processed", "member", "n2")
    released = on_node(30, "node allocation removed", "p")

    assert found(console([*LATE, in_flight, unhealthy(30, "member"), idle(40)])) == []
    assert found(console([*LATE, unhealthy(30, "p"), released, idle(40)])) == []


def test_a_check_that_passes_later_ends_the_finding():
    passing = read_health({"HealthChecks": [{"Name": ON_NODE, "Succeeded": True}]}, "health.json", ns(90))
    (violation,) = Imported(console([*LATE, unhealthy(30), idle(99)]), passing).violations

    assert violation.healed_idx is not None


def test_a_node_whose_totals_do_not_add_up_is_suspected_while_the_check_repeats_it():
    def named(seconds, *nodes):
        about = "Check if node total resource = allocated resource + occupied resource + available resource"
        message = "Nodes with inconsistent data: [" + " ".join(f'"{node}"' for node in nodes) + "]"
        return line(
            seconds,
            "Scheduler is not healthy",
            {"name": "Consistency of data", "description": about, "message": message},
        )

    violations = Imported(
        console([*LATE, named(30, "n1", "n2"), named(60, "n1"), named(90, "n3")])
    ).violations
    assert [(v.node_id, v.certainty, v.healed_idx is not None) for v in violations] == [
        ("n1", "suspected", True)
    ]


def test_another_failing_check_is_noted_once():
    lines = [unhealthy(seconds, name="Negative resources") for seconds in (30, 60)]
    assert [note.topic for note in Imported(console([*LATE, *lines])).of_type(Noted)] == ["health check"]


@pytest.mark.parametrize(("owner", "scope"), [("userName", "user"), ("groupName", "group")])
def test_a_slot_that_outlives_its_application_is_blamed_on_that_end(owner, scope):
    ended = [*started(), *placed(1, "p"), on_node(5, "node allocation removed", "p"), state(35, "Completed")]
    imported = Imported(console([*ended, idle(99)]), usage(60, ["app"], owner=owner))

    assert {(v.book, v.queue, v.app_id, v.certainty) for v in imported.violations} == {
        (f"{scope}.running", queue, "app", "proven") for queue in ("root", "root.a")
    }
    assert {imported.records[v.idx - 1].at_ns for v in imported.violations} == {ns(35)}


def test_usage_is_compared_only_where_nothing_changed_around_the_reply():
    running = [*started(), *placed(1, "p")]

    assert found(console([*running, idle(99)]), usage(60, ["app"], {"vcore": 500})) == []
    assert found(console([*running, idle(99)]), usage(60, ["app"], {"vcore": 900})) == [
        ("user.allocated", "suspected")
    ]
    assert found(console([*running, *placed(65, "q"), idle(99)]), usage(60, ["app"], {"vcore": 900})) == []
    assert found(console([*running, idle(60)]), usage(60, ["app", "newcomer"], {"vcore": 900})) == []


def test_usage_without_any_application_is_proven():
    assert found(console([*started(), idle(99)]), usage(60, [], {"Resources": {"vcore": 500}})) == [
        ("user.allocated", "proven")
    ]


def test_the_version_of_a_scheduler_whose_start_does_not_give_it():
    reply = read_clusters([{"rmBuildInformation": [{"buildVersion": "1.7.0"}]}], "clusters.json", ns(1))

    assert Imported(console(LATE), reply).history.state.version == "1.7.0"
    assert (
        Imported(console([*started(), line(0.5, "Build info: version=1.8.0 x")])).history.state.version
        == "1.8.0"
    )


def test_a_dump_of_the_next_process_is_not_held_against_this_one():
    with pytest.raises(EmptyDump):
        dump({"timestamp": ns(50)})
    newer = dump_of("healthy-master") | {"timestamp": ns(50), "clusterInfo": [{"startTime": ns(45)}]}
    imported = Imported(console([*started(), *placed(1, "p"), idle(99)]), dump(newer))

    assert (imported.gaps, imported.per_node) == ([], {"n1": 1})
