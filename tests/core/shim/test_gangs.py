import json

import pytest
from support.kubernetes_objects import YUNIKORN, container
from support.model_cluster import ModelCluster

from hindcast.core.shim.cache import PODS
from hindcast.core.shim.task_groups import read_task_groups
from hindcast.core.shim.writes import CreatePlaceholder

GROUP = {"name": "workers", "minMember": 3, "minResource": {"cpu": "1"}}


@pytest.fixture
def cluster():
    yield (cluster := ModelCluster())
    cluster.assert_sound()


def submit(cluster, parameters="", groups=(GROUP,), app="train", **given):
    notes = {
        "task-groups": json.dumps(groups),
        "task-group-name": "workers",
        "schedulingPolicyParameters": parameters,
    }
    for n in range(3):
        cluster.pod(
            f"worker-{n}", app, notes={YUNIKORN + key: value for key, value in notes.items()}, **given
        )


def placeholders(cluster):
    return {name for name in cluster.pods if name.startswith("tg-")}


def test_members_run_only_when_every_placeholder_is_bound(cluster):
    cluster.node("a", cpu="2")
    submit(cluster)
    made = placeholders(cluster.start().run())
    assert (len(made), len(cluster.placed("tg-")), cluster.placed("worker")) == (3, 2, {})
    assert cluster.hold("worker-1")[0] == "gang"
    assert [name for name in made if cluster.is_marked(name)] == list(made - cluster.placed().keys())

    assert placeholders(cluster.start().run()) == made
    cluster.node("b", cpu="1")
    assert (len(cluster.run().placed("worker")), placeholders(cluster)) == (3, set())
    originators = [
        pod.spec.pod
        for pod in cluster.history.state.partitions["default"].pods.values()
        if pod.spec.originator
    ]
    assert originators == ["worker-0"]


@pytest.mark.parametrize("keeps_log", [True, False])
def test_a_running_gang_gets_no_new_placeholders_after_a_restart(cluster, keeps_log):
    cluster.node("a", cpu="8")
    submit(cluster)
    cluster.start().run()
    if not keeps_log:
        cluster.records = []
    cluster.start().run()

    assert sum(isinstance(write, CreatePlaceholder) for write in cluster.writes) == 3
    assert len(cluster.history.state.partitions["default"].pods) == 3


@pytest.mark.parametrize("crashes", [True, False])
@pytest.mark.parametrize(("style", "running", "failed"), [("Hard", 0, 3), ("Soft", 2, 0)])
def test_a_gang_that_times_out(cluster, style, running, failed, crashes):
    cluster.node("a", cpu="2")
    submit(cluster, f"placeholderTimeoutInSeconds=2 gangSchedulingStyle={style}")
    cluster.start()
    for _ in range(20):
        cluster.turn(0.3)
        if crashes:
            cluster.start()

    assert (len(cluster.placed()), placeholders(cluster)) == (running, set())
    reasons = [pod["status"].get("reason") for pod in cluster.pods.values()]
    assert reasons.count("ResourceReservationTimeout") == failed


def test_a_placeholder_that_someone_deletes_is_made_again(cluster):
    cluster.node("a", cpu="2")
    submit(cluster, "gangSchedulingStyle=Hard")
    made = placeholders(cluster.start().run())
    for name in cluster.placed():
        cluster.remove(PODS, name)

    assert (placeholders(cluster.run()), cluster.placed("worker")) == (made, {})


@pytest.mark.parametrize("cores", ["500m", "2"])
def test_deleting_placeholders_that_wait_neither_frees_nor_strands_the_members(cluster, cores):
    cluster.node("a", cpu=cores)
    submit(cluster, "gangSchedulingStyle=Hard")
    cluster.pod("worker-3", "train", notes=cluster.pods["worker-0"]["metadata"]["annotations"])
    for name in placeholders(cluster.start().run()) - cluster.placed().keys():
        cluster.remove(PODS, name)
    assert (len(placeholders(cluster.run())), cluster.hold("worker-0")[0]) == (3, "gang")

    cluster.node("b", cpu="8")
    assert len(cluster.run().placed("worker")) == 4


def test_placeholders_go_with_the_last_member(cluster):
    cluster.node("a", cpu="2")
    submit(cluster)
    cluster.start().run()
    for n in range(3):
        cluster.remove(PODS, f"worker-{n}")

    assert cluster.run().pods == {}


def test_a_gang_whose_placeholders_are_refused_runs_without_them(cluster):
    cluster.node("a", cpu="2")
    submit(cluster, "gangSchedulingStyle=Hard")
    cluster.interfere = lambda write: (
        "refused" if isinstance(write, CreatePlaceholder) and placeholders(cluster) else None
    )
    cluster.start().run(6)

    assert (len(cluster.placed("worker")), placeholders(cluster)) == (2, set())
    assert ("worker-0", "GangScheduling") in [event[:2] for event in cluster.events]


def test_task_groups_that_are_not_valid_make_an_ordinary_application(cluster):
    cluster.node("a", cpu="2")
    submit(cluster, groups=[GROUP | {"minMember": 0}])

    assert len(cluster.start().run().placed("worker")) == 2
    assert "minmember" in cluster.events[0][2]


def test_a_placeholder_has_a_valid_name_and_the_group_s_constraints(cluster):
    cluster.node("a", cpu="8")
    cluster.node("b", cpu="2", labels={"pool": "gpu"})
    submit(cluster, groups=[GROUP | {"NODESELECTOR": {"pool": "gpu"}}], app="Train_1")

    assert {(name[:19], node) for name, node in cluster.start().run().placed().items()} == {
        ("tg-train-1-workers-", "b")
    }


@pytest.mark.parametrize(
    "groups",
    [
        [GROUP, GROUP],
        [GROUP | {"minMember": 10**9}],
        [GROUP | {"minResource": {"pods": 1}}],
        [GROUP | {"minResource": {"cpu": "-1"}}],
        {},
    ],
)
def test_task_groups_that_are_refused(groups):
    with pytest.raises(ValueError, match=r"\w"):
        read_task_groups(json.dumps(groups))


@pytest.mark.parametrize("crashes", [True, False])
def test_a_gang_starts_though_an_admission_plugin_enlarges_its_placeholders(cluster, crashes):
    cluster.node("a", memory="1Gi")
    cluster.admit = lambda spec: spec | {"containers": [container(cpu="1", memory="1Mi")]}
    submit(cluster, "gangSchedulingStyle=Hard")
    cluster.start()
    for _ in range(12):
        cluster.turn()
        if crashes:
            cluster.start()

    assert (len(cluster.placed("worker")), placeholders(cluster)) == (3, set())


def test_a_placeholder_that_has_failed_makes_way_for_a_new_one(cluster):
    cluster.node("a", cpu="2")
    submit(cluster, "gangSchedulingStyle=Hard")
    evicted = cluster.pods[min(cluster.start().run().placed())]
    cluster.put(PODS, evicted | {"status": {"phase": "Failed"}})
    cluster.run().node("b", cpu="1")

    assert (len(cluster.run().placed("worker")), placeholders(cluster)) == (3, set())
