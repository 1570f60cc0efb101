from random import Random
from typing import get_args

import pytest
from support.scheduling import Run

from hindcast.core.history import History
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.replay.rerun import first_divergence, rerun
from hindcast.core.workloads.generated.choices import Feature, SeededChoices
from hindcast.core.workloads.generated.workload import generate
from hindcast.core.workloads.scenario.reader import read_lines
from hindcast.core.workloads.scenario.writer import scenario_lines
from hindcast.store.api.simulate import scenario_of


def played(seed):
    run = Run()
    run.scheduler.play(scenario_of(seed))
    return run


@pytest.fixture(scope="module")
def runs():
    return [played(seed) for seed in range(120)]


def test_a_seed_always_gives_the_same_scenario_and_another_seed_another():
    assert scenario_of(7) == scenario_of(7) != scenario_of(8)


def test_every_scenario_is_a_valid_file():
    for seed in range(60):
        scenario = scenario_of(seed)
        assert list(read_lines(scenario_lines(scenario), f"seed {seed}")) == scenario


def test_every_feature_is_on_for_some_seeds_and_off_for_others():
    drawn = [SeededChoices(Random(seed).random).features for seed in range(30)]
    assert frozenset.union(*drawn) == set(Feature)
    assert frozenset.intersection(*drawn) == set()


def test_with_every_feature_off_only_plain_work_is_left():
    choices = SeededChoices(Random(1).random)
    choices.features = frozenset()
    assert {type(request) for _, request in generate(choices)} == {
        r.Configure,
        r.AddNode,
        r.AddApp,
        r.Ask,
        r.Wait,
    }


def test_seeds_send_every_request_and_provoke_every_decision_of_a_correct_scheduler(runs):
    seen = {type(record.event) for run in runs for record in run.records}
    assert {*get_args(r.AnyRequest), *get_args(d.AnyDecision)} - seen == {d.NodeRemoving, d.CommitFailed}


def test_seeds_reach_every_timer_and_all_three_preemptions(runs):
    assert {event.timer for run in runs for event in run.events("timer_ended") if event.fired} == set(
        get_args(d.TimerKind)
    )
    causes = set()
    for run in runs:
        pinned = {ask.key for ask in run.events("ask_added") if ask.required_node}
        for victim in run.events("releasing"):
            if victim.reason == "PREEMPTED_BY_SCHEDULER":
                causes.add("quota" if not victim.for_key else "node" if victim.for_key in pinned else "queue")
    assert causes == {"quota", "node", "queue"}


def test_a_correct_scheduler_breaks_no_invariant(runs):
    assert {seed: run.history.violations() for seed, run in enumerate(runs) if run.history.violations()} == {}


def test_a_seeds_log_reruns_exactly(runs):
    for seed, run in enumerate(runs[:20]):
        assert first_divergence(run.records, rerun(History(), run.records)) is None, f"seed {seed}"
