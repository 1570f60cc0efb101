"""What a long-lived scheduler keeps follows what is alive in the cluster, and not what has been through it."""

from contextlib import closing
from itertools import count

import pytest
from support.retention import retained_names
from support.scheduling import configure, cores

from hindcast.core.model.events import requests as r
from hindcast.core.model.resources import to_ns
from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.log.projections import lookups
from hindcast.store.service import yunikorn_events
from hindcast.store.service.writer import ServiceRecorder

YEAR_S = 365 * 24 * 3600
PATIENT = {"preemption.delay": "9000h"}
OLD_ROUNDS, LATER_ROUNDS = 20, 350  # enough for every cache to have filled and been emptied


def cluster():
    """With one of each deadline that is far off, so that no heap empties by itself."""
    limits = [{"users": ["*"], "maxapplications": 5, "maxresources": {"vcore": 8}}]
    return [
        configure(
            {"name": "fixed", "resources": {"guaranteed": {"vcore": 1}}},
            {"name": "patient", "resources": {"guaranteed": {"vcore": 1}}, "properties": PATIENT},
            {"name": "jobs", "parent": True, "limits": limits},
            placementrules=[{"name": "provided", "create": True}],
            settings={"reservation_delay_s": YEAR_S},
        ),
        r.AddNode("node", cores(8)),
        r.AddApp("service", "root.fixed"),
        r.Ask("service", "for-a-year", cores(1), duration=YEAR_S),
        r.AddApp("rejected", "no such queue"),
        r.AddApp("gang", "root.patient", placeholder_ask=cores(2), gang_timeout=YEAR_S),
        r.Ask("gang", "placeholder", cores(1), task_group="g", placeholder=True),
        r.Ask("gang", "too-large", cores(99)),
    ]


def asks_with_a_duration(n):
    yield [r.Ask("service", f"pod-{n}", cores(1), duration=2 * YEAR_S)]
    yield [r.Release("service", f"pod-{n}")]


def jobs_with_their_own_queue_user_and_group(n):
    yield [r.AddApp(f"job-{n}", f"root.jobs.q{n}", f"user-{n}", (f"group-{n}",))]
    yield [r.Ask(f"job-{n}", f"pod-{n}", cores(1))]
    yield [r.RemoveApp(f"job-{n}")]


def jobs_that_differ_only_in_groups(n):
    yield [
        r.AddApp(f"job-{n}", "root.fixed", "user", (f"group-{n}",)),
        r.Ask(f"job-{n}", f"pod-{n}", cores(99)),
    ]
    yield [r.RemoveApp(f"job-{n}")]


def rejected_jobs_that_are_removed(n):
    yield [r.AddApp(f"job-{n}", "no such queue", f"user-{n}")]
    yield [r.RemoveApp(f"job-{n}")]


def gangs_that_end_before_their_timeout(n):
    yield [r.AddApp(f"job-{n}", "root.fixed", placeholder_ask=cores(2), gang_timeout=2 * YEAR_S)]
    yield [r.Ask(f"job-{n}", f"pod-{n}", cores(1), task_group="g", placeholder=True)]
    yield [r.RemoveApp(f"job-{n}")]


def asks_that_are_cancelled_while_they_wait(n):
    yield [
        r.AddApp(f"job-{n}", f"root.jobs.q{n}"),
        r.Ask(f"job-{n}", f"pod-{n}", cores(7), node_selector={"n": (f"{n}",)}),
    ]
    yield [r.Ask("gang", f"waits-{n}", {"vcore": 7000, "memory": len(n)})]
    yield [r.RemoveApp(f"job-{n}"), r.Release("gang", f"waits-{n}")]


def nodes_that_come_and_go(n):
    yield [r.AddNode(f"node-{n}", cores(8), {"spot": "yes"}), r.Foreign(f"daemon-{n}", f"node-{n}", cores(1))]
    yield [r.Ask("service", f"pod-{n}", cores(1), node_selector={"spot": ("yes",)})]
    yield [r.RemoveNode(f"node-{n}")]


def jobs_that_another_scheduler_placed(n):
    yield [r.AddApp(f"job-{n}", f"root.jobs.q{n}"), r.Ask(f"job-{n}", f"pod-{n}", cores(1), node="node")]
    yield [r.RemoveApp(f"job-{n}")]


@pytest.mark.parametrize(
    "workload",
    [
        asks_with_a_duration,
        jobs_with_their_own_queue_user_and_group,
        jobs_that_differ_only_in_groups,
        rejected_jobs_that_are_removed,
        gangs_that_end_before_their_timeout,
        asks_that_are_cancelled_while_they_wait,
        nodes_that_come_and_go,
        jobs_that_another_scheduler_placed,
    ],
)
def test_nothing_is_kept_of_what_ended_long_ago(workload, tmp_path, monkeypatch):
    monkeypatch.setattr(lookups, "_MOST_REMEMBERED", 100)
    log, seconds = tmp_path / "log.db", count(0, 3)
    rounds = [f"old{n}" for n in range(OLD_ROUNDS)] + [f"new{n}" for n in range(LATER_ROUNDS)]
    with ServiceRecorder(log) as recorder:
        scheduler = Scheduler(recorder.history, builtin_manager=False)
        for batch in [cluster(), *(batch for name in rounds for batch in workload(name))]:
            scheduler.submit(to_ns(next(seconds)), batch)
        recorder.flush()
        names = retained_names(scheduler, recorder)
    assert recorder.history.violations() == []
    assert "for-a-year" in names
    assert {name: holders for name, holders in names.items() if "-old" in name or ".qold" in name} == {}


def test_old_steps_are_thinned_out_of_the_event_numbers_without_changing_them(tmp_path, monkeypatch):
    log, seconds = tmp_path / "log.db", count()
    with ServiceRecorder(log) as recorder:
        scheduler = Scheduler(recorder.history, builtin_manager=False)
        for batch in [cluster(), *(batch for n in range(50) for batch in asks_with_a_duration(n))]:
            scheduler.submit(to_ns(next(seconds)), batch)

    def read():
        with closing(yunikorn_events.YuniKornEvents(log, None)) as events:
            everything = events.batch(0, 10_000)
            earlier = [events.batch(idx, 3, at=idx) for idx in range(1, recorder.durable_idx, 23)]
            return everything, earlier, len(events._ends)

    *whole, steps = read()
    monkeypatch.setattr(yunikorn_events, "KEPT_RECORDS", 10)
    monkeypatch.setattr(yunikorn_events, "OLD_STEPS_APART", 10)
    *thinned, steps_kept = read()
    assert thinned == whole
    assert steps_kept <= 21 + steps // 10 < steps // 3
