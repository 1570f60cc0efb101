"""Whatever dies, an acknowledged request is in the log once, and the log re-runs."""

import json
import re
import resource
import signal
import subprocess
import sys
import uuid
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.command import hindcast as command
from support.paths import ROOT
from support.serving import APP, NODE, PARTITION, Load, ask, asked_keys, assert_sound, serve_process, served
from support.waiting import eventually

import hindcast
from hindcast.store.log.location import is_postgres


def assert_each_answer_is_logged_once(location, load):
    asked = Counter(asked_keys(location))
    assert {asked[key] for key in load.answers} == {1}
    assert set(asked.values()) == {1}
    logged = dict(hindcast.sql(location, "select idx, body from events").rows)
    decisions = [row for answer in load.answers.values() for row in answer["decisions"]]
    assert len(decisions) > len(load.answers)
    assert [row["body"] for row in decisions] == [logged[row["idx"]] for row in decisions]
    assert_sound(location)


def test_killing_the_server_under_load_loses_nothing(location):
    with served(location) as client:
        client.apply(NODE, APP)
    with serve_process(location) as (process, client), Load(client.base_url) as load:
        load.wait_for_answers(30)
        assert "locked by another writer" in command("serve", location, "--port", 0, status=3).output
        process.kill()
        for _ in range(2):
            with serve_process(location) as (process, client):
                load.url = client.base_url
                load.wait_for_answers(30)
                process.kill()
        with serve_process(location) as (process, client):
            load.url = client.base_url
            load.wait_for_answers(10)
            for key, answer in list(load.answers.items())[::9]:
                assert client.apply(*load.batch(key), key=key) == answer
            with client.stream("GET", "/v1/events") as follower:
                process.terminate()
                assert json.loads(list(follower.iter_lines())[-1])["idx"] > 0  # it ends, and whole
            assert process.wait() == 0
    if not is_postgres(location):
        assert [path.name for path in Path(location).parent.iterdir()] == [Path(location).name]
    assert_each_answer_is_logged_once(location, load)


@contextmanager
def full_disk(location, process, request):
    if not is_postgres(location):
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))  # its standard error too
        yield
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        return
    url, schema = re.split("[?&]schema=", location)
    with request.getfixturevalue("psycopg").connect(url, autocommit=True) as connection:
        connection.execute(f"""
            create function {schema}.full() returns trigger language plpgsql
                as $$ begin raise disk_full using message = 'No space left on device'; end $$;
            create trigger no_space before insert on {schema}.allocation_spans execute function {schema}.full()
        """)
        yield
        connection.execute(f"drop function {schema}.full cascade")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_refuses_requests_until_there_is_room(location, tmp_path, request):
    with (
        (tmp_path / "stderr").open("w") as stderr,
        serve_process(location, stderr=stderr) as (process, client),
    ):
        client.apply(NODE, APP, ask("before"))
        with full_disk(location, process, request):
            for key in ("lost", "retried", "retried"):
                refused = client.send_batch(ask(key), key=key)
                assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert client.get("/healthz").status_code == 200
        eventually(lambda: client.send_batch(ask("retried"), key="retried").status_code == 200)
        assert client.is_ready()
        node = client.read(f"{PARTITION}/node/n")
        assert [held["allocationKey"] for held in node["allocations"]] == ["before", "retried"]
        process.terminate()
        assert process.wait() == 0
    assert asked_keys(location) == ["before", "retried"]
    assert_sound(location)


def take_the_lock_away(location, name, request):
    if not is_postgres(location):
        return Path(f"{location}-lock").unlink()  # as an operator might, taking it for stale
    with request.getfixturevalue("psycopg").connect(request.getfixturevalue("postgres_url")) as connection:
        ended = "select pg_terminate_backend(pid, 10000) from pg_stat_activity where application_name = %s"
        assert connection.execute(ended, [name]).fetchall() == [(True,)]


def test_a_writer_that_wakes_up_deposed_appends_nothing(location, request):
    name = uuid.uuid4().hex
    named = f"{location}&application_name={name}" if is_postgres(location) else location
    with serve_process(named, stderr=subprocess.DEVNULL) as (process, old):
        old.apply(NODE, APP, ask("first"))
        process.send_signal(signal.SIGSTOP)
        take_the_lock_away(location, name, request)
        with served(location) as new:
            process.send_signal(signal.SIGCONT)
            assert old.send_batch(ask("stale")).status_code == 503
            eventually(lambda: "locked by another writer" in old.send_batch(ask("stale")).text)
            assert not old.is_ready()
            answer = new.apply(ask("second"), key="k")
        eventually(old.is_ready)
        assert old.apply(ask("second"), key="k") == answer
        old.apply(ask("third"))
    assert asked_keys(location) == ["first", "second", "third"]
    assert_sound(location)


def test_postgres_restarting_under_load_loses_nothing(postgres_cluster):
    location = postgres_cluster.url
    with served(location) as client:
        client.apply(NODE, APP)
        with client.stream("GET", "/v1/events") as follower:
            with Load(client.base_url) as load:
                for _ in range(2):
                    load.wait_for_answers(30)
                    postgres_cluster.stop()
                    eventually(lambda: not client.is_ready())
                    assert client.get(f"{PARTITION}/nodes").status_code == 503
                    assert "hindcast_log_writable 0.0" in client.get("/metrics").text
                    postgres_cluster.start()
                load.wait_for_answers(30)
            last_idx = client.apply()["last_idx"]
            followed = [
                json.loads(line)["idx"]
                for _, line in zip(range(last_idx), follower.iter_lines(), strict=False)
            ]
        assert followed == list(range(1, last_idx + 1))
        assert client.read(f"{PARTITION}/node/n")["allocated"] == {"vcore": 6}
        postgres_cluster.stop()
        eventually(lambda: not client.is_ready())  # an idle writer notices too
        postgres_cluster.start()
    assert load.statuses == {200, 503}
    assert_each_answer_is_logged_once(location, load)


def test_the_manuals_resource_manager_runs_a_gang(tmp_path):
    manual = (ROOT / "docs" / "service.md").read_text(encoding="utf-8")
    script = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    with served(log := tmp_path / "live.db") as client:
        arguments = [sys.executable, "-c", script, str(client.base_url)]
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=60, check=True)
    assert "worker-0 runs on node-1\nworker-1 runs on node-1\n" in done.stdout
    assert hindcast.sql(log, "select alloc_key from allocations order by 1").rows == [
        ("worker-0",),
        ("worker-1",),
    ]
    assert_sound(log)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_postgres_that_stops_answering_is_an_outage_and_no_hang(postgres_cluster):
    with serve_process(
        location := f"{postgres_cluster.url}?connect_timeout=2", stderr=subprocess.DEVNULL
    ) as (process, client):
        client.apply(NODE, APP, ask("before"))
        assert client.read(f"{PARTITION}/nodes")
        with postgres_cluster.frozen():
            refused = client.send_batch(ask("lost"))
            assert (refused.status_code, client.is_ready()) == (503, False)
            assert "stopped answering" in refused.text
            process.terminate()
            assert process.wait(30) == 0
    assert asked_keys(location) == ["before"]


@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_nothing_is_acknowledged_into_a_deleted_file(tmp_path, suffix):
    with served(log := tmp_path / "live.db") as client:
        client.apply(NODE, APP, ask("before"))
        assert client.read(f"{PARTITION}/nodes")
        Path(f"{log}{suffix}").unlink()
        if suffix:  # the writer still has that file open, and saves what is in it
            eventually(
                lambda: client.send_batch(ask("after"), key="k").status_code == 200 and client.warnings
            )
        else:
            assert {client.send_batch(ask("lost")).status_code for _ in range(3)} == {503}
            assert (client.is_ready(), client.get(f"{PARTITION}/nodes").status_code) == (False, 503)
        assert "was deleted" in client.warnings[0]
    assert asked_keys(log) == ["before", "after"] if suffix else not log.exists()


def test_a_served_log_keeps_only_its_period(location):
    with served(location, keep="1s") as client:
        client.apply(NODE, APP, ask("stays"), key="first")
        early = client.read("/ws/v1/events/batch")
        with Load(client.base_url, clients=1):
            eventually(lambda: client.read("/ws/v1/events/batch")["LowestID"] > early["HighestID"] + 20)
        batch = client.read("/ws/v1/events/batch")
        assert (batch["InstanceUUID"], batch["EventRecords"]) == (early["InstanceUUID"], None)
        assert client.read("/ws/v1/events/batch", start=batch["HighestID"])["EventRecords"]
        assert "pruned" in client.get(f"{PARTITION}/nodes", params={"at": 5}).text
        held = client.read(f"{PARTITION}/node/n")["allocations"]
        assert "stays" in [allocation["allocationKey"] for allocation in held]
        assert json.loads(client.get("/v1/events?wait=false").text.splitlines()[0])["idx"] > 20
        assert client.warnings == []
    with served(location) as client:
        client.apply(ask("later"))
    assert_sound(location)
