import base64
import gzip
import time

import pytest
from support.capturing import HEALTHY, rows, running_capture
from support.control_plane import node, pod
from support.fake_kubelet import scheduler_pod
from support.waiting import eventually

from hindcast import InputError, capture, replay, verify
from hindcast.store.kubernetes import watch
from hindcast.store.sources.capture import recording, watches

PLACED = "select pod, node_id from allocations order by pod"


def bound(name):
    return pod(name, spec={"nodeName": "n"}, cpu="1")


def queues(leaf):
    return f"partitions:\n- name: default\n  queues: [{{name: root, submitacl: '*', queues: [{{name: {leaf}}}]}}]\n"


def configmap(name, leaf=None, written="2020-01-01T00:00:00Z", **data):
    about = {"name": name, "namespace": "yunikorn", "creationTimestamp": written}
    return {"metadata": about, "data": data | ({"queues.yaml": queues(leaf)} if leaf else {})}


def configs(log):
    return [text for (text,) in rows(log, "select body ->> 'config' from events where type = 'configured'")]


def test_any_cluster_is_followed_through_a_410_a_429_and_a_restart_of_the_recorder(api, kubeconfig, log):
    api.put("nodes", node("n"))
    api.put("pods", bound("a"))
    with running_capture(None, log, kubeconfig=kubeconfig) as run:
        eventually(lambda: run.status.sources["pod_events"].heard_at_s)
        api.refusals = [429]
        api.restart(lambda: (api.delete("pods", "a"), api.put("pods", bound("b"))))
        eventually(lambda: rows(log, PLACED) == [("b", "n")])
    assert "the watch of Kubernetes' pods was interrupted" in [gap.reason for gap in run.result.gaps]
    assert run.status.gaps["cluster"] == 2

    eventually(lambda: time.time_ns() > rows(log, "select max(at_ns) from events")[0][0] + 10**9)
    api.delete("pods", "b")
    api.put("pods", bound("c"))
    with running_capture(None, log, kubeconfig=kubeconfig) as run:
        eventually(lambda: run.status.sources["pods"].heard_at_s)
    assert (rows(log, PLACED), replay(log).violations) == ([("c", "n")], [])
    assert [gap.reason for gap in run.result.gaps] == ["nothing was heard from Kubernetes for this time"]

    with pytest.raises(InputError, match="holds only Kubernetes' objects"):
        capture(None, log, kubeconfig=kubeconfig, scheduler_pod="yunikorn/yunikorn-scheduler")


def test_a_long_break_is_a_gap_even_if_the_watch_goes_on(api, kubeconfig, log, monkeypatch):
    monkeypatch.setattr(watches, "LONG_BREAK_SECONDS", 0.05)
    monkeypatch.setattr(watch, "WATCH_SECONDS", 0)
    with running_capture(None, log, kubeconfig=kubeconfig) as run:
        health = run.status.sources["pods"]
        eventually(lambda: health.heard_at_s)
        api.forbidden = {"pods"}
        eventually(lambda: health.failures > 3)
        api.put("pods", bound("late"))
        api.forbidden = set()
        eventually(lambda: health.records)
    assert run.status.gaps["cluster"] == 1
    assert sum(kind == "pods" and "watch" not in query for kind, query in api.asked) == 2, "no new list"
    assert sum("pods is forbidden" in warning for warning in run.warnings) == 1


def test_the_newest_of_a_pods_events_says_why_it_waits_and_no_secret_is_stored(api, kubeconfig, log):
    waiting = pod("a", cpu="1")
    waiting["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": "hunter2"}], "args": ["hunter2"]}
    api.put("pods", waiting)
    for name, minute in (("newer", 2), ("older", 1)):
        about = {"kind": "Pod", "namespace": "default", "name": "a", "uid": "uid-a"}
        event = {
            "reason": "FailedScheduling",
            "message": name,
            "lastTimestamp": f"2020-01-01T00:0{minute}:00Z",
        }
        api.put("events", {"metadata": {"name": name}, "involvedObject": about, **event})
    with running_capture(None, log, kubeconfig=kubeconfig) as run:
        eventually(lambda: run.status.sources["pod_events"].heard_at_s)
    assert rows(log, "select pod, detail from pods") == [("a", "newer")]
    assert b"hunter2" not in log.read_bytes()


def test_the_queue_configmaps_are_followed_as_yunikorn_reads_them(api, yunikorn, kubeconfig, log):
    packed = {"queues.yaml.gz": base64.b64encode(gzip.compress(queues("packed").encode())).decode()}
    api.put("configmaps", configmap("yunikorn-defaults", "helm"))
    api.put("configmaps", configmap("another", "never"))
    yunikorn.produce(HEALTHY[:50])
    with running_capture(yunikorn.url, log, kubeconfig=kubeconfig, scheduler_pod="none") as run:
        eventually(lambda: run.status.sources.get("configmaps") and run.status.sources["configmaps"].records)
        eventually(lambda: sum("watch" in query for kind, query in api.asked if kind == "configmaps") >= 2)
        api.put("configmaps", configmap("yunikorn-configs", "ours"))
        api.put("configmaps", configmap("yunikorn-configs", "ours", **{"log.level": "DEBUG"}))
        api.put("configmaps", configmap("yunikorn-configs", "not.valid"))
        api.put("configmaps", configmap("yunikorn-configs", "plain") | {"binaryData": packed})
        api.put(
            "configmaps",
            configmap("yunikorn-configs", "later", **{"service.enableConfigHotRefresh": "false"}),
        )
        api.delete("configmaps", "yunikorn-configs")
        eventually(lambda: run.status.sources["configmaps"].records == 7)

    assert configs(log) == [queues(leaf) for leaf in ("helm", "ours", "packed", "helm")]
    assert rows(log, "select min(idx) from events where type = 'configured'")[0][0] < 5, "from the start"
    (warning,) = run.warnings
    assert "YuniKorn will ignore this configuration" in warning and "not.valid" in warning


def test_what_may_not_be_read_is_named_and_the_rest_is_recorded(api, kubeconfig, log):
    api.put("pods", scheduler_pod("n"))
    api.forbidden = {"events", "configmaps", "log"}
    with running_capture(None, log, kubeconfig=kubeconfig) as run:
        eventually(lambda: run.status.sources["pod_events"].failure)
    assert "log is forbidden. This log will hold only Kubernetes' objects" in run.warnings[0]
    assert sorted(run.result.missing) == ["configmaps", "pod_events"]
    assert len(rows(log, PLACED)) == 1


def test_an_api_server_that_refuses_us_is_an_error_on_a_new_log(api, kubeconfig, log, monkeypatch):
    monkeypatch.setattr(recording, "FIRST_CONTACT_SECONDS", 0.1)
    api.token = "another"
    for scheduler in (None, "yunikorn/scheduler"):
        with pytest.raises(InputError, match="HTTP 401.*Check the kubeconfig"):
            capture(None, log, kubeconfig=kubeconfig, scheduler_pod=scheduler)
        assert not log.exists()


def test_keep_drops_old_events_and_leaves_the_state(api, kubeconfig, log):
    api.put("pods", bound("lasting"))
    numbers = iter(range(10_000))

    def churn():
        api.put("pods", bound(name := f"brief-{next(numbers)}"))
        api.delete("pods", name)
        return rows(log, "select 1 from events where idx = 40") == [] and rows(
            log, "select 1 from events where idx > 40"
        )

    with running_capture(None, log, kubeconfig=kubeconfig, keep="1s"):
        eventually(churn)
    verify(log)
    assert ("lasting", "n") in rows(log, PLACED)
