"""DuckDB runs a SQLite file's views itself, and must get the same values, with numbers as numbers."""

import os
import sqlite3
from collections import Counter
from contextlib import closing

import duckdb
import pytest
from support.small_log import STEPS, write

from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.views import views

VIEWS = views(Sqlite.dialect)


def attach(duck, log, database):
    """As users do. DuckDB downloads this extension, so the test runs only where it is at hand."""
    try:
        duck.load_extension(os.environ.get("HINDCAST_DUCKDB_EXTENSION", "sqlite"))
    except duckdb.IOException:
        pytest.skip("DuckDB's SQLite extension is not installed")
    duck.execute(f"attach '{log}' as log (type sqlite, read_only); use log")


def imitate(duck, log, database):
    """What the extension does: SQLite gives the tables and the private views, and DuckDB runs the rest."""
    for name, definition in database.execute(
        "select name, sql from sqlite_master where type in ('table', 'view')"
    ):
        if name in VIEWS:
            duck.execute(definition)
            continue
        declared = [(column, kind) for _, column, kind, *_ in database.execute(f"pragma table_info({name})")]
        types = {"INTEGER": "bigint", "BOOLEAN": "bigint", "BLOB": "blob"}
        columns = ", ".join(f'"{column}" {types.get(kind, "text")}' for column, kind in declared)
        duck.execute(f"create table {name} ({columns})")
        for row in database.execute(f"select * from {name}"):
            duck.execute(f"insert into {name} values ({', '.join('?' * len(row))})", row)


@pytest.mark.parametrize("open_in", [attach, imitate])
def test_every_view_gives_duckdb_what_it_gives_sqlite(open_in, tmp_path):
    log = write(tmp_path / "log.db", [(at + 10**9, events) for at, events in STEPS[:-1]])
    options = {"autoinstall_known_extensions": False, "threads": 1}
    with duckdb.connect(config=options) as duck, closing(sqlite3.connect(log)) as database:
        open_in(duck, log, database)

        assert duck.execute("select max(idx) from events").fetchall() == [(10,)]
        for view in VIEWS:
            expected = Counter(database.execute(f"select * from {view}"))
            assert Counter(duck.execute(f"select * from {view}").fetchall()) == expected, view
            types = {name: kind for name, kind, *_ in duck.execute(f"describe {view}").fetchall()}
            assert {kind for name, kind in types.items() if name.endswith("idx")} <= {"BIGINT"}, view
