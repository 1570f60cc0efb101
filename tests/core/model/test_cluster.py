"""How Kubernetes' side of a history folds, and how requests carry labels and constraints."""

import pytest
from support.scheduling import Run

from hindcast.core.history import History
from hindcast.core.model.constraints import Constraints, HostPort, Taint, Toleration
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.cluster import NodeSeen, PodDeleted, PodSeen
from hindcast.core.model.events.observations import Covered
from hindcast.core.replay.rerun import first_divergence, rerun
from hindcast.core.workloads.scenario.reader import read_lines

RULES = Constraints(tolerations=(Toleration("gpu"),))
CORE = {"vcore": 1000}
DESCRIPTIONS = [PodSeen("k", "shop", "web", priority=7, constraints=RULES), NodeSeen("n", labels={"a": "b"})]
FACTS = [d.NodeAdded("n"), d.AppAdded("app"), d.AskAdded("k", "app", CORE)]


def imported(*events):
    history = History()
    for event in (Covered(("app.allocated",)), *events):
        history.record(1, event)
        history.end_step()
    return History.restore(history.snapshot()).state


@pytest.mark.parametrize(
    "events", [DESCRIPTIONS + FACTS, FACTS + DESCRIPTIONS, [*DESCRIPTIONS, d.Started(), *FACTS]]
)
def test_an_import_takes_what_kubernetes_says_whenever_it_says_it(events):
    partition = imported(*events).partitions["default"]

    spec = partition.pods["k"].spec
    assert (spec.namespace, spec.pod, spec.priority, spec.constraints) == ("shop", "web", 7, RULES)
    assert partition.nodes["n"].attributes == {"a": "b"}


def test_a_pod_is_all_that_was_seen_of_it_until_it_is_deleted():
    events = [PodSeen("k", "shop", "web", hold="volume"), PodSeen("k", node="n", hold="")]

    assert imported(*events).cluster.pods["k"].seen == PodSeen("k", "shop", "web", node="n", hold="")
    assert imported(*events, PodDeleted("k")).cluster.pods == {}


def test_labels_taints_and_constraints_change_and_outlive_a_restart():
    run = Run().at(0, r.AddNode("n", CORE), r.AddApp("app"), r.Ask("app", "k", {"vcore": 1}))
    run.at(
        1,
        r.UpdateNode("n", attributes={"a": "b"}, taints=(Taint("gpu"),)),
        r.SetNamespace("shop", {"team": "x"}),
        r.Ask("app", "k", {"vcore": 1}, labels={"role": "web"}, constraints=RULES),
        r.Foreign("f", "n", {"vcore": 1}, labels={"role": "dns"}),
    )
    run.resume_from_snapshot()
    partition = run.at(2, r.Restart()).partition

    node, spec = partition.nodes["n"], partition.pods["k"].spec
    assert (node.capacity, node.attributes, node.taints) == (CORE, {"a": "b"}, (Taint("gpu"),))
    assert (spec.labels, spec.constraints) == ({"role": "web"}, RULES)
    assert (partition.charges["f"].spec.labels, partition.namespaces) == (
        {"role": "dns"},
        {"shop": {"team": "x"}},
    )


def test_a_resumed_scheduler_is_corrected_before_it_meets_the_deadlines_that_it_missed():
    run = Run().at(0, r.AddNode("n", CORE), r.AddApp("app"))
    run.at(1, r.Ask("app", "first", CORE, duration=5), r.Ask("app", "second", CORE))

    run.scheduler.submit(60 * 10**9, [r.DrainNode("n")], resumed=True)

    assert run.placed == {}
    assert first_divergence(run.records, rerun(History(), run.records)) is None


def test_a_scenario_states_constraints_in_yaml():
    text = "- {type: ask, app: a, key: k, resources: {vcore: 1}, constraints: {host_ports: [{port: 80}]}}"

    [(_, ask)] = read_lines([text], "s.yaml")

    assert ask.constraints == Constraints(host_ports=(HostPort(80),))
