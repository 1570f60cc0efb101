"""A job that was interrupted leaves a log that gets no all-clear, and that the same job finishes."""

from contextlib import contextmanager

import pytest
from support.command import hindcast as command
from support.paths import RECORDINGS
from support.sample_logs import healthy_steps, leaking_steps, write_log

import hindcast
from hindcast.core.errors import InputError
from hindcast.store.log.recorder import Recorder

pytestmark = pytest.mark.filterwarnings("ignore::hindcast.LogWarning")
EARLY_DUMP = RECORDINGS / "slot-leak-master" / "statedump-early.json.gz"


@contextmanager
def interrupted_after(idx):
    take_step = Recorder._take_step

    def take_step_and_stop(recorder, records, touched):
        take_step(recorder, records, touched)
        if records[-1].idx >= idx:
            recorder.flush()
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recorder, "_take_step", take_step_and_stop)
        yield


def test_an_import_is_finished_exactly_even_from_inside_a_dump(tmp_path):
    dump = EARLY_DUMP.with_name("statedump.json.gz")
    whole, log = tmp_path / "whole.db", tmp_path / "log.db"
    hindcast.import_files(EARLY_DUMP, whole)
    hindcast.copy(whole, log)
    first = hindcast.verify(whole).events
    last_time = hindcast.sql(whole, "select max(time) from events").rows[0][0]
    added = hindcast.import_files(dump, whole, append=True).events

    for idx in (first + added // 3, first + added // 2):
        with interrupted_after(idx):
            hindcast.import_files(dump, log, append=True)
    assert "unfinished" in hindcast.verify(log).unfinished
    with pytest.raises(InputError, match="not written by the same import"):
        hindcast.import_files(dump.with_name("events-batch.json.gz"), log, append=True, since=last_time)
    hindcast.import_files(dump, log, append=True)

    assert hindcast.verify(log) == hindcast.verify(whole)


@pytest.mark.parametrize("redact", [False, True])
def test_a_copy_is_unfinished_until_it_is_repeated(new_location, redact):
    source, log, whole = write_log(new_location(), leaking_steps()), new_location(), new_location()
    with interrupted_after(8):
        hindcast.copy(source, log, redact=redact)

    for job in ("bisect", "replay"):
        said = command(job, log, status=3)
        assert "repeat that `hindcast copy` with --append" in said.stdout
    assert "is unfinished" in command("sql", log, "select 1").stderr
    for job in (Recorder, lambda log: Recorder(log, append=True), lambda log: hindcast.prune(log, 5)):
        with pytest.raises(InputError, match="unfinished"):
            job(log)

    assert hindcast.copy(source, log, redact=redact, append=True) == hindcast.copy(
        source, whole, redact=redact
    )
    assert hindcast.verify(log) == hindcast.verify(whole)
    assert "is unfinished" not in command("bisect", log, status=1).output


def test_a_finding_in_an_unfinished_log_stands_and_a_copy_of_it_is_unfinished_too(tmp_path):
    source, log, copied = write_log(tmp_path / "a.db", leaking_steps()), tmp_path / "b.db", tmp_path / "c.db"
    with interrupted_after(14):
        hindcast.copy(source, log)
    hindcast.copy(log, copied)

    assert "not the whole answer" in command("bisect", copied, status=1).stdout
    assert "not the whole answer" in command("diagnose", copied).stdout


def test_only_the_beginning_of_the_same_log_is_brought_up_to_date(tmp_path):
    log, source = write_log(tmp_path / "a.db", healthy_steps()), write_log(tmp_path / "b.db", leaking_steps())
    other = write_log(tmp_path / "c.db", leaking_steps("another"))

    for redact in (False, True):
        with pytest.raises(InputError, match="choose a new log"):
            hindcast.copy(other, log, append=True, redact=redact)
        command("replay", log, status=0)
    assert hindcast.copy(source, log, append=True).head_hash == hindcast.verify(source).head_hash


def test_an_import_that_fails_before_it_adds_anything_leaves_no_mark(tmp_path):
    log = write_log(tmp_path / "own.db", healthy_steps())

    with pytest.raises(InputError, match="own scheduler"):
        hindcast.import_files(EARLY_DUMP, log, append=True)

    command("replay", log, status=0)


@pytest.mark.parametrize("job", [["bisect"], ["replay"], ["bisect", "--sql", "select 1"]])
def test_a_log_with_no_events_gets_no_all_clear(tmp_path, job):
    assert "no events" in command(*job, write_log(tmp_path / "log.db", []), status=3).stdout
