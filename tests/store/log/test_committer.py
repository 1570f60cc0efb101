"""Committing on a spare core changes nothing about the log, whatever becomes of that process."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

import pytest
from support import small_log
from support.sample_logs import leaking_steps
from support.small_log import endless_writer, record

from hindcast import sql, verify
from hindcast.core.errors import InputError, LogError
from hindcast.core.model.events import decisions as d
from hindcast.store.log import committer
from hindcast.store.log.batch import StepBatch
from hindcast.store.log.recorder import Recorder

STEPS = list(enumerate(leaking_steps("a\0b")))


@pytest.fixture
def worth_it(monkeypatch):
    monkeypatch.setattr(committer, "LEAST_EVENTS", 0)
    monkeypatch.setattr(committer, "has_spare_core", lambda: True)


@pytest.fixture
def committed_here(monkeypatch):
    """The last index of each batch that this process commits."""
    commit, indexes = StepBatch.commit, []
    monkeypatch.setattr(
        StepBatch, "commit", lambda batch, *args: indexes.append(batch.last_idx) or commit(batch, *args)
    )
    return indexes


write = partial(small_log.write, steps=STEPS, commit_every=1)


def contents(log):
    with closing(sqlite3.connect(log)) as connection:
        return list(connection.iterdump())


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return contents(write(tmp_path_factory.mktemp("alone") / "log.db"))


def test_every_table_is_the_same_and_one_file_is_left(alone, worth_it, committed_here, tmp_path):
    assert contents(write(tmp_path / "log.db")) == alone
    assert committed_here == [len(STEPS[0][1])]
    assert os.listdir(tmp_path) == ["log.db"]


@pytest.mark.parametrize(("after_commit", "taken_over_at"), [(False, 10), (True, 11)])
def test_the_writer_goes_on_if_that_process_dies(
    alone, worth_it, committed_here, tmp_path, monkeypatch, after_commit, taken_over_at
):
    def die_after_event_8(task):  # it runs in that process, where nothing is patched
        if task.head.last_idx != 8:
            return committer._commit_delegated(task)
        if after_commit:
            committer._commit_delegated(task)
        os._exit(1)

    monkeypatch.setattr(committer, "_commit_delegated", die_after_event_8)
    assert contents(write(tmp_path / "log.db")) == alone
    assert committed_here[1] == taken_over_at


def test_the_writer_goes_on_if_no_process_can_be_started(alone, worth_it, tmp_path, monkeypatch):
    def refuse(*args):
        raise PermissionError

    monkeypatch.setattr("hindcast.store.execution.spare_core.start_pool", refuse)
    assert contents(write(tmp_path / "log.db")) == alone


def test_a_deposed_writer_commits_nothing_through_it(worth_it, tmp_path):
    log = tmp_path / "log.db"
    with pytest.raises(LogError, match="taken over"), Recorder(log, commit_every=1) as recorder:
        record(recorder.history, STEPS[:1])
        with closing(sqlite3.connect(log, isolation_level=None)) as other:
            other.execute("update log_head set epoch = epoch + 1")
        record(recorder.history, STEPS[1:2])
    assert verify(log).events == len(STEPS[0][1])


def test_an_interrupted_writer_keeps_the_batch_that_was_under_way(worth_it, tmp_path):
    with pytest.raises(KeyboardInterrupt), Recorder(log := tmp_path / "log.db", commit_every=1) as recorder:
        record(recorder.history, STEPS[:2])
        raise KeyboardInterrupt
    assert verify(log).events == 6
    assert os.listdir(tmp_path) == ["log.db"]


def test_a_number_that_cannot_be_sent_gets_the_usual_error(worth_it, tmp_path):
    with pytest.raises(InputError, match="64 bits"):
        write(tmp_path / "log.db", steps=[*STEPS[:3], (3, [d.AskAdded("p", "app-a", {}, priority=2**64)])])


def test_the_process_of_a_killed_writer_does_not_disturb_the_next(tmp_path):
    command = endless_writer(log := tmp_path / "log.db", 600, 999, delegating=True)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as writer:
        try:
            acknowledged = int(writer.stdout.readline())
        finally:
            writer.send_signal(signal.SIGKILL)
        writer.wait()
        with Recorder(log, append=True) as recorder:
            recorder.history.record(10**9, d.NodeAdded("last"))
            recorder.history.end_step()
        writer.stdout.read()  # its end comes when the writer's other processes have gone too

    verified = verify(log)
    assert verified.events - 1 == 3 * (verified.steps - 1) >= acknowledged > 600
    assert sql(log, "select count(*) from nodes").rows == [(verified.events,)]
