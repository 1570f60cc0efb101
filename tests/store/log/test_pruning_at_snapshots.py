"""A large state is pruned without being built a second time."""

import pytest
from support.paths import ROOT

from hindcast import import_files, replay, verify
from hindcast.core.history import History
from hindcast.store.log import snapshots
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.log.retention import Retention
from hindcast.store.log.snapshot_names import names_in

DEMO = ROOT / "store" / "demo"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    log = tmp_path_factory.mktemp("source") / "log.db"
    import_files([DEMO / "scheduler.log.gz", DEMO / "pods.json.gz"], log)
    return log


def test_a_snapshot_gives_the_names_that_its_state_has(source):
    with open_log(source) as log:
        history = log.history_at()
    cluster, (partition,) = history.state.cluster, history.state.partitions.values()
    listed = {key for node in partition.nodes.values() for key in node.allocated.entries}
    assert listed - partition.pods.keys() - partition.charges.keys(), "an orphan is among them"
    assert set(names_in(history.snapshot())) == {
        *(("pod", key) for key in (*cluster.pods, *partition.pods, *partition.charges, *listed)),
        *(("node", name) for name in (*cluster.nodes, *partition.nodes)),
        *(("app", name) for name in partition.apps),
        *(("queue", path) for path in partition.queues),
    }


def test_keep_cuts_a_large_state_at_a_snapshot_and_builds_no_second_state(source, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "LEAST_EVENTS_APART", 10)
    with open_log(source) as log, Recorder(tmp_path / "log.db", commit_every=50) as recorder:
        recorder.history.feed(log.records())
        recorder.flush()
        saved = [idx for (idx,) in recorder.log.database.rows("select idx from snapshots")]
        with monkeypatch.context() as patch:
            patch.setattr(History, "__init__", None)
            Retention("100s").apply(recorder)

    assert verify(tmp_path / "log.db").first_idx - 1 in saved
    still_open = [
        [v for v in replay(log).violations if not v.healed_idx] for log in (source, tmp_path / "log.db")
    ]
    assert still_open[0] == still_open[1] != []
