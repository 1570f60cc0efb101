import sqlite3
from contextlib import closing

from support.sample_logs import (
    HEALED_IDX,
    HEALING_IDX,
    LAST_IDX,
    OPEN_IDX,
    imported_steps,
    leaking_steps,
    write_log,
)

from hindcast import replay
from hindcast.core.model.events.decisions import Released


def test_violations_carry_their_cause_origin_and_healing(location):
    result = replay(write_log(location, leaking_steps()))
    assert (result.events, result.coverage) == (LAST_IDX, None)
    assert {(v.idx, v.healed_idx, v.origin) for v in result.violations} == {
        (HEALED_IDX, HEALING_IDX, "scheduler.log:13"),
        (OPEN_IDX, None, "scheduler.log:17"),
    }


def test_to_shows_what_was_known_at_the_end_of_that_step(tmp_path):
    log = write_log(tmp_path / "log.db", leaking_steps())
    assert replay(log, to=HEALED_IDX - 1).violations == []
    assert {v.healed_idx for v in replay(log, to=HEALING_IDX - 1).violations} == {None}
    assert replay(log, to=OPEN_IDX - 1).events == OPEN_IDX


def test_it_does_not_trust_the_projections(tmp_path):
    log = write_log(tmp_path / "log.db", leaking_steps())
    before = replay(log)
    with closing(sqlite3.connect(log)) as database, database:
        assert database.execute("delete from violation_log").rowcount
    assert replay(log) == before


def test_a_settling_difference_is_suspected_only_at_the_end_of_the_log(tmp_path):
    steps = [*imported_steps(), [Released("p1", "app-a", "n1", postings=("app",))]]
    cut = replay(write_log(tmp_path / "cut.db", steps))
    assert {v.certainty for v in cut.violations} == {"suspected"}
    longer = write_log(tmp_path / "longer.db", [*steps, imported_steps()[-1]])
    assert replay(longer, to=cut.events).violations == []
