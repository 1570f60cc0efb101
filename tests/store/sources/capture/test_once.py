import json

import pytest
from support.capturing import HEALTHY, LEAKING, ORPHANS, console_lines, proven, recorded, rows
from support.command import hindcast
from support.control_plane import node, pod
from support.fake_kubelet import scheduler_pod
from support.paths import RECORDINGS

from hindcast import InputError, capture, import_files
from hindcast.store.sources.capture import follower
from hindcast.store.sources.capture.scrubbing import scrubbed

SECRET = "hunter2"


def pod_with_secrets():
    container = {
        "name": "main",
        "resources": {"requests": {"cpu": "1"}},
        "env": [{"name": "KEY", "value": SECRET}],
        "command": [SECRET],
        "args": [SECRET],
        "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": SECRET}]}},
    }
    volumes = [
        {"name": "a", "csi": {"volumeAttributes": {"key": SECRET}}},
        {"name": "b", "persistentVolumeClaim": {"claimName": "data"}},
    ]
    spec = {
        "containers": [container],
        "initContainers": [container],
        "ephemeralContainers": [container],
        "volumes": volumes,
    }
    notes = {
        "kubectl.kubernetes.io/last-applied-configuration": json.dumps(spec),
        "yunikorn.apache.org/queue": "root.a",
    }
    about = {
        "annotations": notes,
        "creationTimestamp": "2020-01-01T00:00:00Z",
        "managedFields": [{"fieldsV1": {SECRET: {}}}],
    }
    return pod("secretive", about, spec)


def test_everything_is_taken_and_the_saved_files_import_to_the_same_log(
    api, yunikorn, kubeconfig, log, tmp_path
):
    dump = recorded("release-race-master", "statedump")
    cached = {"default/secretive": {"uid": "u", "annotations": {"last-applied": SECRET}}}
    yunikorn.buffer, yunikorn.dump = (
        ("first", 0, LEAKING),
        dump | {"rmDiagnostics": {"cache": {"pods": cached}}},
    )
    yunikorn.beside_dump = {
        "healthcheck": json.loads((RECORDINGS / "release-race-master/healthcheck.json").read_text())
    }
    yunikorn.beside_dump |= {"users": [{"userName": "ana", "queues": {"queuePath": "root"}}], "groups": []}
    config = (RECORDINGS / "release-race-master/queues.yaml").read_text()
    api.log.lines = console_lines("release-race-master")
    api.put("nodes", node("n"))
    api.put("pods", scheduler_pod("n"))
    api.put("pods", pod_with_secrets())
    api.put(
        "configmaps",
        {"metadata": {"name": "yunikorn-configs", "namespace": "yunikorn"}, "data": {"queues.yaml": config}},
    )

    result = capture(
        yunikorn.url, log, kubeconfig=kubeconfig, once=True, save=(saved := tmp_path / "new/evidence")
    )

    assert (result.dumps, result.missing, result.not_understood) == (1, {}, 0)
    assert {violation.alloc_key for violation in result.violations} >= ORPHANS
    assert sorted(path.stem for path in saved.iterdir()) == [
        *("configmaps", "events-1", "healthcheck", "nodes", "pods", "scheduler", "statedump", "usage-users")
    ]
    assert not any(SECRET.encode() in path.read_bytes() for path in (log, *saved.iterdir()))
    import_files(saved, tmp_path / "again.db")
    assert rows(log, "select * from events") == rows(tmp_path / "again.db", "select * from events")
    with pytest.raises(InputError, match="not empty"):
        capture(yunikorn.url, log, once=True, save=saved)


def test_scrubbing_keeps_what_scheduling_needs():
    kept = scrubbed(pod_with_secrets())
    assert kept["metadata"]["annotations"] == {"yunikorn.apache.org/queue": "root.a"}
    assert kept["spec"]["containers"] == [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]
    assert kept["spec"]["volumes"] == [
        {"name": "a", "csi": {}},
        {"name": "b", "persistentVolumeClaim": {"claimName": "data"}},
    ]


def test_a_dump_of_a_long_quiet_scheduler_is_still_covered_by_its_events(yunikorn, log, monkeypatch):
    monkeypatch.setattr(follower, "CLOCK_MARGIN_NS", -3 * 10**9)  # in place of the wait after the dump
    dump = recorded("slot-leak-master", "statedump")
    yunikorn.buffer = "first", 0, recorded("slot-leak-master", "events-batch")["EventRecords"]
    yunikorn.dump = dump | {"timestamp": dump["timestamp"] + 3600 * 10**9}
    result = capture(yunikorn.url, log, once=True)
    assert ({violation.book for violation in result.violations}, result.gaps) == ({"queue.slots"}, [])


def test_records_lost_while_the_buffer_is_read_are_a_gap_and_no_dump_is_status_2(yunikorn, log):
    def overrun():
        if len(yunikorn.asked) > 3:  # two routes of the dump, and one page
            yunikorn.buffer = "first", 1200, HEALTHY[:1500]

    yunikorn.buffer, yunikorn.before_batch = ("first", 0, HEALTHY[:1500]), overrun
    output = hindcast("capture", yunikorn.url, "--log", log, "--once", status=2).output
    assert "skip event IDs 1000 to 1199" in output
    assert "Nothing was recorded from the dumps." in output and "No state dump was taken" in output
    assert proven(log) == []


def test_with_tracking_off_there_are_two_dumps_and_with_nothing_no_log(yunikorn, log):
    yunikorn.tracking = False
    with pytest.raises(InputError, match="Nothing was recorded"):
        capture(yunikorn.url, log, once=True)
    assert not log.exists()

    yunikorn.dump = recorded("healthy-master", "statedump")
    result = capture(yunikorn.url, log, once=True)
    assert (result.dumps, list(result.missing), result.violations) == (2, ["events"], [])
