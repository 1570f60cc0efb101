"""A capture on a thread or in a process of its own, and recordings to play to it."""

import gzip
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pytest
from support.paths import RECORDINGS
from support.waiting import eventually

from hindcast import HindcastError, capture, replay, sql
from hindcast.store.kubernetes import client, watch
from hindcast.store.sources.capture import console, follower, once, once_cluster, ordering, recording, watches


def recorded(folder, name):
    return json.loads(gzip.decompress((RECORDINGS / folder / f"{name}.json.gz").read_bytes()))


def console_lines(folder):
    return gzip.decompress((RECORDINGS / folder / "scheduler.log.gz").read_bytes()).decode().splitlines()


HEALTHY = recorded("healthy-master", "events-batch")["EventRecords"]
LEAKING = recorded("release-race-master", "events-batch")["EventRecords"]
ORPHANS = set(json.loads((RECORDINGS / "release-race-master/truth.json").read_text())["orphans"])


@pytest.fixture
def brisk(monkeypatch):
    monkeypatch.setattr(follower, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(follower, "QUIET_SECONDS", 0.15)
    monkeypatch.setattr(ordering, "DELAY_SECONDS", 0.05)
    monkeypatch.setattr(recording, "COMMIT_SECONDS", 0.05)
    monkeypatch.setattr(recording, "IDLE_SECONDS", 0.01)
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.02)
    monkeypatch.setattr(watch, "LEAST_WATCH_SECONDS", 0.02)
    monkeypatch.setattr(watches, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(console, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(console, "REOPEN_SECONDS", 0.02)
    monkeypatch.setattr(once, "AFTER_DUMP_SECONDS", 0)
    monkeypatch.setattr(once_cluster, "RETRY_SECONDS", 0.1)
    # Tests pause a recording anywhere, even between the two halves of one change.
    monkeypatch.setattr(follower, "CLOCK_MARGIN_NS", 60 * 10**9)


class Run:
    def __init__(self):
        self.told, self.warnings, self.status, self.result = [], [], None, None

    def monitor(self, status):
        self.status = status
        return nullcontext()


@contextmanager
def running_capture(url, log, **options):
    stop, run = threading.Event(), Run()
    heard = {"on_violation": run.told.append, "warn": run.warnings.append, "monitor": run.monitor}
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(capture, url, log, stop=stop, **heard | options)
        try:
            eventually(lambda: (run.status and run.status.sources) or future.done())
            yield run
        finally:
            stop.set()
            run.result = future.result()


@contextmanager
def capture_process(*arguments):
    command = [
        sys.executable,
        "-c",
        "from hindcast.cli.main import app; app()",
        "capture",
        *map(str, arguments),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        except BaseException:
            process.kill()
            print(process.stderr.read())
            raise
        finally:
            process.kill()


def rows(log, query):
    """None of them while the log is still being made."""
    try:
        return sql(log, query).rows
    except HindcastError:
        return []


def placements(log):
    return rows(log, "select alloc_key, node_id from allocations_history order by from_idx")


def proven(log):
    return [v for v in replay(log).violations if v.certainty == "proven"]
