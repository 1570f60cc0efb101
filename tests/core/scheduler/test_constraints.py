"""Every pass honours Kubernetes' constraints, and comes back to an ask when they may have changed."""

from random import Random

import pytest
from msgspec.structs import replace
from support.constraints import BY_ZONE, CASES, DB, GOLD, LABELS, WEB, cluster, on, pod, taint, with_only
from support.scheduling import Run, configure, cores

from hindcast.core.model.constraints import HostPort, PodTerm, Taint, Toleration
from hindcast.core.model.events import requests as r
from hindcast.core.replay.rerun import first_divergence
from hindcast.core.rules.census import Census
from hindcast.core.scheduler.plain import PlainScheduler
from hindcast.core.workloads.generated.choices import Feature, SeededChoices
from hindcast.core.workloads.generated.workload import generate

APART = (PodTerm("host", WEB),)
PORT = (HostPort(80),)


@pytest.mark.parametrize("name", CASES)
def test_a_pod_runs_only_where_kubernetes_would_let_it(name):
    runs = {node: with_only(node, CASES[name]) for node in LABELS}
    assert [node for node, run in runs.items() if "pod" in run.placed] == CASES[name].allowed.split()
    assert [run.history.violations() for run in runs.values()] == [[]] * len(LABELS)


@pytest.mark.parametrize(
    ("setting", "ask", "change"),
    [
        ([taint(node, Taint("gpu")) for node in LABELS], pod(), taint("b1")),
        ([taint(node, Taint("gpu")) for node in LABELS], pod(), pod(tolerations=(Toleration(),))),
        ([], replace(pod(), node_selector={"zone": "c"}), r.UpdateNode("b1", attributes={"zone": "c"})),
        ([], pod(pod_affinity=(PodTerm("zone", DB),)), on("b1", "db")),
        ([on("b1", "web")], pod(pod_affinity=(PodTerm("zone", DB),)), on("b1", "db")),
        (
            [on("b1", "db")],
            pod(pod_affinity=(PodTerm("zone", DB, (), GOLD),)),
            r.SetNamespace("default", {"tier": "gold"}),
        ),
        ([on("a1", "web"), r.DrainNode("b1")], pod(role="web", spread=BY_ZONE), on("b1", "web")),
        ([on("a1", "web"), r.DrainNode("b1")], pod(role="web", spread=BY_ZONE), r.RemoveNode("b1")),
        (
            [on("a1", pod_anti_affinity=(PodTerm("zone", WEB),)), *map(r.DrainNode, ("a1", "b1", "bare"))],
            pod(role="web"),
            r.Release("app", "on-a1"),
        ),
    ],
)
def test_a_change_that_lifts_a_constraint_places_the_ask(setting, ask, change):
    run = cluster().at(1, *setting).at(2, ask).at(100, r.Wait())
    assert "pod" not in run.placed
    assert "pod" in run.at(101, change).placed
    assert run.history.violations() == []


def test_an_ask_that_others_shun_does_not_hold_up_its_siblings():
    guards = [on(node, pod_anti_affinity=APART) for node in ("a1", "a2", "b1")]
    run = cluster().at(1, *guards, r.DrainNode("bare")).at(2, pod("shunned", "web"), pod("welcome", "db"))
    assert ("shunned" in run.placed, "welcome" in run.placed) == (False, True)


def test_no_node_is_reserved_that_the_ask_may_not_run_on():
    run = Run().at(0, r.AddNode("n", cores(4), taints=(Taint("gpu"),)), r.AddApp("app", "root.default"))
    run.at(1, on("n", size=2), r.AddNode("tiny", cores(1)), pod(size=3)).at(10, r.Wait())
    assert run.reserved == {}
    assert run.at(11, taint("n")).reserved == {"pod": "n"}


def test_a_pod_that_requires_a_node_waits_for_its_port():
    run = cluster().at(1, on("a1", host_ports=PORT)).at(2, replace(pod(host_ports=PORT), required_node="a1"))
    assert run.reserved == {"pod": "a1"}
    assert run.at(3, r.Release("app", "on-a1")).placed == {"pod": "a1"}


def test_a_member_is_not_kept_off_a_node_by_the_placeholder_that_it_replaces():
    def member(key, **more):
        return replace(pod(key, "web", pod_anti_affinity=APART), app="gang", task_group="workers", **more)

    run = cluster().at(1, r.AddApp("gang", "root.default", placeholder_ask=cores(3)), r.DrainNode("bare"))
    run.at(2, *(member(f"placeholder-{n}", placeholder=True) for n in range(3)))
    run.at(3, *(member(f"member-{n}") for n in range(3)))
    assert run.placed == {"member-0": "a1", "member-1": "a2", "member-2": "b1"}
    assert run.history.violations() == []


def preempting(victims, ask):
    queues = configure({"name": "low"}, {"name": "high", "resources": {"guaranteed": {"vcore": 4}}})
    run = Run().at(0, queues, r.AddNode("n", cores(3), {"host": "n"}), r.AddApp("app", "root.low"))
    for second, victim in enumerate(victims, 1):
        run.at(second, victim)
    return run.at(9, r.AddApp("urgent", "root.high"), replace(ask, app="urgent")).at(100, r.Wait())


def test_preemption_goes_on_until_the_host_port_is_free():
    run = preempting([pod("oldest"), pod("holder", host_ports=PORT), pod("newest")], pod(host_ports=PORT))
    assert set(run.placed) == {"oldest", "pod"}


def test_victims_still_count_for_anti_affinity():
    run = preempting([pod("victim", "web", size=3)], pod(pod_anti_affinity=APART))
    assert set(run.placed) == {"victim"}


def test_a_taint_that_lands_inside_a_cycle_drops_the_proposal():
    run = cluster().at(1, pod(), r.Schedule((taint("a1", Taint("gpu")),)))
    assert [dropped.node for dropped in run.events("proposal_dropped")] == ["a1"]
    assert run.placed == {"pod": "a2"}


def test_ordinary_tolerations_and_labels_need_no_census(monkeypatch):
    monkeypatch.delattr(Census, "follow")
    run = cluster().at(
        1, taint("a1", Taint("control-plane")), pod(role="web", tolerations=(Toleration("not-ready"),))
    )
    assert run.placed == {"pod": "a2"}


def constrained_scenario(seed):
    choices = SeededChoices(Random(seed).random)
    choices.features |= {
        Feature.RELABELLING,
        Feature.POD_AFFINITY,
        Feature.SPREAD,
        Feature.HOST_PORTS,
        Feature.TAINTS,
    }
    return generate(choices)


@pytest.mark.parametrize("seed", range(20))
def test_the_index_decides_as_the_plain_scheduler_does(seed):
    indexed, plain = Run(), Run(scheduler=PlainScheduler)
    for run in (indexed, plain):
        run.scheduler.play(constrained_scenario(seed))
    assert first_divergence(indexed.records, plain.records) is None
    assert indexed.history.violations() == []
