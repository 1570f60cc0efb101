"""Every pod that waits has one reason, and `explain` leads with the same."""

import json

import pytest
from msgspec.structs import replace
from support.command import hindcast
from support.constraints import WEB, on, pod, taint
from support.kubernetes_objects import node_json, pod_json
from support.paths import DATA
from support.scheduling import Run, configure, cores, read_scenario

from hindcast import InputError, explain, import_files, waiting
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.waiting import waiting_pods
from hindcast.core.explain.waits import wait_of
from hindcast.core.history import History
from hindcast.core.model.config import Limit, QueueSpec
from hindcast.core.model.constraints import Constraints, PodTerm, Taint
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.model.events.notes import SlotNote, Topic
from hindcast.core.model.events.observations import Covered, Noted, PodDisputed
from hindcast.core.rules.autoscaling import unschedulable
from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.log.recorder import Recorder

NODES = [r.AddNode(name, cores(4), {"host": name}) for name in ("n1", "n2")]
APP = r.AddApp("app", "root.q", "ana", ("dev",))
HALF_FULL = [on("n1", size=2), on("n2", size=2)]
OTHER_APP = [replace(APP, app="other"), replace(on("n1"), app="other")]


def played(queue, *requests, wait_s=0):
    return Run().at(0, configure({"name": "q"} | queue), *NODES, APP, *requests).at(wait_s, r.Wait())


def rows(run):
    return {row.alloc_key: row for row in waiting_pods(ExplainContext(run.history, run.history.violations()))}


def limit(**settings):
    return {"limits": [{"limit": "cap", **settings}]}


@pytest.mark.parametrize(
    ("queue", "requests", "reason", "words"),
    [
        (
            {"resources": {"max": {"vcore": 2}}},
            [on("n1", size=2), pod()],
            "queue_max",
            "resources.max of root.q",
        ),
        ({"resources": {"max": {"vcore": 2}}}, [pod(size=9)], "queue_max", "needs 9 vcore"),
        ({"maxapplications": 1}, [*OTHER_APP, pod()], "max_applications", "no slot is free"),
        (limit(users=["ana"], maxapplications=1), [*OTHER_APP, pod()], "user_limit", "for user ana"),
        (limit(users=["ana"], maxresources={"vcore": 1}), [pod(size=2)], "user_limit", "for user ana"),
        (limit(groups=["dev"], maxresources={"vcore": 1}), [pod(size=2)], "group_limit", "for group dev"),
        ({}, [pod(size=9)], "too_large", "large"),
        ({}, [pod(size=5, node_affinity=())], "too_large", "large"),
        (
            {},
            [taint("n1", Taint("gpu")), r.UpdateNode("n2", cores(1)), pod(size=2)],
            "constraints",
            "gpu:NoSchedule",
        ),
        (
            {},
            [
                on("n1", "web", size=4),
                on("n2", "web", size=4),
                pod(pod_anti_affinity=(PodTerm("host", WEB),)),
            ],
            "constraints",
            "pods with role=web",
        ),
        ({}, [replace(pod(), required_node="n9")], "constraints", "must run on n9"),
        ({}, [r.DrainNode("n1"), r.DrainNode("n2"), pod()], "constraints", "drained"),
        ({}, [*HALF_FULL, pod(size=3)], "no_room", "No node"),
        ({}, [on("n1", size=4), on("n2", size=4), pod()], "no_room", "The cluster is full"),
        ({}, [on("n1", size=4), taint("n2", Taint("gpu")), pod()], "no_room", "No node"),
        (
            {},
            [replace(pod("ph", size=9), placeholder=True, task_group="g"), replace(pod(), task_group="g")],
            "gang",
            "placeholder",
        ),
    ],
)
def test_the_first_reason_that_holds(queue, requests, reason, words):
    run = played(queue, *requests)
    row, wait = rows(run)["pod"], wait_of(ExplainContext(run.history, []), run.partition.pods["pod"])
    assert (row.reason, wait.reason, row.leak, row.deadlock) == (reason, reason, False, False)
    assert words in row.detail
    assert words in wait.reasons[0].text


def test_a_reservation_holds_both_its_ask_and_those_that_would_fit():
    run = played({}, on("n1", size=2), on("n2", size=3), pod("big", size=3), wait_s=9).at(10, pod(size=2))
    assert [(row.reason, row.detail) for row in rows(run).values()] == [
        ("reserved", "It has reserved n1, and waits for room there."),
        ("reserved", "n1 has room for it, but is reserved for another pod."),
    ]


def test_a_member_waits_behind_an_earlier_one_that_no_node_takes():
    first, second = (
        replace(ask, task_group="g") for ask in (pod("first", node_affinity=()), pod(avoided_nodes=("n1",)))
    )
    run = played({}, replace(pod("ph"), placeholder=True, task_group="g"), first, second)
    wait = wait_of(ExplainContext(run.history, []), run.partition.pods["pod"])
    assert (wait.reason, "only the first such member, first, is tried" in wait.reasons[0].text) == (
        "gang",
        True,
    )


def jobs(first, then, count=2):
    """Applications that each place `first`, and then ask for more."""
    apps = [replace(APP, app=f"job-{n}") for n in range(count)]
    pods = [replace(ask, app=app.app, key=f"{app.app}-{ask.key}") for ask in (first, then) for app in apps]
    return [*apps, *pods[:count], *[r.Schedule()] * count, *pods[count:]]


DRIVER, EXECUTOR = replace(pod("driver"), originator=True), pod("executor", size=2)
PLACEHOLDER = replace(pod("first", size=3), placeholder=True, task_group="g")
SMALL_QUEUE = {"resources": {"max": {"vcore": 3}}}


@pytest.mark.parametrize(
    ("queue", "requests", "deadlock"),
    [
        (SMALL_QUEUE, jobs(DRIVER, EXECUTOR), True),
        ({}, jobs(PLACEHOLDER, replace(PLACEHOLDER, key="second")), True),
        # These all have a way out: a pod that will end frees enough.
        (SMALL_QUEUE, jobs(replace(DRIVER, originator=False), EXECUTOR), False),
        (SMALL_QUEUE, jobs(DRIVER, pod("twin"), count=3), False),
        (SMALL_QUEUE, [on("n1"), *jobs(DRIVER, EXECUTOR, count=1)], False),
        ({}, [on("n1", size=3), *jobs(PLACEHOLDER, replace(PLACEHOLDER, key="second"), count=1)], False),
    ],
)
def test_a_deadlock_is_called_one(queue, requests, deadlock):
    run = played(queue, *requests)
    assert {row.deadlock for row in rows(run).values()} == {deadlock}
    wait = wait_of(ExplainContext(run.history, []), run.partition.pods[next(iter(rows(run)))])
    assert ("deadlock" in " ".join(wait.reasons[0].details)) == deadlock


def test_the_command_names_a_leak_and_the_next_question(tmp_path):
    log = tmp_path / "log.db"
    with Recorder(log) as recorder:
        scenario = read_scenario(DATA / "incidents/YUNIKORN-3530.gang-timeout.jsonl")
        Scheduler(recorder.history, ["YUNIKORN-3530"]).play(scenario)
    (row,) = json.loads(hindcast("waiting", log, "--json").stdout)
    assert (row["alloc_key"], row["app_id"], row["queue"]) == ("pod-1", "app-2", "root.parent.leaf")
    assert (row["reason"], row["leak"], row["seconds"]) == ("max_applications", True, 220)
    assert row["violations"] == [explain(log, "pod-1").objects[0].waits[0].reasons[0].violations[0].id]
    shown = hindcast("waiting", log).stdout
    assert "A leak is the cause." in shown
    assert shown.endswith(f"hindcast explain {log} pod-1\n")
    assert hindcast("waiting", log, "--at", 1).stdout.startswith("No pod was waiting")


# Imports

IMPORTED = [
    Covered(("app.allocated",)),
    d.Started("yunikorn"),
    d.QueueSet("root"),
    d.QueueSet("root.q"),
    d.NodeAdded("n1", cores(4)),
    d.AppAdded("app", "root.q", "ana"),
    d.AppStateChanged("app", "Accepted"),
]
ASKED, PLACED = d.AskAdded("p", "app", cores(3)), d.Allocated("p", "app", "n1")
SEEN = PodSeen("p", "shop", "web-0", app="app", scheduler="yunikorn", constraints=Constraints())
TAINTED = NodeSeen("n1", labels={}, taints=(Taint("gpu"),))


def said(text, key="p", topic=Topic.WAITING):
    return Noted(topic.value, text, "app", key=key)


def imported(log, *events):
    with Recorder(log) as recorder:
        history: History = recorder.history
        for second, event in enumerate([*IMPORTED, *events], 1):
            history.record(second * 10**9, event)
            history.end_step()
    return log


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        ([replace(SEEN, hold="scheduling_gate")], "scheduling_gate"),
        ([replace(SEEN, hold="rejected", phase="Failed")], "rejected"),
        ([SEEN], "unknown"),
        ([replace(SEEN, scheduler="default-scheduler")], "other_scheduler"),
        ([replace(SEEN, scheduler="default-scheduler", detail="0/1 nodes: 1 Insufficient cpu.")], "no_room"),
        ([SEEN, ASKED, PLACED], "binding"),
        ([replace(SEEN, claims=("data",)), ASKED, PLACED], "volume"),
        ([SEEN, ASKED, PLACED, said("connection refused", topic=Topic.BIND_FAILED)], "bind_failed"),
        ([replace(SEEN, node="n1"), ASKED, PLACED], None),
        ([SEEN, TAINTED, ASKED], "constraints"),
        # With one side of a constraint unknown, it is not held against the pod.
        ([TAINTED, ASKED], "unknown"),
        ([replace(SEEN, node_selector={"pool": "a"}), ASKED], "unknown"),
        ([ASKED, said("failed plugin: 'TaintToleration'\nnode(s) had untolerated taint")], "constraints"),
        (
            [
                d.NodeAdded("n2", cores(3)),
                d.NodeCharged("f", "n2", cores(1), foreign=True),
                ASKED,
                d.Reserved("p", "app", "n2"),
            ],
            "reserved",
        ),
        ([ASKED, said("Request 'p' does not fit in queue 'root.q'")], "queue_max"),
        ([ASKED, said(SlotNote.NO_USER_SLOT.value, key=None)], "user_limit"),
        (
            [
                ASKED,
                *(said(note.value, key=None) for note in (SlotNote.NO_USER_SLOT, SlotNote.USER_SLOT_FREE)),
            ],
            "unknown",
        ),
    ],
)
def test_an_import_gives_the_reason_that_its_evidence_supports(tmp_path, events, reason):
    log = imported(tmp_path / "log.db", *events)
    expected = [reason] if reason else []
    assert [row.reason for row in waiting(log)] == expected
    assert [wait.reason for wait in explain(log, "p").objects[0].waits] == expected


def test_a_user_quota_that_only_a_group_has_is_the_groups(tmp_path):
    interns = Limit(groups=("interns",), max_resources=cores(1))
    limited = [d.Configured(""), d.QueueSet("root.q", QueueSpec(limits=(interns,)))]
    remark = said("Request 'p' exceeds the available user quota")
    log = imported(tmp_path / "log.db", *limited, replace(SEEN, groups=("interns",)), ASKED, remark)
    assert [(row.reason, "for group interns" in row.detail) for row in waiting(log)] == [
        ("group_limit", True)
    ]
    assert "for group interns" in explain(log, "p").objects[0].waits[0].reasons[0].text


def test_a_gangs_first_pod_waits_for_what_holds_its_placeholders(tmp_path):
    placeholder = d.AskAdded("ph", "app", cores(9), task_group="g", placeholder=True)
    log = imported(tmp_path / "log.db", said("", topic=Topic.ORIGINATOR), placeholder)
    assert [(row.alloc_key, row.reason) for row in waiting(log)] == [("p", "gang"), ("ph", "too_large")]
    causes = [reason.cause for reason in explain(log, "p").objects[0].waits[0].reasons]
    assert (causes[0], causes[-1]) == ("not-sent", "too-large")


def test_room_that_is_held_for_a_pod_that_does_not_run_is_a_leak(tmp_path):
    gone = PodDisputed("p", "the pod list has no such pod", "app", "n1")
    log = imported(tmp_path / "log.db", ASKED, PLACED, gone, replace(ASKED, key="next"))
    assert [(row.alloc_key, row.reason, row.leak) for row in waiting(log)] == [("next", "no_room", True)]
    assert explain(log, "next").objects[0].waits[0].reasons[0].leak


def test_a_pod_that_only_kubernetes_knows_is_named_three_ways(tmp_path):
    gated = pod_json("gated", schedulingGates=[{"name": "example.com/hold"}])
    twins = [pod_json("twin", cpu="9", meta={"namespace": space, "uid": space}) for space in ("shop", "bank")]
    (tmp_path / "all.json").write_text(
        json.dumps({"kind": "List", "items": [node_json("n1"), gated, *twins]})
    )
    import_files(tmp_path / "all.json", log := tmp_path / "log.db")
    assert [(row.namespace, row.pod, row.reason) for row in waiting(log)] == [
        ("shop", "gated", "scheduling_gate"),
        ("bank", "twin", "too_large"),
        ("shop", "twin", "too_large"),
    ]
    for name in ("shop/gated", "gated", "uid-gated"):
        (told,) = explain(log, name).objects
        assert (told.status, "example.com/hold" in told.waits[0].reasons[0].text) == ("not sent", True)
    with pytest.raises(InputError, match="may mean 'bank/twin' or 'shop/twin'"):
        explain(log, "twin")


# Autoscaling


def test_only_asks_that_their_limits_would_let_run_call_for_more_nodes():
    pinned, member = (
        replace(pod("pinned", size=5), required_node="n1"),
        replace(pod("member"), task_group="g"),
    )
    asks = [pod("a", size=9), pinned, pod("over", size=7), pod("b", size=6), member]
    placeholder = replace(pod("ph", size=9), placeholder=True, task_group="g", priority=1)
    run = played({"resources": {"max": {"vcore": 29}}}, *asks, placeholder)
    assert [ask.key for ask in unschedulable(run.partition)] == ["ph", "a", "b"]
    assert unschedulable(played({"maxapplications": 1}, *OTHER_APP, pod(size=9)).partition) == []
