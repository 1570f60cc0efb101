import codecs
import json
import socket
from contextlib import ExitStack

import msgspec
import pytest
from support.command import hindcast as command
from support.serving import APP, NODE, PARTITION, ask, asked_keys, assert_sound, served
from support.waiting import eventually

import hindcast
from hindcast.store.log.reader import open_log

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with served(tmp_path_factory.mktemp("live") / "log.db") as client:
        client.apply(NODE, APP)
        yield client


def last_idx(client):
    return int(client.get("/ws/v1/partitions").headers["Hindcast-Index"])


def events(client, **parameters):
    reply = client.get("/v1/events", params={"wait": "false", **parameters}).raise_for_status()
    return list(map(json.loads, reply.text.splitlines()))


def test_a_reply_and_the_feed_hold_the_rows_of_the_log(location):
    with served(location) as client:
        client.apply(NODE, APP)
        answer = client.apply(ask("pod"))
        followed = events(client)
        assert events(client, **{"from": 5}) == followed[4:]
        assert events(client, **{"from": answer["last_idx"] + 1}) == []
        assert client.get(f"/v1/events?from={answer['last_idx'] + 2}").status_code == 400
    with open_log(location) as log:
        assert followed == msgspec.to_builtins(list(log.events()))
    asked = next(row["idx"] for row in followed if row["type"] == "ask")
    assert answer == {
        "last_idx": len(followed),
        "decisions": [row for row in followed[asked:] if row["kind"] == "decision"],
    }
    assert ("allocated", "n") in [(row["type"], row["node_id"]) for row in answer["decisions"]]


def test_a_key_survives_a_restart_a_rebuild_and_a_copy(location, tmp_path):
    with served(location) as client:
        first = client.apply(NODE, APP, ask("pod"), key="once")
        client.apply(ask("other"))
        assert client.apply(NODE, APP, ask("pod", priority=0), key="once") == first
        assert client.send_batch(ask("different"), key="once").status_code == 422
    hindcast.rebuild(location)
    hindcast.copy(location, tmp_path / "copy.db")
    for log in (location, tmp_path / "copy.db"):
        with served(log) as client:
            assert client.apply(NODE, APP, ask("pod"), key="once") == first
        assert asked_keys(log) == ["pod", "other"]


def test_a_timer_outlives_a_restart_and_only_the_client_confirms(location):
    gang = {**APP, "placeholder_ask": {"vcore": 2}, "gang_timeout": 1, "gang_style": "Hard"}
    with served(location) as client:
        placed = client.apply(NODE, gang, ask("holder", placeholder=True, task_group="g"))
    with served(location) as client:
        with client.stream("GET", "/v1/events", params={"from": placed["last_idx"] + 1}) as follower:
            releasing = next(
                row for row in map(json.loads, follower.iter_lines()) if row["type"] == "releasing"
            )
        assert releasing["at_ns"] == placed["decisions"][0]["at_ns"] + 10**9
        client.apply({"type": "wait"})
        assert client.read(f"{PARTITION}/node/n")["allocated"] == {"vcore": 1}
        client.apply({"type": "release", "app": "a", "key": "holder", "reason": "TIMEOUT"})
        assert "allocated" not in client.read(f"{PARTITION}/node/n")
    assert_sound(location)


def test_a_scenarios_log_keeps_its_clock_and_its_faults(tmp_path):
    scenario, log = tmp_path / "scenario.jsonl", tmp_path / "log.db"
    scenario.write_text("\n".join(map(json.dumps, [NODE, APP, {"at": 100, "type": "wait"}])))
    hindcast.run(scenario, log, faults=["YUNIKORN-3481"])
    with served(log) as client:
        race = {"type": "schedule", "during": [{"type": "release", "app": "a", "key": "pod"}]}
        answer = client.apply(ask("pod"), race)
        assert 100e9 < answer["decisions"][0]["at_ns"] < 200e9
        assert "orphan" in [violation.rule for violation in client.violations]
        assert client.read("/ws/v1/scheduler/healthcheck")["Healthy"] is False
        leak = 'hindcast_leaked{book="node.allocated",owner="n",partition="default",queue="",resource="vcore"} 1.0'
        assert leak in client.get("/metrics").text.splitlines()
    assert hindcast.rerun(log).divergence is None


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ([ask("ok"), {"type": "add_nod"}], 400, "request 2"),
        ([ask("ok"), ask("bad", priority="high")], 400, "priority"),
        ([ask("ok", at=5)], 400, "'at'"),
        ([ask("ok", sender="manager")], 400, "sender"),
        ([ask("\ud800")], 400, "key"),
        ([ask("ok", resources={"vcore": 2**70})], 400, "resources.vcore"),
        ([{"type": "configure", "config": "partitions: ["}], 400, "config"),
        (ask("alone"), 400, "list"),
        (b"", 400, "JSON"),
        (b'[{"type": "wait"', 400, "JSON"),
        (b'["\xff"]', 400, "utf-8"),
        (b"[" * 100_000, 400, "nest"),
        ([{"type": "wait"}] * 10_001, 413, "10,000"),
        (b" " * (8 * 2**20 + 1), 413, "8 MiB"),
        (iter([b" " * 2**20] * 9), 413, "8 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_batch_is_explained_and_appends_nothing(client, body, status, cause):
    before = last_idx(client)
    content = json.dumps(body) if isinstance(body, list | dict) else body
    refused = client.post("/v1/requests", content=content, headers=JSON | {"Idempotency-Key": "bad"})
    assert (refused.status_code, refused.json()["status_code"]) == (status, status)
    assert cause in refused.json()["message"]
    assert last_idx(client) == before
    assert client.warnings == []


def test_a_body_from_a_windows_editor_is_taken(client):
    body = (
        codecs.BOM_UTF8
        + json.dumps([ask("b\xfcro")], indent=2, ensure_ascii=False).replace("\n", "\r\n").encode()
    )
    reply = client.post(
        "/v1/requests", content=body, headers={"Content-Type": "Application/JSON; charset=utf-8"}
    )
    assert "b\xfcro" in [row["alloc_key"] for row in reply.json()["decisions"]]


@pytest.mark.parametrize("key", ["", "k" * 256, b"\xff"])
def test_a_bad_key_is_refused(client, key):
    assert client.post("/v1/requests", json=[], headers={"Idempotency-Key": key}).status_code == 400


@pytest.mark.parametrize(
    "kind", ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]
)
def test_what_a_web_page_can_post_is_refused(client, kind):
    assert client.post("/v1/requests", content="[]", headers={"Content-Type": kind}).status_code == 415
    assert "access-control-allow-origin" not in client.options("/v1/requests").headers


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost", 200),
        ("LOCALHOST:1", 200),
        ("[::1]:80", 200),
        ("127.0.0.1", 200),
        ("page.example", 403),
        ("localhost.example", 403),
        ("127.0.0.1.example:80", 403),
        ("[::1", 403),
    ],
)
def test_only_loopback_names_are_answered(client, host, status):
    assert client.get("/ws/v1/partitions", headers={"Host": host}).status_code == status


def test_a_token_guards_everything_but_the_probes(tmp_path):
    with served(tmp_path / "log.db", token="secret") as client:
        assert client.is_ready()
        assert client.send_batch(NODE).status_code == 401
        for offered in ("", "Bearer", "Bearer secre", "Basic secret", b"Bearer s\xe9cret"):
            assert client.get("/metrics", headers={"Authorization": offered}).status_code == 401
        client.headers["Authorization"] = "bearer secret"
        assert client.read(f"{PARTITION}/nodes") == []


def test_a_start_that_is_refused_leaves_no_log(tmp_path, monkeypatch):
    monkeypatch.delenv("HINDCAST_TOKEN", raising=False)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    log = tmp_path / "log.db"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "in use" in command("serve", log, "--port", port, status=2).output
        assert (
            "needs a bearer token"
            in command("serve", log, "--host", "0.0.0.0", "--port", port, status=2).output
        )
        assert "no such log" in command("serve", log, "--at", 1, "--port", port, status=2).output
    assert list(tmp_path.iterdir()) == []


def test_followers_are_limited_and_one_that_leaves_makes_room(client, monkeypatch):
    monkeypatch.setattr("hindcast.cli.server.followers.MAX_FOLLOWERS", 2)
    with ExitStack() as open_streams:
        paths = ("/v1/events", "/ws/v1/events/stream", "/v1/events")
        replies = [open_streams.enter_context(client.stream("GET", path)) for path in paths]
        assert [reply.status_code for reply in replies] == [200, 200, 429]
    eventually(lambda: "hindcast_followers 0.0" in client.get("/metrics").text)


def test_a_follower_that_stops_reading_holds_nothing_up_and_misses_nothing(tmp_path):
    bulky = {"padding": "x" * 2**20}  # 24 MiB in all: more than the sockets between them hold
    with served(tmp_path / "log.db") as client, client.stream("GET", "/v1/events") as stalled:
        for number in range(12):
            answer = client.apply({**NODE, "node": f"n{number}", "attributes": bulky})
        expected = range(1, answer["last_idx"] + 1)
        rows = zip(expected, map(json.loads, stalled.iter_lines()), strict=False)
        assert [row["idx"] for _, row in rows] == list(expected)


def test_stopping_hangs_up_on_a_stalled_client(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("hindcast.cli.server.app._GRACE_S", 0.5)
    with socket.socket() as stalled:
        with served(tmp_path / "log.db") as client:
            stalled.connect((client.base_url.host, client.base_url.port))
            head = "POST /v1/requests HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            stalled.sendall(f"{head}Content-Length: 100\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in stalled.recv(1000)
        assert stalled.recv(1000) == b""
    assert capfd.readouterr().err == ""
