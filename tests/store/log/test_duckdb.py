"""DuckDB runs a SQLite file's views itself, and must get the same values, with numbers as numbers."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from support.parts import require
from support.small_log import STEPS, write

from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.views import views


@pytest.fixture
def duck():
    try:
        import duckdb
        import duckdb_extension_sqlite_scanner as scanner
    except ImportError:
        require("DUCKDB", False, "DuckDB or its SQLite extension is not installed")
    (extension,) = Path(scanner.__file__).parent.rglob("*.duckdb_extension")
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        connection.load_extension(str(extension))
        yield connection


def test_every_view_gives_duckdb_what_it_gives_sqlite(duck, tmp_path):
    log = write(tmp_path / "log.db", [(at + 10**9, events) for at, events in STEPS[:-1]])
    duck.execute(f"attach '{log}' as log (type sqlite, read_only)")

    assert duck.execute("select max(idx) from log.events").fetchall() == [(10,)]
    with closing(sqlite3.connect(log)) as database:
        for view in views(Sqlite.dialect):
            expected = Counter(database.execute(f"select * from {view}"))
            assert Counter(duck.execute(f"select * from log.{view}").fetchall()) == expected, view
            types = {name: kind for name, kind, *_ in duck.execute(f"describe log.{view}").fetchall()}
            assert {kind for name, kind in types.items() if name.endswith("idx")} <= {"BIGINT"}, view
