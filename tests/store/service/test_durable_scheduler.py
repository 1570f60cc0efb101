import json
import random
import threading
import time
from contextlib import contextmanager

import pytest
from support.scheduling import any_configuration, any_request
from support.serving import APP, NODE, ask, asked_keys, assert_sound
from support.waiting import eventually

from hindcast.core.errors import InputError, LogError
from hindcast.core.model.events import encode_event
from hindcast.core.model.events.requests import Ask
from hindcast.core.scheduler import driver
from hindcast.store.service import durable_scheduler
from hindcast.store.service.clock import Clock
from hindcast.store.service.writer import ServiceRecorder


def body(*requests):
    return json.dumps(requests).encode()


@contextmanager
def running(location):
    with (
        ServiceRecorder(location) as recorder,
        durable_scheduler.DurableScheduler(recorder, print, print) as scheduler,
    ):
        yield scheduler


@contextmanager
def busy_committing(scheduler):
    """What is submitted inside waits, and makes one turn."""
    entered, released = threading.Event(), threading.Event()
    scheduler.on_commit = lambda: (entered.set(), released.wait())
    scheduler.submit(body(NODE, APP))
    assert entered.wait(30)
    try:
        yield
    finally:
        released.set()


def test_waiting_batches_share_one_commit_and_fail_alone(location):
    with running(location) as scheduler, busy_committing(scheduler):
        commits = scheduler.counts.commits
        good = [scheduler.submit(body(ask(key)), key) for key in ("x", "y", "x", "z")]
        bad, abandoned = scheduler.submit(body({"type": "nonsense"})), scheduler.submit(body(ask("gone")))
        abandoned.cancel()
    assert scheduler.counts.commits == commits + 1
    assert good[0].result() == good[2].result() != good[1].result()
    assert isinstance(bad.exception(), InputError)
    assert asked_keys(location) == ["x", "y", "z"]
    assert_sound(location)


def test_too_many_waiting_batches_are_refused(tmp_path):
    with running(tmp_path / "log.db") as scheduler, busy_committing(scheduler):
        for _ in range(durable_scheduler.MAX_WAITING):
            scheduler.submit(body())
        with pytest.raises(durable_scheduler.Busy):
            scheduler.submit(body())


def test_a_bug_in_the_scheduler_fails_only_the_batch_that_met_it(location, monkeypatch):
    handle = driver._HANDLERS[Ask]

    def buggy(context, partition, request):
        handle(context, partition, request)
        if request.key == "poison":
            raise ZeroDivisionError

    monkeypatch.setitem(driver._HANDLERS, Ask, buggy)
    with running(location) as scheduler:
        with busy_committing(scheduler):
            answers = [scheduler.submit(body(ask(key))) for key in ("x", "poison", "y")]
        assert [type(answer.exception(30)) for answer in answers] == [
            type(None),
            ZeroDivisionError,
            type(None),
        ]
    assert asked_keys(location) == ["x", "y"]
    assert_sound(location)


def test_a_commit_whose_answer_was_lost_is_not_applied_again(location, monkeypatch):
    flush = ServiceRecorder.flush

    def unanswered(recorder):
        flush(recorder)
        monkeypatch.undo()
        raise LogError("the connection broke")

    with running(location) as scheduler:
        monkeypatch.setattr(ServiceRecorder, "flush", unanswered)
        assert isinstance(scheduler.submit(body(NODE, APP, ask("x")), "key").exception(30), LogError)
        eventually(lambda: scheduler.outage is None)
        assert scheduler.submit(body(NODE, APP, ask("x")), "key").result(30).decisions
    assert asked_keys(location) == ["x"]


def test_time_runs_on_when_the_system_clock_is_set_back(monkeypatch):
    start_ns, clocks = 2 * 10**18, {"time_ns": 2 * 10**18, "monotonic_ns": 0}
    monkeypatch.setattr(
        "hindcast.store.service.clock.time", type("Time", (), {n: lambda n=n: clocks[n] for n in clocks})
    )
    clock = Clock(None)
    assert [clock.tick_ns(), clock.tick_ns()] == [start_ns, start_ns + 1]
    clocks.update(time_ns=10**18, monotonic_ns=500)
    assert clock.tick_ns() == start_ns + 501


@pytest.mark.parametrize("seed", range(3))
def test_any_workload_reruns_exactly_across_restarts(tmp_path, monkeypatch, seed):
    rng, leaps_ns = random.Random(seed), [0]
    now_ns = Clock.now_ns
    monkeypatch.setattr(Clock, "now_ns", lambda clock: max(now_ns(clock), time.time_ns() + leaps_ns[0]))
    monkeypatch.setattr("hindcast.store.log.snapshots.LEAST_EVENTS_APART", 50)
    for life in range(6):
        with running(tmp_path / "log.db") as scheduler:
            for turn in range(15):
                requests = [any_request(rng) if life or turn else any_configuration(rng) for _ in range(3)]
                scheduler.submit(encode_event(requests), rng.choice([None, f"{life}-{turn}"])).result(30)
                leaps_ns[0] += rng.choice([0, 0, 1, 3, 20]) * 10**9
    assert_sound(tmp_path / "log.db")
