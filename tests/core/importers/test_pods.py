"""The `pods` invariant: what the scheduler counts, against a pod list, a watch and the shim's cache."""

from datetime import timedelta

import msgspec
import pytest
from support.importing import (
    START,
    Imported,
    console,
    dump,
    dump_of,
    idle,
    line,
    ns,
    on_node,
    placed,
    started,
    truth_of,
)
from support.kubernetes_objects import listed

from hindcast.core.errors import InputError
from hindcast.core.forensics.coverage import coverage
from hindcast.core.forensics.findings import findings
from hindcast.core.importers.kubernetes.cluster_events import SawClusterSource, saw_pod
from hindcast.core.kubernetes.objects import PodObject

RUNNING = [*started(), *placed(1, "a"), *placed(1, "b"), *placed(1, "c")]


def pod(uid, phase="Running", node="n1"):
    return {
        "metadata": {
            "uid": uid,
            "name": f"pod-{uid}",
            "namespace": f"ns-{uid}",
            "creationTimestamp": (START + timedelta(seconds=20)).isoformat(),
        },
        "spec": {"nodeName": node, "schedulerName": "yunikorn"},
        "status": {"phase": phase},
    }


def pod_list(*pods):
    return listed(*pods)


def disputed(*sources):
    return {v.alloc_key: v.certainty for v in Imported(*sources).violations if v.invariant == "pods"}


def test_a_list_that_agrees_only_names_the_pods():
    imported = Imported(console([*RUNNING, idle(900)]), pod_list(pod("a"), pod("b"), pod("c")))

    assert (imported.violations, imported.partition.pods["a"].spec.pod) == ([], "pod-a")
    assert coverage(imported.records, 0).pods


@pytest.mark.parametrize(("end", "certainty"), [(100, "suspected"), (900, "proven")])
def test_a_pod_that_ended_or_runs_elsewhere(end, certainty):
    listed = pod_list(pod("a"), pod("b", "Succeeded"), pod("c", node="n2"))
    assert disputed(console([*RUNNING, idle(end)]), listed) == {"b": certainty, "c": certainty}


def test_an_absent_pod_is_proven_only_if_the_list_cannot_be_newer_than_the_capture():
    released = on_node(60, "node allocation removed", "b")

    assert disputed(console([*RUNNING, idle(900)]), pod_list(pod("a"), pod("b"))) == {"c": "suspected"}
    assert disputed(console([*RUNNING, released, idle(900)]), pod_list(pod("a"), pod("b"))) == {"c": "proven"}


def test_a_list_says_nothing_about_other_namespaces_or_later_pods():
    assert disputed(console([*RUNNING, idle(900)]), pod_list(pod("a"))) == {}
    assert disputed(console([*RUNNING, *placed(50, "d"), idle(900)]), pod_list(*map(pod, "abc"))) == {}


def test_a_list_without_times_is_refused():
    with pytest.raises(InputError, match="no pod has a timestamp"):
        pod_list({"metadata": {"uid": "a"}})


def test_the_shims_cache_proves_a_ghost_when_two_dumps_minutes_apart_agree():
    (ghost, _), *real = truth_of("healthy-master")["live"].items()
    first = dump_of("healthy-master")
    first["rmDiagnostics"] = {
        "cache": {"pods": {f"ns/{key}": {"uid": key, "nodeName": node} for key, node in real}}
    }
    second = first | {"timestamp": first["timestamp"] + 600 * 10**9}

    assert disputed(dump(first)) == {ghost: "suspected"}
    assert disputed(dump(first), dump(second)) == {ghost: "proven"}


def rules(*sources):
    return {v.alloc_key: (v.rule, v.certainty, v.healed_idx is None) for v in Imported(*sources).violations}


def at(seconds, listed_pod, **spec):
    """The pod, with a condition that changed then."""
    ready = {
        "type": "Ready",
        "status": "True",
        "lastTransitionTime": (START + timedelta(seconds=seconds)).isoformat(),
    }
    return listed_pod | {
        "status": listed_pod["status"] | {"conditions": [ready]},
        "spec": listed_pod["spec"] | spec,
    }


def watch(*changes):
    events = (
        saw_pod(ns(seconds), "watch", msgspec.convert(about, PodObject), deleted)
        for seconds, about, deleted in changes
    )
    return [SawClusterSource(ns(0), "watch", "", "Kubernetes watch"), *events]


def test_a_pod_that_ended_after_the_log_is_no_finding():
    assert (
        rules(console([*RUNNING, idle(600)]), pod_list(pod("a"), at(900, pod("b", "Failed")), pod("c"))) == {}
    )


@pytest.mark.parametrize(("listed_at", "certainty"), [(100, "suspected"), (800, "proven")])
def test_a_running_pod_without_an_allocation(listed_at, certainty):
    listed = pod_list(at(listed_at, pod("a")), *map(pod, "bcd"))

    assert rules(console([*RUNNING, idle(900)]), listed) == {"d": ("uncounted", certainty, True)}
    assert rules(console([*RUNNING[4:], idle(900)]), listed) == {}  # it may be older than a late start


def test_another_schedulers_pod_is_missed_only_by_versions_that_count_them():
    listed = pod_list(*map(pod, "abc"), at(20, pod("d"), schedulerName="default-scheduler"))

    def under(version):
        return rules(console([line(0, f"Build info: version={version} x"), *RUNNING, idle(100)]), listed)

    assert (under("1.6.3"), under("1.7.0")) == ({}, {"d": ("uncounted-foreign", "suspected", True)})


def test_the_pods_of_a_node_that_came_back_are_one_finding():
    removal = [line(50, "node removal: allocation removed", nodeID="n1", allocationKey=key) for key in "abc"]
    removal.append(line(50, "Updated available resources from removed node", nodeID="n1"))
    lines = console([*RUNNING, *removal, started(55)[1], idle(200)])
    (finding,) = findings(Imported(lines, pod_list(at(150, pod("a")), pod("b"), pod("c"))).violations)

    assert sorted(v.alloc_key for v in finding.violations) == ["a", "b", "c"]


def test_an_allocation_that_is_never_bound_unless_it_waits_for_a_volume():
    claim = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
    listed = pod_list(
        at(100, pod("a")), pod("b", "Pending", ""), at(20, pod("c", "Pending", ""), volumes=claim)
    )

    assert rules(console([*RUNNING, idle(200)]), listed) == {"b": ("unbound", "suspected", True)}


def test_a_watch_proves_both_directions_and_sees_them_end():
    changes = [(20, pod(key), False) for key in "abcd"] + [(30, pod("a"), True), (500, pod("b"), False)]
    lines = [*RUNNING, *placed(450, "e"), *placed(600, "f")]

    assert rules(console(lines), watch(*changes)) == {
        "a": ("disputed", "proven", True),
        "d": ("uncounted", "proven", True),
    }
    released = on_node(700, "node allocation removed", "a")
    ended = rules(console([*lines, released]), watch(*changes, (650, pod("d", "Succeeded"), False)))
    assert ended == {"a": ("disputed", "proven", False), "d": ("uncounted", "proven", False)}


def test_a_watch_that_has_fallen_silent_proves_nothing_runs():
    lines = [*RUNNING, on_node(100, "node allocation removed", "a"), idle(900)]
    assert rules(console(lines), watch(*((20, pod(key), False) for key in "abc"))) == {}


def test_occupied_is_compared_with_the_list_where_a_dump_gives_only_its_sum():
    node = {"nodeID": "n1", "capacity": {"vcore": 4000}, "allocated": {"vcore": 500}}
    held = {"allocationKey": "a", "applicationId": "app", "nodeId": "n1", "resource": {"vcore": 500}}
    app = {
        "applicationID": "app",
        "applicationState": "Running",
        "allocations": [held],
        "usedResource": {"vcore": 500},
    }
    listed = pod_list(at(90, pod("a")), at(20, pod("d"), schedulerName="default-scheduler"))

    def with_occupied(occupied):
        nodes = [{"nodesInfo": [node | {"occupied": occupied, "allocations": [held]}]}]
        return rules(dump({"timestamp": ns(100), "nodes": nodes, "applications": [app]}), listed)

    assert with_occupied({"pods": 1}) == {}
    assert with_occupied({"pods": 2}) == {None: ("occupied", "suspected", True)}


def test_an_empty_application_that_keeps_its_slot():
    accepted = line(1, "Application state transition", appID="app", destination="Accepted")
    emptied = [
        *started(),
        accepted,
        *placed(1, "ph", placeholder=True),
        on_node(5, "node allocation removed", "ph"),
    ]

    assert rules(console([*emptied, idle(10)])) == {}
    assert rules(console([*emptied, idle(100)])) == {None: ("empty-holds-slot", "suspected", True)}
    assert rules(console([*emptied, idle(1000)])) == {None: ("empty-holds-slot", "proven", True)}
