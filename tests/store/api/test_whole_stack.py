"""Recordings of the whole of YuniKorn on Kubernetes, against what their real pods showed."""

import gzip
import json

import pytest
from support.command import hindcast
from support.paths import CLUSTERS, RECORDINGS

from hindcast import bisect, diagnose, import_files, replay, sql, waiting
from hindcast.core.forensics.findings import findings

RULES = {
    "allocation-on-no-node": "two-applications",
    "running-pod-not-counted": "uncounted",
    "foreign-pod-not-counted": "uncounted-foreign",
    "phantom-allocation": "unbound",
    "empty-application-stuck": "never-asked",
    "node-occupied": "node.occupied",
    "user-slot-held-by-finished-app": "user.running",
    "slot-held-by-finished-app": "queue.slots",
}


def imported(tmp_path, name, *files):
    folder = CLUSTERS / name
    import_files([folder / file for file in files] or folder, tmp_path / "log.db")
    return tmp_path / "log.db"


@pytest.mark.parametrize("name", ["edge-1.8.0", "outage-1.8.0", "userslot-1.9.0"])
def test_the_findings_are_the_real_differences(name, tmp_path):
    differences = json.loads((CLUSTERS / name / "truth.json").read_text())["differences"]
    real = {
        (RULES[d["kind"]], subject)
        for d in differences
        if d["kind"] in RULES
        for subject in d.get("apps") or [d.get("key") or d.get("name") or d["app"]]
    }
    violations = replay(imported(tmp_path, name)).violations

    assert {(v.book or v.rule, v.alloc_key or v.app_id or v.node_id) for v in violations} == real


@pytest.mark.parametrize("file", ["scheduler.log.gz", "events-stream.jsonl.gz"])
def test_either_source_alone_proves_a_key_in_two_applications(file, tmp_path):
    log = imported(tmp_path, "edge-1.8.0", file)
    found = bisect(log)

    assert (found.violation.rule, found.event.app_id, found.others) == ("two-applications", "relabel-b", [])
    assert sql(log, "select app_id from allocations where alloc_key like 'e1db909b%'").objects() == [
        {"app_id": "relabel-a"}
    ]


def test_the_console_log_alone_tells_a_failed_bind_from_a_wait_for_a_volume(tmp_path):
    reasons = {pod.pod: pod.reason for pod in waiting(imported(tmp_path, "outage-1.8.0", "scheduler.log.gz"))}
    assert reasons == {"orders-cee6c9-driver": "bind_failed", "wait-volume-1": "volume"}


def test_a_leak_before_the_log_is_called_older_and_each_book_is_listed_once(tmp_path):
    lines = (
        gzip.decompress((CLUSTERS / "slots-1.8.0/scheduler.log.gz").read_bytes()).decode().splitlines(True)
    )
    (tmp_path / "tail.log").write_text("".join(line for line in lines if line[11:19] > "09:04:45"))
    import_files(
        [tmp_path / "tail.log", CLUSTERS / "slots-1.8.0/statedump.json.gz"], log := tmp_path / "log.db"
    )
    shown = hindcast("bisect", log, status=1).stdout

    assert shown.startswith("The cause is older than the log.")
    assert shown.count("queue root.ml: starting applications") == 1
    assert [book.excess for book in findings(replay(log).violations)[0].books] == [{"count": 2}] * 2


def test_a_rerun_holds_back_the_placeholder_that_a_selector_held(tmp_path):
    matches = diagnose(imported(tmp_path, "slots-1.8.0")).matches
    assert {match.fault for match in matches} == {"YUNIKORN-3530"}


def test_the_line_that_proves_a_leak_survives_merging_with_the_events(tmp_path):
    folder = RECORDINGS / "release-race-1.6.3"
    import_files([folder / "scheduler.log.gz", folder / "events-stream.jsonl.gz"], log := tmp_path / "log.db")

    assert "node not found while releasing" in bisect(log).event.source
