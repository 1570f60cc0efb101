"""Parsing on a spare core changes nothing about the result, even if that process dies."""

from contextlib import nullcontext
from itertools import islice

import pytest
from support.paths import RECORDINGS
from support.yarn_logs import job, written

from hindcast import import_files, verify
from hindcast.store.sources import read_ahead

FILES = [RECORDINGS / "healthy-master" / name for name in ("scheduler.log.gz", "statedump.json.gz")]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    log = tmp_path_factory.mktemp("alone") / "log.db"
    return import_files(FILES, log), verify(log)


@pytest.fixture
def worth_it(monkeypatch):
    monkeypatch.setattr(read_ahead, "LEAST_BYTES", 0)
    monkeypatch.setattr(read_ahead, "has_spare_core", lambda: True)


def test_the_log_and_the_summary_are_the_same(alone, worth_it, tmp_path, monkeypatch):
    monkeypatch.setattr(read_ahead, "islice", None)  # here only, so that this process cannot take over
    assert (import_files(FILES, tmp_path / "log.db"), verify(tmp_path / "log.db")) == alone


def test_this_process_goes_on_from_where_the_other_stopped(alone, worth_it, tmp_path, monkeypatch):
    monkeypatch.setattr(read_ahead, "_BATCH_EVENTS", 100)
    monkeypatch.setattr(
        read_ahead, "stream_from_spare_core", lambda parse, task: nullcontext(islice(parse(task), 3))
    )
    assert (import_files(FILES, tmp_path / "log.db"), verify(tmp_path / "log.db")) == alone


def test_yarn_s_source_events_arrive_whole_too(tmp_path, request, monkeypatch):
    """Some of them have keyword-only fields."""
    (source := tmp_path / "resourcemanager.log").write_text("\n".join(written(job("3.3.6"))) + "\n")

    def imported(log):
        return import_files(source, log), verify(log)

    alone = imported(tmp_path / "alone.db")
    request.getfixturevalue("worth_it")
    monkeypatch.setattr(read_ahead, "islice", None)
    assert imported(tmp_path / "log.db") == alone
