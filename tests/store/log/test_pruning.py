"""Pruning changes no answer about what is left, and loses no finding that is not over."""

import random
import shutil
import signal
import subprocess
import sys

import pytest
from support.command import hindcast as command
from support.histories import play, random_steps
from support.paths import DATA, RECORDINGS
from support.sample_logs import HEALED_IDX, OPEN_IDX, SECOND, SIZE, healthy_steps, leaking_steps, write_log
from support.small_log import tamper

import hindcast
from hindcast.core.errors import InputError, LogError, PrunedError
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import observations as o
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.cluster import PodSeen
from hindcast.store.api import replay as replaying
from hindcast.store.log import snapshots
from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.log.retention import Retention
from hindcast.store.log.views import views

PADDING = [[o.Noted("padding")]] * 40
# Which rows of a view are about the part that is left.
LEFT = {"events": "idx > {cut}", "restarts": "idx > {cut}", "queue_usage_history": "idx > {cut}"}
LEFT |= {"violations": "healed_idx is null or healed_idx > {cut}", "waits": "outcome = 'waiting'"}
LEFT |= {"usage": "from_time > (select time from events where idx = {cut})"}


def answers(location, cut, positions):
    found = {}
    with open_log(location) as log, log.queries() as session:
        for name in views(Sqlite.dialect):
            left = "to_idx is null or to_idx > {cut}" if name.endswith("_history") else "true"
            query = f"select * from {name} where {LEFT.get(name, left).format(cut=cut)}"
            found |= {(name, at): sorted(map(repr, session.run(query, at).rows)) for at in positions}
        found["open"] = [v for v in hindcast.replay(log).violations if v.healed_idx is None]
        found["state"] = [hindcast.diff(log, cut, at or log.last_idx) for at in positions]
    return found | {"hash": hindcast.verify(location).head_hash}


def test_answers_survive_pruning_twice_a_rebuild_a_copy_and_more_events(new_location, monkeypatch):
    monkeypatch.setattr(snapshots, "LEAST_EVENTS_APART", 30)
    monkeypatch.setattr(snapshots, "EVENTS_PER_OBJECT", 0)
    steps = random_steps(random.Random(0), 260)
    steps.insert(1, (0, [PodSeen("real", namespace="etl", pod="load", resources=SIZE)]))
    whole, pruned, copied = (new_location() for _ in range(3))
    for location, part in ((whole, steps), (pruned, steps[:230])):
        with Recorder(location, commit_every=20) as recorder:
            play(part, recorder.history)

    hindcast.prune(pruned, 90)
    result = hindcast.prune(pruned, 200)
    with Recorder(pruned, append=True) as recorder:
        play(steps[230:], recorder.history)

    cut = result.first_idx - 1
    expected = answers(whole, cut, [cut + 10, None])
    assert answers(pruned, cut, [cut + 10, None]) == expected
    hindcast.copy(pruned, copied)  # which derives its rows from the base, as a rebuild does
    assert answers(copied, cut, [cut + 10, None]) == expected
    hindcast.rebuild(pruned)
    assert hindcast.verify(pruned) == hindcast.verify(copied)


@pytest.fixture
def pruned(location):
    write_log(location, [*leaking_steps()[:-2], *PADDING, *leaking_steps()[-2:], *PADDING])
    hindcast.prune(location, 95)
    return location


def test_an_open_finding_keeps_its_cause_and_id_and_a_healed_one_goes(pruned):
    found = hindcast.bisect(pruned)

    assert (found.idx, found.event.origin, found.others) == (OPEN_IDX + 40, "scheduler.log:57", [])
    assert {v.idx for v in hindcast.replay(pruned).violations} == {OPEN_IDX + 40} != {HEALED_IDX}
    assert found.violation.id > 1
    said = command("bisect", pruned, status=1).output
    assert "pruned before event 95" in said
    assert "--at 95" in said
    assert "hindcast diff" not in said


def test_a_pruned_position_is_an_error_that_says_so(pruned):
    asked = (
        lambda: hindcast.sql(pruned, "select 1", at=93),
        lambda: hindcast.sql(pruned, "select 1", at="1970-01-01T00:00:30Z"),
        lambda: hindcast.diff(pruned, 0, 96),
        lambda: hindcast.replay(pruned, to=20),
        lambda: hindcast.usage(pruned, "user", start="1970-01-01"),
        lambda: hindcast.bisect(pruned, sql="select * from drift"),
    )
    for ask in asked:
        with pytest.raises(PrunedError, match="was pruned; the log now begins with event 95"):
            ask()
    assert hindcast.diff(pruned, 94, 95).objects == []
    assert hindcast.prune(pruned, 10).removed == 0


def test_a_reader_that_was_overtaken_hears_of_the_pruning_and_not_of_damage(location):
    with open_log(write_log(location, healthy_steps() + PADDING)) as log:
        hindcast.prune(location, 50)
        with pytest.raises(PrunedError):
            list(log.records(20))


@pytest.mark.parametrize(
    "statement",
    [
        "update event_log set source = 'another line' where idx = 57",
        "delete from event_log where idx = 57",
        "update log_base set state = starts",
        "delete from log_base",
        "update log_head set first_idx = 96",
    ],
)
def test_what_stands_in_for_the_pruned_events_is_verified(tmp_path, statement):
    log = write_log(tmp_path / "log.db", [*leaking_steps()[:-2], *PADDING, *leaking_steps()[-2:], *PADDING])
    hindcast.prune(log, 95)
    tamper(log, statement)

    for job in (hindcast.verify, hindcast.replay, hindcast.rebuild, lambda log: hindcast.prune(log, 97)):
        with pytest.raises(LogError, match="damaged"):
            job(log)


def test_a_cause_that_was_pruned_before_it_was_detected_is_still_named(tmp_path):
    log = write_log(tmp_path / "log.db", [[o.Covered(())], *healthy_steps(), *PADDING])
    hindcast.prune(log, 50)
    leak = Posting("queue", "root", "allocated", SIZE, cause_idx=30)
    with Recorder(log, append=True) as recorder:
        play([(99 * SECOND, [o.Observed("dump", postings=(leak,))])], recorder.history)

    assert (hindcast.bisect(log).idx, hindcast.bisect(log).event) == (30, None)
    assert "was pruned before anything cast doubt on it" in command("bisect", log, status=1).output
    assert hindcast.diagnose(log).unknown[0].incomplete


KILLED_WHILE_PRUNING = """
import os, signal, sys
import hindcast
from hindcast.store.log.log_base import LogBase

LogBase.save = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)  # the events are deleted by then
hindcast.prune(sys.argv[1], 50)
"""


def test_a_kill_while_pruning_loses_nothing(location):
    before = hindcast.verify(write_log(location, leaking_steps() + PADDING))

    assert subprocess.call([sys.executable, "-c", KILLED_WHILE_PRUNING, location]) == -signal.SIGKILL

    assert hindcast.verify(location) == before


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    """A real recording with two leaks, whole and with nearly all of it pruned."""
    folder, files = tmp_path_factory.mktemp("race"), RECORDINGS / "release-race-master"
    events = hindcast.import_files(
        [files / "scheduler.log.gz", files / "statedump.json.gz"], folder / "whole.db"
    ).events
    hindcast.prune(shutil.copy(folder / "whole.db", folder / "pruned.db"), events - 60)
    return folder / "whole.db", folder / "pruned.db"


def test_a_real_leak_can_be_investigated_long_after_its_cause_was_pruned(race, tmp_path):
    whole, pruned = race
    before, after = hindcast.bisect(whole), hindcast.bisect(pruned)

    assert pruned.stat().st_size < whole.stat().st_size
    assert after.idx < after.first_idx
    assert (after.violation, after.details.nearby) == (before.violation, before.details.nearby)
    assert [match.fault for match in hindcast.diagnose(pruned).matches] == ["YUNIKORN-3481"] * 2
    assert hindcast.shrink(pruned).requests == hindcast.shrink(whole).requests
    hindcast.shrink(pruned, out_log=tmp_path / "evidence.db")
    assert hindcast.bisect(tmp_path / "evidence.db").event.source == before.event.source
    (pod,) = hindcast.explain(pruned, before.violation.alloc_key).objects
    assert pod.violations
    assert "pruned" in pod.cannot_know[-1]
    assert hindcast.report(pruned, tmp_path / "report.html").findings == 2
    assert "pruned" in hindcast.rerun(pruned).assumptions[-1]
    for job in (
        lambda: hindcast.copy(pruned, tmp_path / "x.db", redact=True),
        lambda: hindcast.compare(*race),
    ):
        with pytest.raises(PrunedError):
            job()


def test_a_long_pruned_log_is_replayed_in_halves(race, monkeypatch, tmp_path):
    monkeypatch.setattr(snapshots, "is_due", lambda history, previous: True)
    monkeypatch.setattr("hindcast.store.log.writer.BATCH_EVENTS", 10)
    hindcast.rebuild(log := shutil.copy(race[1], tmp_path / "log.db"))
    with open_log(log) as opened:
        middle = opened.snapshot_before(opened.last_idx - 20)
        [(start, verdict)] = replaying._second_half((log, middle, opened.last_idx))
        assert start == replaying.digest(opened.fold(opened.base_history(), middle).snapshot())
    assert [v.id for v in verdict.established] == [v.id for v in hindcast.replay(race[1]).violations]


def test_our_own_log_is_decided_again_from_the_cut(tmp_path):
    scenario = DATA / "incidents" / "YUNIKORN-3530.gang-timeout.jsonl"
    hindcast.run(scenario, log := tmp_path / "log.db", faults=["YUNIKORN-3530"])
    hindcast.prune(log, 15)

    again, fixed = hindcast.rerun(log), hindcast.rerun(log, faults=[])

    assert (again.divergence, again.violations[0].idx) == (None, hindcast.bisect(log).idx)
    assert (bool(fixed.divergence), fixed.violations) == (True, [])


def churn(n):
    """A pod of a new size in a queue of its own, whose release leaks until its node goes."""
    size, app, node = {"vcore": n + 1}, f"app-{n}", f"node-{n}"
    yield [d.NodeAdded(node, size), d.AppAdded(app, f"root.q{n}"), d.AskAdded(app, app, size)]
    yield [d.Allocated(app, app, node)]
    yield [d.Released(app, app, node, postings=("app", "queue", "partition"))]
    yield [d.AppRemoved(app), d.NodeRemoved(node)]


def test_every_table_and_the_checker_level_off_under_steady_load(location):
    retention, sizes = Retention("1m"), []
    with Recorder(location) as recorder:
        for n in range(120):
            play([(5 * n * SECOND, step) for step in churn(n)], recorder.history)
            recorder.flush()
            retention.apply(recorder)
            if n % 12 == 0:
                database = recorder.log.database
                tables = [name for name, kind in database.relations().items() if kind == "table"]
                rows = sum(database.scalar(f"select count(*) from {table}") for table in tables)
                sizes.append((rows, len(recorder.history.checker.violations)))
        log = recorder.log
        assert 60 <= (log.time_of(log.last_idx) - log.time_of(log.first_idx)) / SECOND <= 70
    for series in zip(*sizes, strict=True):
        assert 0 < max(series[6:]) <= max(series[:6])
    hindcast.verify(location)


@pytest.mark.parametrize("period", ["30", "0s", "-1d", "1 month", ""])
def test_a_period_needs_a_unit(period):
    with pytest.raises(InputError, match="such as 90m, 12h or 30d"):
        Retention(period)
