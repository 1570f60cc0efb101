"""The `pods` invariant: allocations against a pod list and against a dump's copy of the shim's cache."""

from datetime import timedelta

import pytest
from support.importing import (
    START,
    Imported,
    console,
    dump,
    dump_of,
    idle,
    on_node,
    placed,
    started,
    truth_of,
)
from support.kubernetes_objects import listed

from hindcast.core.errors import InputError
from hindcast.core.forensics.coverage import coverage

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
