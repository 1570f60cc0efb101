"""A log that any release wrote still opens, and means what it meant."""

from typing import get_args

import pytest
from support.formats import FORMATS, KINDS, expected, observed, thaw

import hindcast
from hindcast.core.model.events import AnyEvent, type_of
from hindcast.store.log.format import REVISIONS

ONLY_IMPORTED = {"covered", "gap", "posted", "observed", "pod_disputed", "noted"}
ONLY_WITH_A_FAULT = {"node_removing", "commit_failed"}
ONLY_ON_KUBERNETES = {
    "cluster": {"node_seen", "node_deleted"},
    "shim": {"pod_seen", "pod_deleted", "resumed"},
}


@pytest.fixture(
    params=[(path.parent.name, path.stem) for path in sorted(FORMATS.glob("*/*.jsonl"))], ids="-".join
)
def released(request, tmp_path):
    """The upgraded log, and what it must hold."""
    revision, kind = request.param
    log = thaw(revision, kind, tmp_path)
    assert hindcast.upgrade(log).from_revision == revision
    return log, expected(revision, kind)


def test_it_verifies_and_holds_the_same_state_and_violations(released):
    log, then = released
    assert observed(log, like=then) == then


def test_rebuilding_it_changes_nothing(released):
    """If only this fails, the fold gives other rows than it did, and stored logs disagree with new ones."""
    log, then = released
    hindcast.rebuild(log)
    assert observed(log, like=then) == then


def test_a_copy_on_either_database_is_the_same(released, location):
    log, then = released
    hindcast.copy(log, location)
    assert observed(location, like=then) == then


def test_every_frozen_format_is_still_known():
    assert sorted(folder.name for folder in FORMATS.iterdir()) == list(REVISIONS)


def test_the_latest_logs_hold_every_type_of_event_and_every_fate_of_a_violation(tmp_path):
    logs = {kind: thaw(REVISIONS[-1], kind, tmp_path) for kind in KINDS}
    for log in logs.values():
        hindcast.upgrade(log)
    types = {kind: {event.type for event in hindcast.events(log)} for kind, log in logs.items()}
    fates = {(v.healed_idx is not None, v.healed_by) for v in hindcast.replay(logs["faulty"]).violations}

    elsewhere = ONLY_IMPORTED.union(ONLY_WITH_A_FAULT, *ONLY_ON_KUBERNETES.values())
    assert set(map(type_of, get_args(AnyEvent))) - types["own"] == elsewhere
    assert [only - types[kind] for kind, only in ONLY_ON_KUBERNETES.items()] == [set(), set()]
    assert (ONLY_IMPORTED - types["imported"] - types["disputed"], ONLY_WITH_A_FAULT - types["faulty"]) == (
        set(),
        set(),
    )
    assert fates == {(False, None), (True, None), (True, "restart")}
    assert hindcast.replay(logs["own"]).violations == []
