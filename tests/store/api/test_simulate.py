import json
from functools import cache

import pytest
from support.command import hindcast as command
from support.sample_logs import healthy_steps, write_log

import hindcast
from hindcast.core.faults import known_faults
from hindcast.core.simulation.trial import try_scenario
from hindcast.store.api.simulate import scenario_of

drawn = cache(scenario_of)


@cache
def first_failing_seed(fault):
    return next(seed for seed in range(500) if try_scenario(drawn(seed), [fault]).failure)


@pytest.mark.parametrize("fault", known_faults())
def test_each_fault_is_found_by_a_seed_that_is_clean_without_it(fault):
    assert try_scenario(drawn(first_failing_seed(fault))).failure is None


@pytest.mark.parametrize("fault", ["YUNIKORN-3481", "YUNIKORN-3509", "YUNIKORN-3530", "YUNIKORN-3317"])
def test_a_fault_is_found_and_its_scenario_shows_it_only_with_the_fault_on(fault, tmp_path):
    seed, out = first_failing_seed(fault), tmp_path / "finding.jsonl"
    [finding] = hindcast.simulate(1, first_seed=seed, faults=[fault], out=out).findings
    assert finding.seeds == [finding.seed] == [seed]
    assert len(finding.scenario) <= 15 < len(drawn(seed))
    assert [json.loads(line) for line in out.read_text().splitlines()] == finding.scenario
    hindcast.run(out, tmp_path / "faulty.db", faults=[fault])
    assert finding.message in [v.message for v in hindcast.replay(tmp_path / "faulty.db").violations]
    hindcast.run(out, tmp_path / "correct.db")
    assert hindcast.replay(tmp_path / "correct.db").violations == []


def test_a_clean_run_exits_0_and_writes_nothing(tmp_path):
    printed = command("simulate", "--seeds", 12, "--workers", 1, "--out", tmp_path / "x.jsonl").stdout
    assert printed.startswith("No finding in 12 seeds")
    assert list(tmp_path.iterdir()) == []


def test_a_finding_exits_1_with_its_seed_and_scenario():
    seed = first_failing_seed("YUNIKORN-3481")
    options = ("simulate", "--seeds", 1, "--first-seed", seed, "--fault", "YUNIKORN-3481")
    printed = command(*options, status=1).stdout
    assert f"Seed {seed}: node " in printed and "but no application holds it" in printed
    shown = [json.loads(line) for line in printed.splitlines() if line.startswith("  {")]
    assert shown == json.loads(command(*options, "--json", status=1).stdout)["findings"][0]["scenario"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--seeds", 0), "--seeds must be from 1"),
        (("--seeds", 10**9), "--seeds must be from 1"),
        (("--first-seed", -1), "cannot start at -1"),
        (("--fault", "YUNIKORN-3418"), "did you mean"),
        (("--workers", 0), "--workers must be at least 1"),
        (("--workers", 2, "--dask", "unused"), "cannot be given with --dask"),
        (("--out", "-"), "--out needs a file"),
        (("--out", "missing/x.jsonl"), "cannot be written"),
        (("--out", "log.db"), "is a database"),
    ],
)
def test_bad_options_are_refused_before_any_seed_runs(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log("log.db", healthy_steps())
    monkeypatch.setattr("hindcast.store.api.simulate.scenario_of", pytest.fail)
    assert message in command("simulate", *options, status=2).stderr
