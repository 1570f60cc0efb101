"""The read routes, against what the real YuniKorn said about the same history."""

import gzip
import json
import threading
from collections import Counter
from contextlib import closing

import pytest
import yaml
from support.paths import RECORDINGS
from support.sample_logs import imported_steps
from support.serving import APP, NODE, PARTITION, ask, served
from support.waiting import eventually

import hindcast
from hindcast.core.config import parse_config
from hindcast.store.log.recorder import Recorder
from hindcast.store.service.yunikorn_events import YuniKornEvents

RECORDING = RECORDINGS / "release-race-master"
DUMP = json.loads(gzip.decompress((RECORDING / "statedump.json.gz").read_bytes()))
ALLOCATIONS = "select alloc_key, app_id, node_id, queue, resources from allocations order by 1"
# The manual lists these as left out, or the recording's sources do not tell them.
LEFT_OUT = {
    "maxUsedResource",
    "resourceHistory",
    "placeholderUsed",
    "allocationDelay",
    "placeholderData",
    "groups",
    "allocationLog",
    "schedulingAttempted",
    "triggeredScaleUp",
    "clusterId",
}
TIMES = {"time", "requestTime", "allocationTime", "submissionTime", "startTime", "lastStateTransitionTime"}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    files = [RECORDING / name for name in ("scheduler.log.gz", "events-batch.json.gz", "statedump.json.gz")]
    hindcast.import_files(
        files, log := tmp_path_factory.mktemp("rest") / "log.db", config=RECORDING / "queues.yaml"
    )
    return log


@pytest.fixture(scope="module")
def client(log):
    with served(log) as client:
        yield client


def comparable(value, orphans=()):
    """In one order, and with times only as present or absent: the log's are of the events, not the objects."""
    if isinstance(value, list):
        return sorted(
            (comparable(item, orphans) for item in value), key=lambda item: json.dumps(item, sort_keys=True)
        )
    if not isinstance(value, dict):
        return value
    if value.get("allocationKey") in orphans or value.get("preemptable"):
        return {
            name: value[name]
            for name in ("allocationKey", "resource", "nodeId", "applicationId")
            if name in value
        }
    return {
        name: name in TIMES or comparable(item, orphans)
        for name, item in value.items()
        if name not in LEFT_OUT
    }


def test_every_field_is_yunikorns(client):
    nodes, apps = DUMP["nodes"][0]["nodesInfo"], DUMP["applications"]
    held = {pod["allocationKey"] for app in apps for pod in app.get("allocations", ())}
    orphans = {pod["allocationKey"] for node in nodes for pod in node.get("allocations", ())} - held
    assert len(orphans) == 2
    for path, real in {
        "/ws/v1/partitions": DUMP["partitions"],
        f"{PARTITION}/nodes": nodes,
        f"{PARTITION}/queues": DUMP["queues"][0],
        f"{PARTITION}/applications/active": apps,
        f"{PARTITION}/placementrules": DUMP["placementRules"][0]["rules"],
    }.items():
        assert comparable(client.read(path), orphans) == comparable(real, orphans), path


def test_single_objects_are_those_of_the_lists(client):
    node = client.read(f"{PARTITION}/nodes")[0]
    assert client.read(f"{PARTITION}/node/{node['nodeID']}") == node
    running = client.read(f"{PARTITION}/applications/active", status="RUNNING")
    assert len(running) == DUMP["partitions"][0]["applications"]["Running"]
    app, queue = running[0], f"{PARTITION}/queue/{running[0]['queueName']}"
    assert client.read(f"{PARTITION}/application/{app['applicationID']}") == app
    assert client.read(f"{queue}/application/{app['applicationID']}") == app
    assert client.read(f"{queue}/applications/active?status=running") == [
        a for a in running if a["queueName"] == app["queueName"]
    ]
    assert "children" not in client.read(f"{PARTITION}/queue/root")
    assert client.read(f"{PARTITION}/queue/root?subtree") == client.read(f"{PARTITION}/queues")


def test_users_and_buckets_add_up(client, log):
    held = Counter()
    for app in DUMP["applications"]:
        held[app["user"]] += sum(pod["resource"]["vcore"] for pod in app.get("allocations", ()))
    users = client.read(f"{PARTITION}/usage/users")
    assert (
        +Counter({u["userName"]: u["queues"].get("resourceUsage", {}).get("vcore", 0) for u in users})
        == +held
    )
    ((at,),) = hindcast.sql(
        log, "select min(from_idx) from allocations_history where queue = 'root.batch.etl'"
    ).rows
    (batch,) = client.read(f"{PARTITION}/usage/user/ingest", at=at)["queues"]["children"]
    assert (batch["queuePath"], batch["maxResources"]["vcore"]) == ("root.batch", 60000)
    types = client.read("/ws/v1/scheduler/node-utilizations")[0]["utilizations"]
    buckets = next(found["utilization"] for found in types if found["type"] == "vcore")
    for node in DUMP["nodes"][0]["nodesInfo"]:
        (name,) = (
            bucket["bucketName"] for bucket in buckets if node["nodeID"] in bucket.get("nodeNames", ())
        )
        low, high = map(int, name.rstrip("%").split("-"))
        assert low <= node.get("utilized", {}).get("vcore", 0) <= high


def test_the_configuration_comes_back_in_both_forms(client):
    text = client.get("/ws/v1/config").text
    assert yaml.safe_load(text)["checksum"] == DUMP["config"]["Checksum"]
    assert parse_config(text) == parse_config((RECORDING / "queues.yaml").read_text())
    partition = client.get("/ws/v1/config", headers={"Accept": "application/json"}).json()["Partitions"][0]
    assert partition["Queues"][0]["SubmitACL"] == "*"
    assert partition["PlacementRules"][1]["Create"] is True
    assert client.post("/ws/v1/validate-conf", content=text).json() == {"allowed": True}
    assert "line 2" in client.post("/ws/v1/validate-conf", content="partitions:\n- nam: x").json()["reason"]


def test_any_moment_can_be_read_in_any_order(client, log):
    found = hindcast.bisect(log).violation
    for at in (found.detected_idx, found.idx - 50, 1500, 300, found.detected_idx):
        nodes = client.read(f"{PARTITION}/nodes", at=at)
        listed = sorted(pod["allocationKey"] for node in nodes for pod in node.get("allocations", ()))
        assert listed == sorted(
            key for (key,) in hindcast.sql(log, "select alloc_key from node_allocations", at=at).rows
        )
        assert client.read("/ws/v1/scheduler/healthcheck", at=at)["Healthy"] == (at < found.detected_idx)
    ((time,),) = hindcast.sql(log, "select time from events where idx = 1500").rows
    assert client.read(f"{PARTITION}/nodes?at={time[:-1]}+00:00") == client.read(
        f"{PARTITION}/nodes", at=time
    )
    with served(log, at="1500") as pinned:
        assert pinned.read("/debug/fullstatedump") == client.read("/debug/fullstatedump", at=1500)
        assert pinned.read("/ws/v1/events/batch") == client.read("/ws/v1/events/batch", at=1500)
        assert len(pinned.get("/v1/events").text.splitlines()) == 1500
        assert pinned.get("/ws/v1/partitions?at=1600").status_code == 400
        assert pinned.send_batch(NODE).status_code == 409


def test_the_health_check_and_the_metrics_name_the_leak(client):
    checks = client.read("/ws/v1/scheduler/healthcheck")["HealthChecks"]
    failed = {check["Name"]: check["DiagnosisMessage"] for check in checks if not check["Succeeded"]}
    assert set(failed) == {"Consistency of data", "Orphan allocation on node check"}
    assert "7934f0b8-b48b-4075-8c9c-20ef167774ef" in failed["Orphan allocation on node check"]
    metrics = client.get("/ws/v1/metrics").text.splitlines()
    assert 'hindcast_open_violations{certainty="proven",invariant="references"} 2.0' in metrics
    assert (
        'hindcast_leaked{book="queue.allocated",owner="root",partition="default",queue="root",resource="vcore"} 500.0'
        in metrics
    )


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/ws/v1/partition/absent/nodes", 404),
        (f"{PARTITION}/node/absent", 404),
        (f"{PARTITION}/queue/root.absent/applications", 404),
        (f"{PARTITION}/application/absent", 404),
        (f"{PARTITION}/usage/group/absent", 404),
        (f"{PARTITION}/nodes?at=0", 404),
        ("/absent", 404),
        ("/v1/requests", 405),
        (f"{PARTITION}/applications/sleeping", 400),
        (f"{PARTITION}/applications/active?status=completed", 400),
        (f"{PARTITION}/nodes?at=yesterday", 400),
        (f"{PARTITION}/nodes?at=", 400),
        (f"{PARTITION}/nodes?at=-1", 400),
        ("/metrics?at=99999999999999999999999", 400),
        ("/ws/v1/events/batch?count=0", 400),
        ("/ws/v1/events/batch?start=-1", 400),
        ("/ws/v1/events/stream?count=many", 400),
        ("/v1/events?from=%00", 400),
        ("/v1/events?wait=perhaps", 400),
    ],
)
def test_errors_have_yunikorns_shape(client, path, status):
    error = client.get(path).json()
    assert (set(error), error["status_code"]) == ({"status_code", "message", "description"}, status)


def orphans_of(log):
    return {
        (v.alloc_key, v.node_id, v.certainty) for v in hindcast.replay(log).violations if v.rule == "orphan"
    }


@pytest.mark.parametrize(
    "path", ["/ws/v1/events/batch", "/ws/v1/events/stream?count=99999&at=2100-01-01", "/debug/fullstatedump"]
)
def test_import_reads_it_back_with_its_leak(client, log, tmp_path, path):
    (tmp_path / "saved").write_bytes(client.get(path).content)
    hindcast.import_files(tmp_path / "saved", again := tmp_path / "again.db")
    assert hindcast.sql(again, ALLOCATIONS).rows == hindcast.sql(log, ALLOCATIONS).rows
    real = RECORDING / ("statedump.json.gz" if "dump" in path else "events-batch.json.gz")
    hindcast.import_files(real, tmp_path / "real.db")
    assert orphans_of(again) == orphans_of(tmp_path / "real.db") != set()


def test_batches_page_the_same_whether_kept_or_made_again(client, log, monkeypatch):
    whole = client.read("/ws/v1/events/batch")
    assert whole["HighestID"] == len(whole["EventRecords"]) - 1
    assert client.read("/ws/v1/events/batch", start=whole["HighestID"] + 1)["EventRecords"] is None
    monkeypatch.setattr("hindcast.store.service.yunikorn_events.KEPT_RECORDS", 10)
    with closing(YuniKornEvents(log, None)) as yunikorn_events:
        for start in (0, 1001, 1002, whole["HighestID"] - 5):
            batch = yunikorn_events.batch(start, 700)
            assert list(map(json.loads, batch.records)) == whole["EventRecords"][start : start + 700]
            assert batch.instance == whole["InstanceUUID"]


def test_the_histories_have_a_sample_a_minute(tmp_path):
    requests = [NODE, APP, ask("short", at=30, duration=60), ask("long", at=40), {"at": 250, "type": "wait"}]
    (tmp_path / "scenario").write_text("\n".join(map(json.dumps, requests)))
    hindcast.run(tmp_path / "scenario", log := tmp_path / "log.db")
    with served(log, at="2100-01-01") as client:
        containers = client.read("/ws/v1/history/containers")
        assert [(s["timestamp"] // 10**9, s["totalContainers"]) for s in containers] == [
            (60, "2"),
            (120, "1"),
            (180, "1"),
            (240, "1"),
        ]
        assert client.read("/ws/v1/history/apps", at="1970-01-01T00:01:40") == [
            {"timestamp": 60 * 10**9, "totalApplications": "1"}
        ]


def test_an_imported_log_is_served_while_its_writer_extends_it(location):
    with Recorder(location) as recorder:

        def write(steps):
            for (event,) in steps:
                recorder.history.record(1, event)
                recorder.history.end_step()
            recorder.flush()

        write(imported_steps()[:3])
        with served(location) as client:
            assert client.is_ready()
            assert client.send_batch(NODE).status_code == 409
            assert len(client.read(f"{PARTITION}/nodes")) == 1
            write(imported_steps()[3:])
            assert len(client.read(f"{PARTITION}/nodes")) == 2


def test_capture_follows_the_service(tmp_path):
    stop, copy = threading.Event(), tmp_path / "captured.db"
    with served(tmp_path / "live.db") as client:
        client.apply(NODE, APP, ask("before"))
        capture = threading.Thread(
            target=hindcast.capture, args=[str(client.base_url), copy], kwargs={"stop": stop}
        )
        capture.start()
        try:
            eventually(lambda: "hindcast_followers 1.0" in client.get("/metrics").text)
            client.apply(ask("after"))
            eventually(lambda: len(hindcast.sql(copy, ALLOCATIONS).rows) == 2)
        finally:
            stop.set()
            capture.join()
    assert hindcast.sql(copy, ALLOCATIONS).rows == hindcast.sql(tmp_path / "live.db", ALLOCATIONS).rows
    assert hindcast.replay(copy).violations == []


def test_the_configuration_is_shown_as_it_was_understood(tmp_path):
    def shown(text):
        client.apply({"type": "configure", "config": text})
        return client.get("/ws/v1/config", headers={"Accept": "application/json"}).json()["Partitions"][0]

    with served(tmp_path / "log.db") as client:
        assert shown("")["PlacementRules"] == [{"Name": "tag", "Value": "namespace", "Create": True}]
        root = shown("partitions: [{name: default, queues: [{name: root, parent: y, maxapplications: 3}]}]")
        assert root["Queues"] == [{"Name": "root", "Parent": True, "MaxApplications": 3}]


@pytest.mark.parametrize("spelt", ["root.team%2Fetl", "root.team/etl"])
def test_a_queue_whose_name_has_a_slash_is_found(tmp_path, spelt):
    config = (
        "partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [{name: team/etl}]}]}]"
    )
    with served(tmp_path / "live.db") as client:
        app = {"type": "add_app", "app": "a/b", "queue": "root.team/etl", "user": "ana"}
        client.apply({"type": "configure", "config": config}, app)
        queue = f"/ws/v1/partition/default/queue/{spelt}"
        assert client.read(queue)["queuename"] == "root.team/etl"
        for path in ("applications", "applications/active"):
            assert [found["applicationID"] for found in client.read(f"{queue}/{path}")] == ["a/b"]
        assert client.read(f"{queue}/application/a%2Fb")["queueName"] == "root.team/etl"
