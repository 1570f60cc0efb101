import json

import pytest
from support.kubernetes_objects import YUNIKORN, container
from support.model_cluster import ModelCluster

from hindcast.core.config.quantities import MAX_RESOURCE_TYPES
from hindcast.core.shim.cache import CONFIG_MAPS, NAMESPACES, PODS, PRIORITY_CLASSES
from hindcast.core.shim.writes import Bind, DeletePod


@pytest.fixture
def cluster():
    yield (cluster := ModelCluster())
    cluster.assert_sound()


def limited(name, **limits):
    return {"name": name, "resources": {kind: {"vcore": cores} for kind, cores in limits.items()}}


def test_pods_are_bound_until_the_node_is_full_and_the_rest_are_told_why(cluster):
    cluster.node("a", cpu="2")
    for name in "xyz":
        cluster.pod(name)
    cluster.start().run()

    assert cluster.placed() == {"x": "a", "y": "a"}
    assert [cluster.is_marked(name) for name in "xyz"] == [False, False, True]
    assert [(name, reason) for name, reason, _ in cluster.events] == [
        ("x", "Scheduled"),
        ("y", "Scheduled"),
        ("z", "FailedScheduling"),
    ]
    cluster.remove(PODS, "x")
    assert cluster.run().placed() == {"y": "a", "z": "a"}


def test_a_quota_holds_pods_without_calling_for_more_nodes_and_reloads(cluster):
    cluster.configure(limited("team", max="1"))
    cluster.node("a")
    for name in "xy":
        cluster.pod(name, "job", "root.team")
    cluster.start().run()
    assert (cluster.placed(), cluster.is_marked("y")) == ({"x": "a"}, False)
    assert "queue_max" in cluster.events[-1][2]

    cluster.configure(limited("team", max="many"))
    assert len(cluster.run().placed()) == 1
    assert "yunikorn-configs" in cluster.warnings[0] and "stay as they were" in cluster.warnings[0]
    cluster.configure(limited("team", max="2"))
    assert len(cluster.start().run().placed()) == 2


def test_nothing_is_placed_before_there_is_a_valid_configuration(cluster):
    cluster.configure(limited("team", max="many"))
    cluster.node("a")
    cluster.pod("x")
    assert cluster.start().run().placed() == {}

    cluster.remove(CONFIG_MAPS, "yunikorn-configs")
    assert cluster.run().placed() == {"x": "a"}


def test_a_pod_waits_for_its_namespace_whose_annotation_is_its_quota(cluster):
    cluster.remove(NAMESPACES, "shop")
    cluster.node("a")
    for name in "xy":
        cluster.pod(name)
    assert cluster.start().run().placed() == {}

    cluster.put(
        NAMESPACES, {"metadata": {"name": "shop", "annotations": {f"{YUNIKORN}namespace.max.cpu": "1500m"}}}
    )
    assert cluster.run().placed() == {"x": "a"}


def test_a_rejected_pod_is_failed_even_across_a_crash_and_a_later_one_may_run(cluster):
    cluster.configure({"name": "team"})
    cluster.node("a")
    cluster.pod("x", "job", "root.missing")
    cluster.start().start().run()
    status = cluster.pods["x"]["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "ApplicationRejected")
    assert "root.missing" in status["message"]

    cluster.pod("y", "job", "root.team")
    assert cluster.run().placed() == {"y": "a"}


def test_a_running_pod_whose_queue_has_gone_still_takes_room(cluster):
    cluster.configure({"name": "team"})
    cluster.node("a", cpu="1")
    cluster.pod("old", "job", "root.missing", nodeName="a")
    cluster.pod("new", "other", "root.team")

    assert cluster.start().run().placed() == {"old": "a"}


def test_a_relabelled_pod_stays_in_its_application(cluster):
    cluster.node("a")
    cluster.pod("x", "first")
    cluster.start().run()
    cluster.pods["x"]["metadata"]["labels"][f"{YUNIKORN}app-id"] = "second"
    cluster.put(PODS, cluster.pods["x"])
    cluster.run().start().run()

    assert list(cluster.history.state.partitions["default"].apps) == ["first"]


def test_a_bind_whose_answer_is_lost_keeps_its_room(cluster):
    cluster.node("a", cpu="1")
    for name in "xy":
        cluster.pod(name)
    cluster.interfere = lambda write: "dropped"
    cluster.start().run(20)
    assert {write.pod.name for write in cluster.writes if isinstance(write, Bind)} == {"x"}
    assert cluster.hold("x")[0] == "bind_failed"

    cluster.interfere = lambda write: None
    assert (cluster.run(30).placed(), cluster.hold("x")[0]) == ({"x": "a"}, "")


def test_a_refused_bind_backs_off_and_goes_elsewhere(cluster):
    cluster.node("a")
    cluster.node("b")
    cluster.pod("x")
    cluster.interfere = lambda write: "refused" if isinstance(write, Bind) and write.node == "a" else None

    assert cluster.start().run().placed() == {"x": "b"}


def test_a_bind_that_is_always_refused_is_tried_less_and_less_often(cluster):
    cluster.node("a")
    cluster.pod("x")
    cluster.interfere = lambda write: "refused" if isinstance(write, Bind) else None
    cluster.start().run(100)

    assert 3 <= sum(isinstance(write, Bind) for write in cluster.writes) <= 5


def test_the_cluster_is_right_about_where_a_pod_was_bound(cluster):
    for name in "ab":
        cluster.node(name, cpu="1")
    cluster.pod("x")
    cluster.start()
    cluster.pods["x"]["spec"]["nodeName"] = "b"
    cluster.pod("y")

    assert cluster.start().run().placed() == {"x": "b", "y": "a"}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, "dynamic resource claim"),
        ({"volumes": [{"name": "disk", "iscsi": {}}]}, "its volume disk"),
    ],
)
def test_a_pod_that_needs_what_is_not_implemented_stays_pending_and_is_told(cluster, spec, words):
    cluster.node("a")
    cluster.pod("x", **spec)
    cluster.start().run()

    assert (cluster.placed(), cluster.hold("x")[0], cluster.is_marked("x")) == ({}, "unsupported", False)
    assert words in cluster.events[0][2]


def test_a_tenant_that_invents_resource_types_harms_no_other(cluster):
    cluster.node("a")
    for n in range(2 * MAX_RESOURCE_TYPES):
        cluster.pod(
            f"odd-{n}", containers=[container(**{f"example.com/t{n}": "1"})], nodeName="a" if n % 2 else ""
        )
        cluster.remove(PODS, f"odd-{n}") if n > 1 and n % 2 else None
    cluster.pod("gpu", containers=[container(**{"example.com/gpu": "1"})])
    cluster.start().run()
    assert cluster.is_marked("gpu")

    cluster.node("b", **{"example.com/gpu": "1"})
    assert cluster.run().placed() == {"odd-1": "a", "gpu": "b"}
    assert len(cluster.history.state.units.shifts) == 4


def test_preemption_deletes_only_preemptible_victims_and_waits_for_them(cluster):
    owed = limited("owed", guaranteed="2") | {"properties": {"preemption.delay": "1s"}}
    cluster.configure(owed, {"name": "greedy"})
    cluster.put(
        PRIORITY_CLASSES,
        {"metadata": {"name": "safe", "annotations": {f"{YUNIKORN}allow-preemption": "false"}}},
    )
    cluster.node("a", cpu="2")
    cluster.pod("plain", "greedy", "root.greedy")
    cluster.pod("safe", "greedy", "root.greedy", priorityClassName="safe")
    cluster.start().run()
    cluster.pod("owed", "owed", "root.owed")
    cluster.interfere = lambda write: "dropped" if isinstance(write, DeletePod) else None
    assert cluster.run(5).placed() == {"plain": "a", "safe": "a"}

    cluster.interfere = lambda write: None
    assert cluster.start().run().placed() == {"safe": "a", "owed": "a"}
    assert ("plain", "Preempted", "Preempted to make room for shop/owed.") in cluster.events


def quota(cluster, amounts):
    notes = {f"{YUNIKORN}namespace.quota": json.dumps(amounts)}
    cluster.put(NAMESPACES, {"metadata": {"name": "shop", "annotations": notes}})


def test_a_pod_finds_the_first_node_of_a_type_that_a_quota_named_before(cluster):
    quota(cluster, {"example.com/gpu": "1"})
    cluster.node("a")
    cluster.pod("gpu", containers=[container(**{"example.com/gpu": "1"})])
    cluster.pod("plain")
    assert cluster.start().run().is_marked("gpu")

    cluster.node("b", **{"example.com/gpu": "1"})
    assert cluster.run().placed() == {"plain": "a", "gpu": "b"}


def test_a_namespace_that_invents_resource_types_leaves_room_for_those_of_nodes(cluster):
    quota(cluster, {"cpu": "2"} | {f"example.com/t{n}": "1" for n in range(MAX_RESOURCE_TYPES)})
    cluster.node("a")
    cluster.pod("plain")
    cluster.start().run().node("b", **{"example.com/gpu": "2"})
    for name in ("gpu", "over-quota"):
        cluster.pod(name, containers=[container(cpu="1", **{"example.com/gpu": "1"})])

    assert cluster.run().placed() == {"plain": "a", "gpu": "b"}


def test_a_pod_that_grows_while_its_bind_is_in_doubt_takes_the_room(cluster):
    cluster.node("a", cpu="2")
    cluster.pod("x")
    cluster.interfere = lambda write: "dropped" if write.pod.name == "x" else None
    cluster.start().turn()
    cluster.resize("x", "2")
    cluster.pod("y")
    cluster.run().interfere = lambda write: None

    assert cluster.run(10).placed() == {"x": "a"}


def test_other_config_maps_are_neither_kept_nor_read(cluster):
    cluster.start().put(CONFIG_MAPS, {"metadata": {"name": "lease"}, "data": {"queues.yaml": "{"}})

    assert (list(cluster.run().shim._cache.every(CONFIG_MAPS)), cluster.warnings) == ([], [])


def test_a_queue_that_is_removed_drains_and_rejects_only_new_applications(cluster):
    cluster.configure({"name": "old"}, {"name": "kept"})
    cluster.node("a")
    cluster.pod("x", "job", "root.old")
    cluster.start().run().configure({"name": "kept"})
    cluster.pod("y", "job", "root.old")
    cluster.pod("z", "next", "root.old")

    assert cluster.run().start().run().placed() == {"x": "a", "y": "a"}
    assert cluster.pods["z"]["status"]["reason"] == "ApplicationRejected"
