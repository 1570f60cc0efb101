import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.small_log import STEPS, tamper, write

from hindcast.core.errors import InputError, LogError
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import NodeAdded
from hindcast.store.api.copy import copy
from hindcast.store.api.rebuild import rebuild
from hindcast.store.api.replay import replay
from hindcast.store.api.sql import sql
from hindcast.store.api.verify import verify
from hindcast.store.log import event_reader, snapshots
from hindcast.store.log.chain import COLUMNS, chain
from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.format import GENESIS_HASH
from hindcast.store.log.packed_records import pack, unchained_rows
from hindcast.store.log.reader import open_log
from hindcast.store.log.writer import take_over


@pytest.fixture
def small_pages(monkeypatch):
    """So that steps span pages and queries."""
    monkeypatch.setattr(event_reader, "_EVENTS_A_QUERY", 5)
    monkeypatch.setattr(Sqlite, "page_events", 2)


@pytest.fixture
def log(location, small_pages):
    with open_log(write(location)) as opened:
        yield opened


def test_records_come_back_as_written(log):
    steps = list(log.steps())

    assert [[record.event for record in step] for step in steps] == [events for _, events in STEPS]
    assert [(r.idx, r.step, r.at_ns, r.origin, r.source) for r in steps[1]] == [
        (5, 5, 10**9, "in.log:5", "a line"),
        (6, 5, 10**9, "in.log:6", "a line"),
    ]
    assert [(r.idx, r.origin) for r in log.records(10, 99, sources=False)] == [(10, None), (11, None)]


def test_an_index_or_a_time_means_the_end_of_its_step(log):
    ends = {
        None: 11,
        0: 0,
        1: 4,
        "5": 6,
        "1969-12-31": 0,
        "1970-01-01T00:00:03Z": 7,
        "1970-01-01 00:00:02.999999999": 6,
        "1970-01-01T02:00:05+02:00": 9,
        datetime(9999, 1, 1, tzinfo=UTC): 11,
    }
    assert {at: log.resolve(at) for at in ends} == ends
    assert log.step_bounds(2) == (1, 4)
    for at, cause in ((12, "the last event is 11"), (-1, "out of range"), ("noon", "ISO 8601")):
        with pytest.raises(InputError, match=cause):
            log.resolve(at)


def test_events_can_be_filtered(log):
    def found(*bounds, **filters):
        return [row.idx for row in log.events(*bounds, **filters)]

    assert found() == list(range(1, 12))
    assert found(6, 8, key="k") == [6, 7, 8]
    assert found(key="k", node="n") == [7, 9]
    assert found(key="late", node="n", any_of=True) == [3, 7, 9, 10]
    assert found(app="a", newest_first=True, limit=4) == [10, 9, 8, 7]
    assert found(types=["ask_added"]) == [6, 10]
    assert (log.keys_of("web/front"), log.keys_of("web/other")) == (["k"], ["web/other"])
    row = log.event(7)
    assert (row.time, row.kind, row.body["node"]) == ("1970-01-01T00:00:03.000000Z", "decision", "n")


def test_violations_are_shown_as_they_stood(log):
    def leaks(at):
        return [(v.idx, v.origin, v.healed_idx, v.healed_by) for v in log.violations(at) if v.rule == "drift"]

    assert leaks(7) == []
    assert leaks(8) == [(9, "in.log:9", None, None)]
    assert leaks(None) == [(9, "in.log:9", 11, "restart")]
    assert log.violation_rows(log.fold(History()).violations()) == log.violations()


def test_a_snapshot_spares_the_events_before_it_and_a_damaged_one_is_passed_over(location, monkeypatch):
    monkeypatch.setattr(snapshots, "LEAST_EVENTS_APART", 3)
    monkeypatch.setattr(snapshots, "EVENTS_PER_OBJECT", 0)
    write(location, commit_every=1)
    tamper(
        location,
        "update event_log set body = '{}' where idx = 1",
        "update snapshots set data = (select hash from log_head) where idx = 7",
    )
    with open_log(location) as log:
        assert log.history_at(7).state.partitions["default"].pods["k"].node == "n"
        with pytest.raises(LogError, match="event 1 cannot be read"):
            log.fold(History())


DAMAGE = {
    "update event_log set body = replace(body, '500', '501') where idx = 6": "step at event 5",
    "update event_log set source = 'another line' where idx = 7": "step at event 7",
    "update event_log set app_id = '', node_id = 'an' where idx = 7": "step at event 7",
    "update event_log set step = 2 where idx = 2": "step at event 1",
    "delete from event_log where idx = 8": "event 8 is missing",
    "delete from event_log where idx = 11": "event 11 is missing",
    "update log_head set last_idx = 10": "last step",
    "delete from log_head": "where it ends",
}


@pytest.mark.parametrize(("statement", "cause"), DAMAGE.items())
def test_damage_is_named_and_never_copied_or_rebuilt(new_location, statement, cause):
    tamper(location := write(new_location()), statement)

    for job in (verify, replay, rebuild, lambda log: copy(log, new_location())):
        with pytest.raises(LogError, match=f"damaged.*{cause}"):
            job(location)


@pytest.mark.parametrize("idx", range(1, 11))
def test_a_missing_event_is_named_wherever_it_falls_in_a_page(location, small_pages, idx):
    tamper(write(location), f"delete from event_log where idx = {idx}")

    with pytest.raises(LogError, match=f"event {idx} is missing"):
        replay(location)


def lock_at_once(path):
    with closing(sqlite3.connect(path, timeout=0)) as other:
        other.execute("begin exclusive")


def test_a_reader_that_pauses_holds_no_lock(tmp_path, small_pages):
    with open_log(path := write(tmp_path / "log.db")) as log:
        for idx, record in enumerate(log.records(), 1):
            lock_at_once(path)
            assert record.idx == idx
        assert replay(log, progress=lambda *_: lock_at_once(path)).events == 11


def test_a_replay_that_fails_in_the_middle_of_a_query_holds_no_lock(tmp_path, small_pages):
    tamper(path := write(tmp_path / "log.db"), "update event_log set source = 'another line' where idx = 6")

    with open_log(path) as log, pytest.raises(LogError) as failure:  # which keeps every frame alive
        replay(log)
    lock_at_once(path)
    assert "step at event 5" in str(failure.value)


def test_an_event_added_outside_the_chain_is_found(location):
    columns = "step, at_ns, kind, type, app_id, node_id, alloc_key, body, origin, source, hash"
    tamper(write(location), f"insert into event_log select 12, {columns} from event_log where idx = 11")

    with pytest.raises(LogError, match="event 12"):
        verify(location)


def test_a_failed_rebuild_keeps_the_projections(location):
    tamper(write(location), "update event_log set origin = 'x' where idx = 11")

    with pytest.raises(LogError):
        rebuild(location)

    assert sql(location, "select alloc_key from allocations_history").rows == [("k",)]


def test_the_hash_of_a_history_never_changes(location):
    verified = verify(write(location))

    assert (verified.events, verified.steps) == (11, 6)
    assert verified.head_hash == "bed04f96e533b42abe1a966be0f6de66b3322bea38b3b4b975416081971a6848"


def test_a_copy_keeps_the_hash_through_both_databases(tmp_path, postgres_location):
    first, back = write(tmp_path / "first.db"), tmp_path / "back.db"

    hashes = {copy(first, postgres_location).head_hash, copy(postgres_location, back).head_hash}

    assert hashes == {verify(first).head_hash} == {verify(back).head_hash}
    with pytest.raises(InputError, match="already has 11 events"):
        copy(first, back)


def test_a_copy_carries_bodies_that_this_version_would_write_otherwise(tmp_path):
    class LaterNodeAdded(NodeAdded, frozen=True, tag="node_added", omit_defaults=False):
        rack: str = ""

    rows = unchained_rows(pack([Record(1, 1, 0, LaterNodeAdded("n", rack="r1"))]))
    head_hash = chain(rows, GENESIS_HASH)
    with (
        take_over(later := write(tmp_path / "later.db", [])) as writer,
        writer.changing(last_idx=1, hash=head_hash),
    ):
        writer.database.insert("event_log", COLUMNS, rows)

    copy(later, copied := tmp_path / "copy.db")

    assert verify(copied).head_hash == head_hash.hex()
    with open_log(copied) as log:
        assert log.event(1).body.items() >= {"rack": "r1", "schedulable": True}.items()


def test_a_redacted_copy_keeps_the_violations_and_loses_the_names(tmp_path):
    original, redacted = write(tmp_path / "a.db"), tmp_path / "b.db"

    copy(original, redacted, redact=True)

    query = "select invariant, idx from violations"
    assert sql(redacted, query).rows == sql(original, query).rows != []
    assert b"front" in Path(original).read_bytes()
    assert b"front" not in redacted.read_bytes()
    assert verify(redacted).events == 11
