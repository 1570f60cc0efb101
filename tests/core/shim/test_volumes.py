import msgspec
import pytest
from support.model_cluster import ModelCluster

from hindcast.core.kubernetes.names import SELECTED_NODE
from hindcast.core.shim.cache import CLAIMS, CSI_NODES, PODS, STORAGE_CLASSES, VOLUMES, Update

ZONE = "topology.kubernetes.io/zone"


@pytest.fixture
def cluster():
    cluster = ModelCluster()
    for name in "abc":
        cluster.node(name, labels={ZONE: name})
    late = {"provisioner": "disks.example.com", "volumeBindingMode": "WaitForFirstConsumer"}
    zones = [{"matchLabelExpressions": [{"key": ZONE, "values": ["b", "c"]}]}]
    cluster.put(STORAGE_CLASSES, {"metadata": {"name": "late"}, **late, "allowedTopologies": zones})
    cluster.put(
        STORAGE_CLASSES,
        {"metadata": {"name": "local"}, **late, "provisioner": "kubernetes.io/no-provisioner"},
    )
    yield cluster.start()
    cluster.assert_sound()


def using(*claims):
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]}


def claim(cluster, name, storage="late", **spec):
    body = {
        "metadata": {"name": name, "namespace": "shop", "annotations": {}},
        "spec": {"storageClassName": storage} | spec,
    }
    return cluster.put(CLAIMS, body)


def provision(cluster, name, zone):
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
    spec = {
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
        "csi": {"driver": "disks.example.com"},
    }
    cluster.put(VOLUMES, {"metadata": {"name": f"pv-{name}"}, "spec": spec})
    body = cluster.objects[CLAIMS][name]
    body["spec"]["volumeName"], body["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] = (
        f"pv-{name}",
        "yes",
    )
    cluster.put(CLAIMS, body)


def selected(cluster, name):
    return cluster.objects[CLAIMS][name]["metadata"]["annotations"].get(SELECTED_NODE)


def test_a_pod_waits_for_its_claim_and_then_goes_to_its_volume(cluster):
    cluster.pod("x", **using("data"))
    assert cluster.run().hold("x") == ("volume", "its PersistentVolumeClaim data does not exist")
    claim(cluster, "data", "")
    assert "not bound" in cluster.run().hold("x")[1]

    provision(cluster, "data", "c")
    assert cluster.run().placed() == {"x": "c"}


def test_pods_are_bound_only_once_their_shared_volume_is_provisioned(cluster):
    claim(cluster, "data")
    for name in "xy":
        cluster.pod(name, **using("data"))
    assert (cluster.run().start().run().placed(), selected(cluster, "data")) == ({}, "b")

    provision(cluster, "data", "b")
    assert cluster.run().placed() == {"x": "b", "y": "b"}


def test_a_provisioner_that_fails_gets_another_node(cluster):
    body = claim(cluster, "data")
    cluster.pod("x", **using("data"))
    cluster.run()
    del body["metadata"]["annotations"][SELECTED_NODE]
    cluster.put(CLAIMS, body)

    assert selected(cluster.run(), "data") == "c"


def test_volumes_in_two_zones_allow_no_node(cluster):
    for name in "bc":
        claim(cluster, name)
        provision(cluster, name, name)
    cluster.pod("x", **using("b", "c"))

    assert cluster.run().placed() == {}


def test_a_volume_s_zone_label_is_honoured(cluster):
    claim(cluster, "data")
    provision(cluster, "data", "a")
    cluster.put(
        VOLUMES,
        {"metadata": {"name": "pv-data", "labels": {"failure-domain.beta.kubernetes.io/zone": "z__c"}}},
    )
    cluster.pod("x", **using("data"))

    assert cluster.run().placed() == {"x": "c"}


def test_a_claim_for_one_pod_at_a_time(cluster):
    claim(cluster, "data", accessModes=["ReadWriteOncePod"])
    provision(cluster, "data", "a")
    for name in "xy":
        cluster.pod(name, **using("data"))
    assert cluster.run().placed() == {"x": "a"}

    cluster.remove(PODS, "x")
    assert cluster.run().placed() == {"y": "a"}


def test_a_node_attaches_no_more_volumes_than_its_driver_allows(cluster):
    drivers = [{"name": "disks.example.com", "allocatable": {"count": 2}}]
    cluster.put(CSI_NODES, {"metadata": {"name": "a"}, "spec": {"drivers": drivers}})
    for name in "xyz":
        claim(cluster, name)
        provision(cluster, name, "a")
        cluster.pod(name, **using(name))
    assert (cluster.run().placed(), cluster.hold("z")[0]) == ({"x": "a", "y": "a"}, "volume")

    cluster.remove(PODS, "x")
    assert cluster.run(11).placed() == {"y": "a", "z": "a"}


def test_choosing_among_existing_volumes_is_refused(cluster):
    claim(cluster, "data", "local")
    cluster.pod("x", **using("data"))

    assert (cluster.run().placed(), cluster.hold("x")[0]) == ({}, "unsupported")


def test_an_ephemeral_volume_s_claim_must_be_the_pod_s_own(cluster):
    body = claim(cluster, "x-scratch")
    provision(cluster, "x-scratch", "a")
    cluster.pod("x", volumes=[{"name": "scratch", "ephemeral": {}}])
    assert cluster.run().placed() == {}

    body["metadata"]["ownerReferences"] = [{"uid": cluster.pods["x"]["metadata"]["uid"]}]
    cluster.put(CLAIMS, body)
    assert cluster.run().placed() == {"x": "a"}


def test_a_claim_for_one_pod_passes_on_when_the_first_is_held_back(cluster):
    for name, modes in (("data", ["ReadWriteOncePod"]), ("logs", [])):
        claim(cluster, name, accessModes=modes)
        provision(cluster, name, "a")
    cluster.pod("x", cpu="99", **using("data", "logs"))
    cluster.pod("y", **using("data"))
    assert cluster.run().placed() == {}

    cluster.remove(CLAIMS, "logs")
    assert cluster.run().placed() == {"y": "a"}


def test_a_pod_that_grows_while_its_volume_is_provisioned_waits_for_room(cluster):
    claim(cluster, "data")
    cluster.pod("x", **using("data"))
    cluster.run().resize("x", "5")
    provision(cluster, "data", "b")

    assert cluster.run().placed() == {}


def test_a_change_is_compared_only_with_the_pods_that_it_can_affect(cluster):
    for name in ("shared", "own"):
        claim(cluster, name)
        provision(cluster, name, "a")
    for name in "xyz":
        cluster.pod(name, cpu="99", **using("shared"))
    cluster.run()
    for collection, name in ((PODS, "x"), (VOLUMES, "pv-own")):
        body = msgspec.convert(cluster.objects[collection][name], collection.kind)
        cluster.shim.update(Update(collection, [(body, False)]))

    assert cluster.shim._cache.stale.pods == {cluster.pods["x"]["metadata"]["uid"]}
