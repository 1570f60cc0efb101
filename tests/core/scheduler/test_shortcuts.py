"""The shortcuts that keep a large backlog cheap change no decision."""

from random import Random

import pytest
from support.scheduling import Run, configure, cores

from hindcast.core.explain.context import DryRun
from hindcast.core.invariants import liveness
from hindcast.core.model.events import requests as r
from hindcast.core.replay.rerun import first_divergence
from hindcast.core.rules.limits import headroom_blocker, recorded
from hindcast.core.scheduler import reservations
from hindcast.core.scheduler.ask_timers import AskTimers
from hindcast.core.scheduler.index import wait_lists
from hindcast.core.scheduler.index.nodes import SortedNodes
from hindcast.core.scheduler.node_search import NodeSearch
from hindcast.core.scheduler.plain import PlainScheduler
from hindcast.core.scheduler.preemption.prospects import Prospects

QUEUES = configure(
    {"name": "a", "resources": {"guaranteed": {"vcore": 9}}},
    {"name": "b", "resources": {"guaranteed": {"vcore": 3}, "max": {"vcore": 9}}},
    {"name": "c"},
    settings={"reservation_timeout_s": 100.0},
)


def backlog(seed, pods):
    """No two pods have one size, and far more arrive than three nodes can run."""
    rng = Random(seed)
    yield from (
        (0, each) for each in (QUEUES, *(r.AddNode(f"n{n}", cores(n) | {"memory": 9000}) for n in (3, 5, 8)))
    )
    for n in range(pods):
        at_ns = n * 3_100_000_000
        size = {"vcore": rng.randint(300, 6000), "memory": rng.randint(100, 5000)}
        yield at_ns, r.AddApp(f"app-{n}", f"root.{rng.choice('abc')}")
        yield at_ns, r.Ask(f"app-{n}", f"pod-{n}", size, rng.choice((0, 0, 1)), duration=rng.randint(20, 300))


def played(scenario, **options):
    run = Run(**options)
    run.scheduler.play(scenario)
    return run


@pytest.mark.parametrize("seed", range(2))
def test_asks_that_share_a_rounded_size_are_woken_in_time(seed, monkeypatch):
    monkeypatch.setattr(wait_lists, "MANY_LISTS", 0)
    monkeypatch.setattr(liveness, "MANY_GROUPS", 0)
    indexed, plain = played(backlog(seed, 30)), played(backlog(seed, 30), scheduler=PlainScheduler)
    assert first_divergence(indexed.records, plain.records) is None
    assert indexed.history.violations() == []


def test_the_checker_sees_an_idle_ask_among_those_that_share_a_rounded_size(monkeypatch):
    monkeypatch.setattr(liveness, "MANY_GROUPS", 0)
    run = Run().at(0, configure({"name": "q"}, settings={"reservations": False}), r.AddNode("n", cores(8)))
    run.at(1, r.AddApp("app", "root.q"), *(r.Ask("app", f"{n}", cores(n)) for n in (5, 3, 5.1, 4.9)))
    monkeypatch.setattr(SortedNodes, "first_fit", lambda search, pod: None)
    assert [v.alloc_key for v in run.at(2, r.Release("app", "5")).history.violations()] == ["4.9"]


@pytest.mark.parametrize("seed", range(2))
def test_a_turn_is_skipped_only_if_it_would_decide_nothing(seed, monkeypatch):
    run, has_hope, skipped = Run(), Prospects.has_hope, []

    def checked(prospects, ask):
        if has_hope(prospects, ask):
            return True
        skipped.append(ask)
        if len(skipped) % 3 == 0:
            nodes_tried = headroom_blocker(ask, recorded) is None
            dry_run = DryRun(run.history.snapshot())
            copy = dry_run.copy_of(ask)
            stale = AskTimers(dry_run.state, copy.app.partition).stale
            reservations.reserve_by_preempting(
                dry_run, NodeSearch(copy.app.partition), stale, copy, nodes_tried
            )
            assert dry_run.decisions == []
        return False

    monkeypatch.setattr(Prospects, "has_hope", checked)
    run.scheduler.play(backlog(seed, 25))
    assert skipped


@pytest.mark.parametrize("seed", range(2))
def test_skipping_turns_changes_no_decision(seed, monkeypatch):
    skipping = played(backlog(seed, 40))
    monkeypatch.setattr(Prospects, "has_hope", lambda prospects, ask: True)
    assert first_divergence(skipping.records, played(backlog(seed, 40)).records) is None
    assert any(event.triggered for event in skipping.events("preemption_tried"))


def test_unlike_asks_share_few_wait_lists(monkeypatch):
    names, put_to_sleep = set(), wait_lists.WaitLists.put_to_sleep
    monkeypatch.setattr(
        wait_lists.WaitLists,
        "put_to_sleep",
        lambda lists, until: names.add(until.name) or put_to_sleep(lists, until),
    )
    asks = (r.Ask("app", f"{n}", {"vcore": 4000 + 7 * n}) for n in range(300))
    run = Run().at(0, *(r.AddNode(name, cores(7)) for name in "abc"), r.AddApp("app", "root.default"), *asks)
    assert len(run.at(9, r.Wait()).placed) == 3
    assert len(names) < 3 * wait_lists.MANY_LISTS


def test_a_node_that_had_no_victims_is_searched_again_once_it_may_have():
    def scenario():
        yield 0, configure(*({"name": f"q{n}", "resources": {"guaranteed": {"vcore": 1}}} for n in range(12)))
        yield from ((0, r.AddNode(f"n{n}", cores(3))) for n in range(3))
        for n in range(12):
            yield n * 10**10, r.AddApp(f"app-{n}", f"root.q{n}")
            for app in {n, n // 2, n // 3}:
                yield n * 10**10, r.Ask(f"app-{app}", f"{app}-{n}", cores(1), duration=150)

    indexed, plain = played(scenario()), played(scenario(), scheduler=PlainScheduler)
    assert first_divergence(indexed.records, plain.records) is None
    assert len(indexed.events("releasing")) > 3
