"""Every job that reads a log takes one that is already open."""

import pytest
from support.sample_logs import LAST_IDX, leaking_steps, write_log

import hindcast
from hindcast.store.log import reader
from hindcast.store.log.reader import open_log

JOBS = {
    "bisect": hindcast.bisect,
    "bisect by a command": lambda log: hindcast.bisect(log, run='test -f "$HINDCAST_LOG"'),
    "compare": lambda log: hindcast.compare(log, log),
    "diagnose": hindcast.diagnose,
    "diff": lambda log: hindcast.diff(log, 12, 18),
    "events": lambda log: list(hindcast.events(log, app="app-a")),
    "explain": lambda log: hindcast.explain(log, "etl/load"),
    "replay": hindcast.replay,
    "shrink": hindcast.shrink,
    "sql": lambda log: hindcast.sql(log, "select * from allocations", at=12),
    "verify": hindcast.verify,
}


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("open") / "log.db", leaking_steps())


@pytest.mark.parametrize("name", JOBS)
def test_an_open_log_gives_the_same_result_and_stays_open(leaking, name, monkeypatch):
    expected = JOBS[name](leaking)
    with open_log(leaking) as log:
        monkeypatch.setattr(reader, "require_log", lambda database: pytest.fail("it was opened again"))
        assert JOBS[name](log) == expected
        assert log.event(LAST_IDX).type == "node_added"
