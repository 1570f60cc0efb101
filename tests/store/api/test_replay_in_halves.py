"""Folding two halves at once gives what one fold gives, and trusts no snapshot."""

import sqlite3
import zlib
from contextlib import closing

import pytest
from support.paths import DATA, RECORDINGS

import hindcast
from hindcast.core.history import History
from hindcast.store.api import replay as job
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder


@pytest.fixture(params=["own", "imported"])
def log(request, tmp_path, monkeypatch):
    """A leaking log with many snapshots."""
    source, log = tmp_path / "source.db", tmp_path / "log.db"
    if request.param == "own":
        hindcast.run(DATA / "incidents" / "YUNIKORN-3530.gang-timeout.jsonl", source, faults="YUNIKORN-3530")
    else:
        hindcast.import_files(RECORDINGS / "release-race-master" / "events-stream.jsonl.gz", source)
    with open_log(source) as opened:
        monkeypatch.setattr("hindcast.store.log.snapshots.LEAST_EVENTS_APART", opened.last_idx // 8)
        monkeypatch.setattr("hindcast.store.log.snapshots.EVENTS_PER_OBJECT", 0)
        with Recorder(log, commit_every=opened.last_idx // 8) as recorder:
            recorder.history.feed(opened.records())
    return log


def replay_in_halves(log, monkeypatch):
    """The result, and how many events this process folded."""
    folded = []
    monkeypatch.setattr(job, "LEAST_EVENTS_TO_HALVE", 0)
    monkeypatch.setattr(job, "has_spare_core", lambda: True)
    return hindcast.replay(log, progress=lambda stage, done, total: folded.append(total)), sum(set(folded))


def test_the_halves_give_the_result_of_one_fold(log, monkeypatch):
    whole = hindcast.replay(log)
    result, folded_here = replay_in_halves(log, monkeypatch)
    assert result == whole
    assert whole.violations
    assert 0.4 < folded_here / whole.events < 0.6


def test_damaged_snapshots_change_no_result(log, monkeypatch):
    whole = hindcast.replay(log)
    with closing(sqlite3.connect(log)) as database, database:
        database.execute("update snapshots set data = substr(data, 1, 100)")
    assert replay_in_halves(log, monkeypatch)[0] == whole


def test_damage_in_the_second_half_is_named_once(log, monkeypatch, capfd):
    with closing(sqlite3.connect(log)) as database, database:
        (idx,) = database.execute("select last_idx - 2 from log_head").fetchone()
        database.execute("delete from event_log where idx = ?", (idx,))
    with pytest.raises(hindcast.LogError, match=f"event {idx} is missing"):
        replay_in_halves(log, monkeypatch)
    assert capfd.readouterr().err == ""


def test_a_snapshot_that_lies_is_not_believed(log, monkeypatch):
    whole = hindcast.replay(log)
    with closing(sqlite3.connect(log)) as database, database:
        for idx, data in database.execute("select idx, data from snapshots").fetchall():
            history = History.restore(zlib.decompress(data))
            history.state.partitions["default"].allocations.recorded += 1
            database.execute(
                "update snapshots set data = ? where idx = ?", (zlib.compress(history.snapshot()), idx)
            )
    result, folded_here = replay_in_halves(log, monkeypatch)
    assert result == whole
    assert folded_here == whole.events
