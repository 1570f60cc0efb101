import gzip
import json
import re
import resource
import shutil
import signal
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager

import pytest
from support.browsing import PageClient
from support.capturing import (  # noqa: F401
    HEALTHY,
    LEAKING,
    ORPHANS,
    brisk,
    capture_process,
    placements,
    proven,
    recorded,
    rows,
    running_capture,
)
from support.fake_yunikorn import FakeYuniKorn
from support.paths import CLUSTERS, RECORDINGS
from support.waiting import eventually

from hindcast import InputError, capture, import_files, replay, sql, verify
from hindcast.store.sources.capture import follower, recording, yunikorn

pytestmark = pytest.mark.usefixtures("brisk")


@pytest.fixture
def server():
    with FakeYuniKorn() as server:
        yield server


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


@contextmanager
def capturing(server, log, **options):
    with running_capture(server.url, log, **options) as run:
        yield run
        server.wait_until_read()


def placements_imported(folder, tmp_path):
    import_files(RECORDINGS / folder / "events-batch.json.gz", tmp_path / "imported.db")
    return placements(tmp_path / "imported.db")


def test_follows_the_stream_across_dropped_connections(server, location, tmp_path):
    server.produce(LEAKING[:1200])
    with capturing(server, location) as run:
        eventually(lambda: any(route == "stream" for route, _ in server.asked))
        server.produce(LEAKING[1200:])
        server.wait_until_read()
        eventually(lambda: placements(location))  # the log can be queried while it grows

    assert server.streamed >= server.drop_after
    assert (run.result.records, run.result.gaps, run.warnings) == (len(LEAKING), [], [])
    assert placements(location) == placements_imported("release-race-master", tmp_path)
    assert [v.id for v in run.told] == [v.id for v in proven(location)]
    assert {v.alloc_key for v in run.told} >= ORPHANS
    assert all(v.origin.startswith(f"{server.url}/ws/v1/events:") for v in run.told)


def test_polls_batches_where_there_is_no_stream(server, log, tmp_path):
    server.status["stream"] = 404
    with capturing(server, log) as run:
        server.produce(recorded("healthy-1.4.0", "events-batch")["EventRecords"])

    assert placements(log) == placements_imported("healthy-1.4.0", tmp_path)
    assert run.warnings == [f"{server.url}/ws/v1/events/stream: HTTP 404 Not Found. Polling batches instead."]


def test_stalled_stream_loses_nothing(server, log):
    server.stalled = True
    with capturing(server, log) as run:
        server.produce(HEALTHY)
    assert (run.result.records, run.result.gaps, run.told) == (len(HEALTHY), [], [])


def test_outage_backs_off_and_an_overrun_buffer_is_a_gap(server, log):
    with capturing(server, log) as run:
        server.produce(HEALTHY[:1000])
        server.wait_until_read()
        server.status["batch"] = 503
        eventually(lambda: len(run.warnings) >= 3)
        server.buffer = "first", 1400, HEALTHY
        del server.status["batch"]

    assert [w.rpartition(" in ")[2] for w in run.warnings[:3]] == ["0.01 s.", "0.02 s.", "0.04 s."]
    (gap,) = run.result.gaps
    assert (gap.kind, gap.reason) == ("hole", "events 1000 to 1399 left the ring buffer unread")
    assert proven(log) == []


@pytest.mark.parametrize("response_size", [10_000, 70])
def test_a_wrapped_buffer_is_read_in_order_whatever_follows_a_page(server, log, response_size):
    server.status["stream"], server.response_size, server.capacity = 404, response_size, 1200
    server.buffer = "first", 100, HEALTHY[:1300]
    with capturing(server, log) as run:
        pass

    quoted = sql(
        log, "select origin, source from events where origin like '%events:%' and source is not null"
    ).rows
    assert len(quoted) > 300
    assert all(json.loads(source) == HEALTHY[int(origin.rpartition(":")[2])] for origin, source in quoted)
    assert (run.result.records, proven(log)) == (1200, [])


def test_a_full_buffer_that_moves_during_every_request_is_recorded_and_its_overrun_reported(server, log):
    def move(count=7):
        records = HEALTHY[: min(len(server.buffer[2]) + count, 2400)]
        server.buffer = "first", len(records) - 400, records

    server.status["stream"], server.before_batch = 404, move
    move(500)
    with capturing(server, log) as run:
        eventually(lambda: run.status.sources["events"].records > 450)
        jumps = [900]
        server.before_batch = lambda: move(jumps.pop() if jumps else 7)
        eventually(lambda: len(server.buffer[2]) == 2400)

    late, hole = run.result.gaps
    assert (late.kind, hole.kind) == ("late start", "hole")
    first_lost, last_lost = map(int, re.findall(r"\d+", hole.reason))
    first_read = int(sql(log, "select origin from events where idx = 1").rows[0][0].rpartition(":")[2])
    assert first_read < 150, "it aims only a little above the lowest ID"
    assert run.result.records == 2400 - first_read - (last_lost - first_lost + 1)
    assert proven(log) == []


def test_a_new_log_with_nothing_to_hear_is_an_error_with_the_cause(server, log, monkeypatch):
    monkeypatch.setattr(recording, "FIRST_CONTACT_SECONDS", 0.1)
    server.tracking = False
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        wrong_port = f"http://127.0.0.1:{unused.getsockname()[1]}"
        for url, cause in ((wrong_port, "Connection refused"), (server.url, "event.trackingEnabled")):
            with pytest.raises(InputError, match=f"{cause}.*Nothing was recorded"):
                capture(url, log)
            assert not log.exists()


def test_with_tracking_off_it_goes_on_if_there_are_dumps_or_an_earlier_log(server, log, monkeypatch):
    monkeypatch.setattr(recording, "FIRST_CONTACT_SECONDS", 0)
    server.tracking, server.dump = False, recorded("healthy-master", "statedump")
    with running_capture(server.url, log, dump_every=600) as run:
        eventually(lambda: placements(log))
    assert (run.result.dumps, list(run.result.missing)) == (1, ["events"])

    with running_capture(server.url, log) as run:
        eventually(lambda: len(run.warnings) > 3)
    assert "event tracking is off" in run.result.missing["events"]


@pytest.mark.parametrize("proxy", ["ftp://me:hunter2@127.0.0.1:1", "http://me:hunter2@127.0.0.1:port"])
def test_an_unusable_proxy_setting_is_named_without_its_password(server, log, monkeypatch, proxy):
    monkeypatch.setenv("all_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(InputError, match="proxy setting.*ALL_PROXY") as caught:
        capture(server.url, log)
    assert "hunter2" not in str(caught.value) and not log.exists()


def test_it_resumes_after_postgres_restarts(server, postgres_cluster, tmp_path):
    log = postgres_cluster.url
    with capturing(server, log) as run:
        server.produce(LEAKING[:800])
        eventually(lambda: placements(log))
        postgres_cluster.stop()
        server.produce(LEAKING[800:])
        eventually(lambda: run.status.outage)
        assert not run.status.is_recording
        postgres_cluster.start()
        eventually(lambda: run.status.is_recording)

    assert placements(log) == placements_imported("release-race-master", tmp_path)
    assert run.result.gaps == []
    assert [v.id for v in run.told] == [v.id for v in proven(log)]
    assert {v.alloc_key for v in run.told} >= ORPHANS


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="a limit on the size of files is the full disk")
def test_the_command_resumes_after_a_full_disk_and_stops_cleanly(server, log):
    server.produce(LEAKING[:800])
    with capture_process(server.url, "--log", log, "--json") as child:
        eventually(lambda: placements(log))
        limits = resource.prlimit(child.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        server.produce(LEAKING[800:])
        eventually(lambda: "not recording" in child.stderr.readline())
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, limits)
        eventually(lambda: {v.alloc_key for v in proven(log)} >= ORPHANS)
        child.terminate()
        summary = json.loads(child.communicate()[0])

    assert (child.returncode, summary["gaps"], summary["events"]) == (0, [], verify(log).events)
    assert {violation["alloc_key"] for violation in summary["violations"]} >= ORPHANS


def test_new_instance_is_a_restart(server, log):
    with capturing(server, log) as run:
        server.produce(HEALTHY[:1500])
        server.wait_until_read()
        server.buffer = "second", 0, LEAKING[:600]

    assert "restart" in [gap.kind for gap in run.result.gaps]
    assert run.result.records == 2100
    assert len(sql(log, "select * from restarts").rows) == 1


def test_second_capture_goes_on_without_duplicates(server, log, tmp_path):
    with capturing(server, log):
        server.produce(HEALTHY[:1700])
    with capturing(server, log) as run:
        server.produce(HEALTHY[1700:])

    assert (run.result.gaps, proven(log)) == ([], [])
    assert placements(log) == placements_imported("healthy-master", tmp_path)


def test_dumps_show_what_events_cannot_even_on_a_cluster_long_quiet(server, log, monkeypatch):
    monkeypatch.setattr(follower, "CLOCK_MARGIN_NS", 0)
    monkeypatch.setattr(yunikorn, "DUMP_RETRY_SECONDS", 0.05)
    server.produce(recorded("slot-leak-master", "events-batch")["EventRecords"])
    with capturing(server, log) as run:
        pass
    assert run.told == []

    dump = recorded("slot-leak-master", "statedump")
    with capturing(server, log, dump_every=600) as run:
        eventually(lambda: any("without this dump" in warning for warning in run.warnings))
        server.dump = dump | {"timestamp": dump["timestamp"] + 3600 * 10**9}
        eventually(lambda: run.told)

    assert {violation.book for violation in run.told} == {"queue.slots"}
    assert (run.result.dumps, run.result.gaps) == (1, [])


def test_the_usage_beside_a_dump_shows_a_users_leaked_slot(server, log):
    def saved(name):
        (path,) = (CLUSTERS / "userslot-1.9.0").glob(f"{name}.json*")
        return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())

    server.tracking, server.dump = False, saved("statedump")
    server.beside_dump = {"users": saved("usage-users"), "groups": None, "healthcheck": {"Healthy": True}}
    with running_capture(server.url, log, dump_every=600) as run:
        eventually(lambda: rows(log, "select 1 from events"))
    assert "user.running" in {violation.book for violation in replay(log).violations}
    assert all("event tracking is off" in warning for warning in run.warnings)


def test_a_leak_before_silence_is_proven_by_the_silence(server, log, monkeypatch):
    end = next(
        n for n, r in enumerate(LEAKING) if r.get("referenceID") in ORPHANS and r["eventChangeDetail"] == 500
    )
    server.produce(LEAKING[: end + 1])
    with capturing(server, log) as run:
        server.wait_until_read()
        key = LEAKING[end]["referenceID"]
        assert key not in [violation.alloc_key for violation in run.told]
        monkeypatch.setattr(follower, "CLOCK_MARGIN_NS", -5 * 10**9)
        eventually(lambda: key in [violation.alloc_key for violation in run.told])


def test_token_file_may_rotate(server, log, tmp_path):
    def rotate(token):
        (tmp_path / "new").write_text(f"{token}\n")
        (tmp_path / "new").replace(tmp_path / "token")
        server.token = token

    rotate("one")
    with capturing(server, log, token_file=tmp_path / "token") as run:
        server.wait_until_read()
        rotate("two")
        server.produce(HEALTHY[:100])
    assert run.result.records == 100


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_ca_file(log, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), FakeYuniKorn()
    context.load_cert_chain(certificate, key)
    server.socket, server.url = context.wrap_socket(server.socket, True), server.url.replace("http", "https")
    with server:
        server.produce(HEALTHY[:100])
        with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
            capture(server.url, log, stop=threading.Event())
        with capturing(server, log, ca_file=certificate) as run:
            pass
    assert run.result.records == 100


def test_refusal_on_first_contact_is_an_error_that_hides_secrets(server, log):
    server.token = "right"
    with pytest.raises(InputError, match="HTTP 401") as caught:
        capture(server.url.replace("//", "//me:hunter2@"), log, stop=threading.Event(), token="wrong")
    assert "hunter2" not in str(caught.value) and "wrong" not in str(caught.value)
    assert not log.exists()


def test_bad_arguments(server, log):
    cases = [
        ("localhost:9080", {}, "with its scheme"),
        (None, {}, "URL, --kubeconfig or --in-cluster"),
        (server.url, {"save": log.parent}, "--save needs --once"),
        (server.url, {"once": True, "save": __file__}, "cannot be a folder"),
        (server.url, {"scheduler_pod": "a/b"}, "needs --kubeconfig"),
        (server.url, {"dump_every": 0}, "positive number"),
        (server.url, {"token": "a\nb"}, "one line of ASCII"),
        (server.url, {"ca_file": __file__}, "no PEM certificate"),
    ]
    for url, options, message in cases:
        with pytest.raises(InputError, match=message):
            capture(url, log, stop=threading.Event(), **options)
    assert (server.asked, log.exists()) == ([], False)


def test_its_port_has_the_page_of_the_growing_log(server, log):
    with capture_process(server.url, "--log", log, "--port", 0) as child:
        with PageClient(child.stdout.readline().split()[-1]) as client:
            assert "Proven" not in client.view("/").text
            server.produce(LEAKING)
            eventually(lambda: "wrong since event" in client.view("/nodes").text, seconds=60)
            assert "vcore in use" in client.view("/queues").text
        child.terminate()
        errors = child.communicate()[1]
    assert (child.returncode, "Traceback" in errors) == (0, False), errors


def test_the_command_stops_cleanly_on_ctrl_c(server, log):
    server.produce(HEALTHY[:300])
    with capture_process(server.url, "--log", log) as child:
        eventually(lambda: any(route == "stream" for route, _ in server.asked))
        child.send_signal(signal.SIGINT)
        output = child.communicate()[0]

    assert child.returncode == 0
    assert "Records: 300," in output and f"Added {verify(log).events} events" in output
