"""What can go wrong with a file: its disk, its -wal, and the age of the library that reads it."""

import json
import os
import resource
import sqlite3
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from support.formats import thaw
from support.parts import require
from support.small_log import STEPS, record, write

import hindcast
from hindcast.core.errors import LogError, LogWarning
from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.log.views import views

COMMAND = [sys.executable, "-c", "from hindcast.cli.main import app; app()"]


def copy_without_wal(log):
    # In another process: closing the file here would drop this one's locks on it.
    subprocess.run(["cp", log, copied := log.with_name("copied.db")], check=True)
    return copied


def test_a_disk_that_fills_as_the_writer_closes_is_reported_and_loses_nothing(tmp_path):
    nodes = [{"type": "add_node", "node": f"node-{n}", "capacity": {"vcore": 1}} for n in range(300)]
    (scenario := tmp_path / "nodes.jsonl").write_text("\n".join(map(json.dumps, nodes)))
    size = write(log := tmp_path / "log.db", []).stat().st_size

    def let_no_file_outgrow_the_log():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    arguments = [*COMMAND, "run", scenario, "--log", log]
    done = subprocess.run(
        arguments, capture_output=True, text=True, check=False, preexec_fn=let_no_file_outgrow_the_log
    )

    assert done.returncode == 3
    assert "only in " + str(log) + "-wal: keep that file" in done.stderr
    with pytest.raises(LogError, match="copied without its -wal file"):
        hindcast.verify(copy_without_wal(log))
    hindcast.upgrade(log)
    assert not Path(f"{log}-wal").exists()
    assert hindcast.sql(log, "select count(*) from nodes").rows == [(300,)]


def test_a_copy_of_a_log_in_use_says_what_it_likely_lacks(tmp_path):
    with Recorder(log := tmp_path / "new.db"), pytest.raises(LogError, match="empty.*without its -wal"):
        open_log(copy_without_wal(log))
    with Recorder(log := write(tmp_path / "old.db", STEPS[:3]), append=True, commit_every=1) as recorder:
        record(recorder.history, STEPS[3:])
        with pytest.warns(LogWarning, match="latest events are likely missing.*copied.db-wal"):
            assert hindcast.replay(copy_without_wal(log)).events == 7


def test_a_whole_log_that_a_reader_kept_in_wal_mode_raises_no_alarm(tmp_path):
    with Recorder(log := tmp_path / "log.db") as recorder:
        reader = open_log(log)
        record(recorder.history)
    with reader, warnings.catch_warnings(action="error"):
        assert hindcast.verify(copy_without_wal(log)).events == 11


def test_a_sqlite_that_cannot_work_is_called_too_old(tmp_path, monkeypatch):
    log = write(tmp_path / "log.db")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 24, 0))

    with pytest.raises(LogError, match="is too old; 3.25 is needed"):
        open_log(log)


ON_AN_OLD_SQLITE = """
import json, os, sys
sys.setdlopenflags(os.RTLD_LAZY)  # this Python may name functions that came later
import sqlite3
import hindcast

recent, released, copied, *views = sys.argv[1:]
hindcast.copy(recent, copied)
rows = {view: hindcast.sql(copied, f"select * from {view}", at=9).rows for view in views}
hindcast.prune(recent, 9)
hindcast.verify(recent)
try:
    hindcast.verify(released)
except hindcast.LogError as error:
    hindcast.upgrade(released)
    print(json.dumps([sqlite3.sqlite_version_info[:2], rows, str(error), hindcast.verify(released).head_hash]))
"""


def test_everything_works_on_the_sqlite_of_rhel_9(tmp_path):
    library = require(
        "OLD_SQLITE", os.environ.get("HINDCAST_OLD_SQLITE"), "no libsqlite3.so in HINDCAST_OLD_SQLITE"
    )
    recent, released, names = (
        write(tmp_path / "log.db"),
        thaw("0001", "faulty", tmp_path),
        views(Sqlite.dialect),
    )
    expected = {view: hindcast.sql(recent, f"select * from {view}", at=9).rows for view in names}

    arguments = [sys.executable, "-c", ON_AN_OLD_SQLITE, recent, released, tmp_path / "copy.db", *names]
    output = subprocess.check_output(arguments, env=os.environ | {"LD_PRELOAD": library})

    version, rows, before_upgrade, head_hash = json.loads(output)
    assert version <= [3, 34]
    assert {view: sorted(map(str, found)) for view, found in rows.items()} == {
        view: sorted(str(list(row)) for row in found) for view, found in expected.items()
    }
    assert "hindcast upgrade" in before_upgrade
    assert "damaged" not in before_upgrade
    assert head_hash == hindcast.verify(released).head_hash
