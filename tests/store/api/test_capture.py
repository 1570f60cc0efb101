import gzip
import json
import shutil
import signal
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.fake_yunikorn import FakeYuniKorn
from support.paths import RECORDINGS
from support.waiting import eventually

from hindcast import InputError, capture, import_files, replay, sql, verify
from hindcast.store.sources.capture import follower, recording


def recorded(folder, name):
    return json.loads(gzip.decompress((RECORDINGS / folder / f"{name}.json.gz").read_bytes()))


HEALTHY = recorded("healthy-master", "events-batch")["EventRecords"]
LEAKING = recorded("release-race-master", "events-batch")["EventRecords"]
ORPHANS = set(json.loads((RECORDINGS / "release-race-master/truth.json").read_text())["orphans"])


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(follower, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(follower, "QUIET_SECONDS", 0.15)
    # These tests pause a recording anywhere, even between the two halves of one change.
    monkeypatch.setattr(follower, "CLOCK_MARGIN_NS", 60 * 10**9)


@pytest.fixture
def server():
    with FakeYuniKorn() as server:
        yield server


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


class Run:
    def __init__(self):
        self.told, self.warnings, self.result = [], [], None


@contextmanager
def capturing(server, log, **options):
    stop, run = threading.Event(), Run()
    options |= {"stop": stop, "on_violation": run.told.append, "warn": run.warnings.append}
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(capture, server.url, log, **options)
        try:
            yield run
            server.wait_until_read()
        finally:
            stop.set()
            run.result = future.result()


def placements(log):
    return sql(log, "select alloc_key, node_id from allocations_history order by from_idx").rows


def placements_imported(folder, tmp_path):
    import_files(RECORDINGS / folder / "events-batch.json.gz", tmp_path / "imported.db")
    return placements(tmp_path / "imported.db")


def proven(log):
    return [v for v in replay(log).violations if v.certainty == "proven"]


def test_follows_the_stream_across_dropped_connections(server, location, tmp_path):
    server.produce(LEAKING[:1200])
    with capturing(server, location) as run:
        eventually(lambda: any(route == "stream" for route, _ in server.asked))
        server.produce(LEAKING[1200:])
        server.wait_until_read()
        assert placements(location), "the log can be queried while it grows"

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
    monkeypatch.setattr(recording, "DUMP_RETRY_SECONDS", 0.05)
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
        (server.url, {"dump_every": 0}, "positive number"),
        (server.url, {"token": "a\nb"}, "one line of ASCII"),
        (server.url, {"ca_file": __file__}, "no PEM certificate"),
    ]
    for url, options, message in cases:
        with pytest.raises(InputError, match=message):
            capture(url, log, stop=threading.Event(), **options)
    assert (server.asked, log.exists()) == ([], False)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_command_stops_cleanly_on_a_signal(server, log, number):
    server.produce(LEAKING)
    command = [sys.executable, "-c", "from hindcast.cli.main import app; app()", "capture", server.url]
    with subprocess.Popen([*command, "--log", log, "--json"], stdout=subprocess.PIPE) as child:
        try:
            eventually(lambda: any(route == "stream" for route, _ in server.asked))
        finally:
            child.send_signal(number)
        summary = json.loads(child.communicate()[0])

    assert child.returncode == 0
    assert (summary["records"], summary["events"]) == (len(LEAKING), verify(log).events)
    assert {violation["alloc_key"] for violation in summary["violations"]} >= ORPHANS
