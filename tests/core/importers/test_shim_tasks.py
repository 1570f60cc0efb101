"""What the shim's lines say of pods that the core has no ask for, or that are not bound."""

from support.importing import Imported, asked, console, idle, line, on_node, placed, started

from hindcast.core.forensics.coverage import coverage
from hindcast.core.model.events.cluster import PodSeen


def added(seconds, key, app="app"):
    return line(seconds, "task added", appID=app, taskID=key, taskState="New")


def task(seconds, key, state):
    return line(
        seconds, "Task state transition", app="app", task=key, taskAlias=f"ns/pod-{key}", destination=state
    )


def holds(*lines):
    pods = Imported(console([*started(), *lines])).history.state.cluster.pods
    return {key: real.seen.hold for key, real in pods.items()}


GANG = [
    added(1, "driver"),
    line(2, "app has taskGroups defined, trying to reserve resources for gang members", appID="app"),
    added(2, "ph"),
    task(3, "ph", "Pending"),
    asked(3, "ph", placeholder=True),
    added(4, "executor"),
]
FAILED_BIND = [
    task(1, "p", "Pending"),
    *placed(1, "p"),
    line(2, "bind pod to node failed", taskID="p", error="connection refused"),
    task(2, "p", "Failed"),
    on_node(2, "node allocation removed", "p"),
]


def test_a_pod_that_passes_through_adds_nothing_and_a_log_is_no_pod_list():
    imported = Imported(
        console([*started(), added(1, "p"), task(3, "p", "Pending"), *placed(3, "p"), idle(60)])
    )

    assert (imported.of_type(PodSeen), imported.partition.pods["p"].spec.pod) == ([], "pod-p")
    assert not coverage(imported.records, 0).pods


def test_a_gangs_members_are_held_until_they_are_sent_or_the_shim_restarts():
    assert holds(*GANG, idle(20)) == {"driver": "gang", "executor": "gang"}
    assert holds(*GANG, task(20, "driver", "Pending"), task(20, "executor", "Completed")) == {"driver": ""}
    assert holds(*GANG, idle(20), *started(60)) == {}


def test_a_pod_that_stays_in_the_shim_for_no_stated_reason_is_known():
    assert holds(added(1, "p"), idle(3)) == {}
    assert holds(added(1, "p"), idle(20)) == {"p": None}


def test_the_pods_of_a_rejected_application_carry_its_reason():
    rejection = line(
        2, "Failed to add application to partition (placement rejected)", applicationID="big", error="no"
    )
    state = Imported(console([*started(), added(1, "p", "big"), rejection])).history.state

    assert (state.cluster.pods["p"].seen.hold, state.cluster.pods["p"].seen.detail) == ("rejected", "no")


def test_an_allocated_pod_waits_for_its_volumes_until_it_is_bound():
    binding = [task(1, "p", "Pending"), *placed(1, "p"), task(1, "p", "Allocated")]
    binding.append(line(1, "Binding Pod Volumes", podName="pod-p"))

    assert holds(*binding) == {"p": "volume"}
    assert holds(*binding, task(9, "p", "Bound")) == {"p": ""}


def test_a_pod_that_comes_back_as_placed_after_a_failed_bind_is_suspected():
    again = [task(40, "p", "Pending"), task(40, "p", "Scheduling")]
    recovered = [on_node(40, "node allocation processed", "p"), on_node(40, "added existing allocation", "p")]

    def rules(*lines):
        return [(v.rule, v.certainty) for v in Imported(console([*started(), *lines, idle(99)])).violations]

    assert holds(*FAILED_BIND) == {"p": "bind_failed"}
    assert rules(*FAILED_BIND, *again, *recovered) == [("unbound", "suspected")]
    assert rules(*FAILED_BIND, *again, *placed(40, "p"), task(41, "p", "Bound")) == []
