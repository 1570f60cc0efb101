"""`run`, `replay --rerun`, `compare` and `faults`."""

import json
import os
import re
import subprocess
import sys
from random import Random

import pytest
from support.command import hindcast
from support.paths import DATA
from support.scheduling import any_configuration, any_request

from hindcast import sql
from hindcast.store.files.outputs import write_scenario
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder

RACE = DATA / "incidents" / "YUNIKORN-3481.release.jsonl"
EVENTS = "select idx, step, at_ns, body from events order by idx"
TIGHT = "partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [{name: default, resources: {max: {vcore: 1}}}]}]}]"


def busy_scenario():
    rng = Random(7)
    requests = [any_configuration(rng), *(any_request(rng) for _ in range(400))]
    return [(position // 4 * 10**9, request) for position, request in enumerate(requests)]


def test_the_same_events_under_any_hash_seed_on_either_database(tmp_path, location):
    write_scenario(tmp_path / "busy.jsonl", busy_scenario())
    for seed, log in (("1", tmp_path / "one.db"), ("2", location)):
        command = [
            sys.executable,
            "-c",
            "from hindcast.cli.main import app; app()",
            "run",
            tmp_path / "busy.jsonl",
        ]
        subprocess.run([*command, "--log", log], env={**os.environ, "PYTHONHASHSEED": seed}, check=True)
    assert sql(location, EVENTS).rows == sql(tmp_path / "one.db", EVENTS).rows
    assert sql(location, "select count(*) from allocations_history").rows[0][0] > 20


def test_the_same_events_when_stopped_and_continued(tmp_path, location):
    # A run outlasts its last request if pods have durations, so the first part would overshoot.
    timed = [
        (at_ns, request) for at_ns, request in busy_scenario() if not re.search(r"duration=\d", repr(request))
    ]
    cut = sum(at_ns < 40 * 10**9 for at_ns, _ in timed)
    for name, part in {"whole": timed, "first": timed[:cut], "second": timed[cut:]}.items():
        write_scenario(tmp_path / f"{name}.jsonl", part)
    hindcast("run", tmp_path / "whole.jsonl", "--log", tmp_path / "whole.db")
    hindcast("run", tmp_path / "first.jsonl", "--log", location)
    hindcast("run", tmp_path / "second.jsonl", "--log", location, "--append")
    assert sql(location, EVENTS).rows == sql(tmp_path / "whole.db", EVENTS).rows


@pytest.mark.parametrize("last_idx", [2, 305, 706])
def test_an_interrupted_run_is_finished_by_the_same_scenario(tmp_path, last_idx):
    scenario, whole, cut = tmp_path / "busy.jsonl", tmp_path / "whole.db", tmp_path / "cut.db"
    write_scenario(scenario, busy_scenario())
    hindcast("run", scenario, "--log", whole)
    with open_log(whole) as log, Recorder(cut) as recorder:
        recorder.history.feed(log.records(1, log.resolve(last_idx)))
    hindcast("run", scenario, "--log", cut, "--append")
    assert sql(cut, EVENTS).rows == sql(whole, EVENTS).rows


def test_a_malformed_scenario_appends_nothing(tmp_path):
    log, more = tmp_path / "log.db", tmp_path / "more.jsonl"
    hindcast("run", RACE, "--log", log)
    before = sql(log, EVENTS).rows
    more.write_text('{"at": 200, "type": "wait"}\n{"type": "add_nod", "node": "n"}\n')
    assert "more.jsonl:2" in hindcast("run", more, "--log", log, "--append", status=2).output
    more.write_text('{"at": 5, "type": "wait"}\n')
    assert "120" in hindcast("run", more, "--log", log, "--append", status=2).output
    assert sql(log, EVENTS).rows == before


def test_an_imported_log_cannot_be_continued(tmp_path):
    hindcast(
        "import", DATA / "recordings" / "healthy-1.4.0" / "events-batch.json.gz", "--log", tmp_path / "log.db"
    )
    assert "imported" in hindcast("run", RACE, "--log", tmp_path / "log.db", "--append", status=2).output


@pytest.fixture
def logs(tmp_path):
    hindcast("run", RACE, "--log", tmp_path / "good.db")
    hindcast("run", RACE, "--log", tmp_path / "bad.db", "--fault", "YUNIKORN-3481")
    return tmp_path / "good.db", tmp_path / "bad.db"


def test_a_rerun_without_the_fault_shows_both_decisions_and_can_be_kept(logs, tmp_path):
    good, bad = logs
    output = hindcast(
        "replay", bad, "--rerun", "--no-faults", "--out", tmp_path / "fixed.db", "--json", status=1
    ).stdout
    divergence = json.loads(output)["divergence"]
    assert "postings" in divergence["recorded"]["body"]
    assert "postings" not in divergence["decided"]["body"]
    assert sql(tmp_path / "fixed.db", EVENTS).rows == sql(good, EVENTS).rows


def test_a_rerun_under_another_configuration_diverges_at_a_decision(tmp_path):
    (tmp_path / "tight.yaml").write_text(TIGHT)
    hindcast("run", DATA / "incidents" / "YUNIKORN-2171.node-removal.jsonl", "--log", tmp_path / "log.db")
    output = hindcast(
        "replay", tmp_path / "log.db", "--rerun", "--config", tmp_path / "tight.yaml", "--json", status=1
    )
    assert json.loads(output.stdout)["divergence"]["recorded"]["body"]["type"] == "allocated"


def test_compare_names_the_divergence_and_the_violations_of_one_side(logs):
    good, bad = logs
    assert "No divergence" in hindcast("compare", good, good).stdout
    result = json.loads(hindcast("compare", good, bad, "--json", status=1).stdout)
    assert result["divergence"]["decided"]["body"]["type"] == "proposal_dropped"
    assert (result["only_in_first"], {v["alloc_key"] for v in result["only_in_second"]}) == ([], {"pod-1"})


def test_rerun_options_need_rerun(logs):
    assert "need --rerun" in hindcast("replay", logs[0], "--no-faults", status=2).output


def test_faults_gives_versions():
    listed = {fault["id"]: fault for fault in json.loads(hindcast("faults", "--json").stdout)}
    assert (listed["YUNIKORN-2171"]["affected"], listed["YUNIKORN-2171"]["fixed"]) == (
        "from 0.10.0, before 1.5.0",
        "1.5.0",
    )
