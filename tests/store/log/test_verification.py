"""`verify` notices any change to what the events give, and `replay` any change to the events."""

import pytest
from support.small_log import STEPS, record, tamper, write

import hindcast
from hindcast.core.errors import LogError
from hindcast.store.log import verification
from hindcast.store.log.recorder import Recorder

CHANGES = (
    "delete from violation_log",
    "update violation_log set certainty = 'suspected'",
    "update allocation_spans set node_id = 'elsewhere'",
    "update allocation_spans set to_idx = null",
    "delete from drift_spans",
    "update shape_amounts set amount = 1 where resource = 'vcore'",
    "update shapes set resources = '{}'",
    "delete from queue_ancestors where ancestor = 'root'",
    "insert into restart_log values (3, '1.0')",
    "insert into snapshots select 7, 2, hash from log_head",
    "drop view waits",
)


def test_changed_or_lost_rows_are_caught_and_a_rebuild_repairs_them(location):
    intact = hindcast.verify(write(location))

    for statement in CHANGES:
        tamper(location, statement)
        with pytest.raises(LogError, match="damaged.*`hindcast rebuild` will repair it"):
            hindcast.verify(location)
        hindcast.rebuild(location)
    assert hindcast.verify(location) == intact


def test_a_writer_that_goes_on_meanwhile_is_no_damage(location, monkeypatch):
    fingerprints = verification._fingerprints
    with Recorder(location, commit_every=1) as recorder:
        record(recorder.history, STEPS[:3])

        def after_more_steps(*arguments):
            record(recorder.history, STEPS[3:] if recorder.durable_idx == 7 else [])
            return fingerprints(*arguments)

        monkeypatch.setattr(verification, "_fingerprints", after_more_steps)
        assert (hindcast.verify(location).events, recorder.durable_idx) == (7, 11)


def test_replay_does_not_call_a_log_clean_whose_leak_was_edited_out(location):
    tamper(
        write(location),
        """update event_log set body = replace(body, '"queue",', '"node","queue",') where idx = 9""",
    )

    assert hindcast.replay(location, to=7).violations == []
    with pytest.raises(LogError, match="step at event 8 does not match its hash"):
        hindcast.replay(location)
