import json

import pytest
from support.kubernetes_objects import YUNIKORN, container, node, pod

from hindcast.core.kubernetes.describe import describe_node, describe_pod
from hindcast.core.kubernetes.sizes import pod_size, to_quantities
from hindcast.core.model.constraints import HostPort, PodTerm, Requirement, Spread, Taint, Toleration
from hindcast.core.model.events import encode_event

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SIDECAR = container("side", cpu="1") | {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("amounts", "quantities"),
    [
        ({"cpu": "250m", "memory": "1.1Gi"}, {"vcore": 250, "memory": 1181116007}),
        ({"cpu": "1n", "memory": "1181116006400m"}, {"vcore": 1, "memory": 1181116007}),
        ({"cpu": 2, "memory": "1e3", "disk": "1E"}, {"vcore": 2000, "memory": 1000, "disk": 10**18}),
        ({"cpu": 0.5, "hugepages-1Gi": "0", "memory": "1e99"}, {"vcore": 500, "memory": 2**63 - 1}),
    ],
)
def test_quantities_round_up(amounts, quantities):
    assert to_quantities(amounts) == quantities


@pytest.mark.parametrize("text", ["", "-1", "1KB", "lots", "1e9999"])
def test_a_bad_quantity_is_named(text):
    with pytest.raises(ValueError, match="is not a quantity of memory"):
        to_quantities({"memory": text})


@pytest.mark.parametrize(
    "spec",
    [
        {"containers": [container("x", cpu="1"), container("y", cpu="2")]},
        {"initContainers": [container("x", cpu="3"), container("y", cpu="2")]},
        {"initContainers": [SIDECAR], "containers": [container(cpu="2")]},
        {"initContainers": [SIDECAR, container("x", cpu="2")]},
        {"initContainers": [container("x", cpu="3"), SIDECAR]},
        {"overhead": {"cpu": "2"}},
        {"resources": {"requests": {"cpu": "3"}}},
    ],
)
def test_a_pod_is_as_large_as_its_largest_stage(spec):
    assert pod_size(pod("p", **spec)) == {"vcore": 3000, "pods": 1}


@pytest.mark.parametrize(
    ("wanted", "resize", "size"), [("3", "", 3000), ("1", "", 2000), ("3", "Infeasible", 2000)]
)
def test_during_a_resize_the_larger_size_counts_unless_it_cannot_happen(wanted, resize, size):
    granted = {"name": "main", "resources": {"requests": {"cpu": "2"}}}
    status = {"containerStatuses": [granted], "conditions": [{"type": "PodResizePending", "reason": resize}]}

    assert pod_size(pod("p", cpu=wanted, status=status))["vcore"] == size


@pytest.mark.parametrize(
    ("labels", "annotations", "named"),
    [
        ({}, {}, ("yunikorn-shop-autogen", None, "nobody")),
        ({"spark-app-selector": "s", "queue": "q"}, {}, ("s", "q", "nobody")),
        (
            {"applicationId": "old", "queue": "q"},
            {f"{YUNIKORN}app-id": "a", f"{YUNIKORN}queue": "r"},
            ("a", "r", "nobody"),
        ),
        ({"applicationId": "a-uniqueautogen", f"{YUNIKORN}username": "bo"}, {}, ("a-uid-p", None, "bo")),
        ({"applicationId": "a"}, {f"{YUNIKORN}user.info": json.dumps({"user": "ana"})}, ("a", None, "ana")),
        (
            {"applicationId": "a", f"{YUNIKORN}username": "bo"},
            {f"{YUNIKORN}user.info": "{"},
            ("a", None, "nobody"),
        ),
    ],
)
def test_application_queue_and_user(labels, annotations, named):
    seen = describe_pod(pod("p", meta={"labels": labels, "annotations": annotations}))

    assert (seen.app, seen.queue, seen.user) == named


def test_constraints_keep_only_what_can_rule_a_node_out():
    web = {"matchLabels": {"role": "web"}}
    rules = describe_pod(
        pod(
            "p",
            meta={"labels": {"hash": "abc"}},
            containers=[container() | {"ports": [{"hostPort": 80}, {"containerPort": 81}]}],
            initContainers=[container("init") | {"ports": [{"hostPort": 82}]}],
            tolerations=[{"operator": "Exists"}, {"key": "k"}, {"key": "soft", "effect": "PreferNoSchedule"}],
            affinity={
                "nodeAffinity": {
                    REQUIRED: {
                        "nodeSelectorTerms": [
                            {},
                            {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]},
                        ]
                    }
                },
                "podAntiAffinity": {
                    REQUIRED: [{"topologyKey": "zone", "labelSelector": web, "namespaceSelector": {}}]
                },
            },
            topologySpreadConstraints=[
                {"topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": web},
                {
                    "topologyKey": "zone",
                    "whenUnsatisfiable": "DoNotSchedule",
                    "labelSelector": web,
                    "matchLabelKeys": ["hash"],
                },
            ],
        )
    ).constraints

    is_web = Requirement("role", values=("web",))
    assert rules.node_affinity == ((Requirement("gpu", "Exists"),),)
    assert rules.tolerations == (Toleration(), Toleration("k", ""))
    assert rules.host_ports == (HostPort(80),)
    assert rules.pod_anti_affinity == (PodTerm("zone", (is_web,), namespace_selector=()),)
    assert rules.spread == (Spread("zone", (is_web, Requirement("hash", values=("abc",)))),)


@pytest.mark.parametrize(("owner", "required"), [("DaemonSet", "n1"), ("ReplicaSet", None)])
def test_only_a_daemon_set_requires_its_node(owner, required):
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [pin]}}}

    assert (
        describe_pod(pod("p", meta={"ownerReferences": [{"kind": owner}]}, affinity=affinity)).required_node
        == required
    )


def test_environment_arguments_and_annotations_are_not_kept():
    secretive = container(cpu="1") | {"env": [{"name": "TOKEN", "value": "s3cret"}], "args": ["s3cret"]}

    assert b"s3cret" not in encode_event(
        describe_pod(pod("p", containers=[secretive], meta={"annotations": {"a": "s3cret"}}))
    )


def test_a_node():
    taints = [{"key": "gpu", "effect": "NoSchedule"}, {"key": "dear", "effect": "PreferNoSchedule"}]
    seen = describe_node(node("n", labels={"zone": "a"}, spec={"unschedulable": True, "taints": taints}))

    assert (seen.capacity, seen.labels) == ({"vcore": 4000, "pods": 110}, {"zone": "a"})
    assert (seen.taints, seen.cordoned) == ((Taint("gpu"),), True)
