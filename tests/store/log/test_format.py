import socket
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from support.small_log import STEPS, tamper, write

from hindcast.core.errors import HindcastError, InputError, LogError
from hindcast.store.api.rebuild import rebuild
from hindcast.store.api.sql import sql
from hindcast.store.api.upgrade import upgrade
from hindcast.store.api.verify import verify
from hindcast.store.log import reader as log_module
from hindcast.store.log import writer
from hindcast.store.log.database import connect
from hindcast.store.log.format import REVISIONS, SQLITE_TABLES
from hindcast.store.log.migrate import migrate
from hindcast.store.log.recorder import Recorder
from hindcast.store.log.schema import metadata

EVERY_WAY_IN = (verify, rebuild, upgrade, Recorder, lambda location: Recorder(location, append=True))


def test_the_migrations_build_the_schema(location):
    with connect(write(location)) as database, database.engine().connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_the_ready_made_sqlite_tables_are_what_the_migrations_build(tmp_path):
    with connect(tmp_path / "log.db", writer=True) as database:
        migrate(database, before=lambda: None, after=lambda: None)
        statements = database.rows("select sql from sqlite_master where sql is not null order by rowid")
    built = "".join(f"{statement};\n" for (statement,) in statements).replace(" \n", "\n").expandtabs(4)
    (fresh := tmp_path / SQLITE_TABLES.name).write_text(built)

    assert SQLITE_TABLES.read_text() == built, f"copy {fresh} to {SQLITE_TABLES}"


def test_an_older_format_is_migrated_by_a_writer_only(location, monkeypatch):
    """The first format stands in for an old one, by pretending that another follows it."""
    before = verify(write(location))
    for module in (log_module, writer):
        monkeypatch.setattr(module, "REVISIONS", (*REVISIONS, "next"))

    with pytest.raises(LogError, match="hindcast upgrade"):
        verify(location)
    assert upgrade(location).rebuilt

    monkeypatch.undo()
    assert verify(location) == before
    assert sql(location, "select alloc_key from allocations_history").rows == [("k",)]


def test_the_known_revisions_are_alembics():
    config = Config()
    config.set_main_option("script_location", "hindcast:migrations")

    assert REVISIONS[::-1] == tuple(s.revision for s in ScriptDirectory.from_config(config).walk_revisions())


SQLITE_ROUND_TRIP = """
import sys
from hindcast.store.api.sql import sql
from hindcast.store.log.recorder import Recorder

with Recorder(sys.argv[1]):
    sql(sys.argv[1], "select * from books")
print(*sys.modules)
"""


def test_sqlite_needs_none_of_the_slow_imports(tmp_path):
    modules = subprocess.check_output(
        [sys.executable, "-c", SQLITE_ROUND_TRIP, tmp_path / "log.db"], text=True
    )

    assert {"sqlalchemy", "alembic", "psycopg"}.isdisjoint(modules.split())


def test_a_log_from_a_newer_version_is_refused(location):
    tamper(write(location), "update alembic_version set version_num = '9999'")

    for job in EVERY_WAY_IN:
        with pytest.raises(LogError, match="too new"):
            job(location)


def test_someone_elses_database_is_left_alone(location):
    tamper(location, "create table invoices (n int)")

    for job in EVERY_WAY_IN:
        with pytest.raises(LogError, match="not a Hindcast log.*invoices"):
            job(location)
    with connect(location) as database:
        assert database.relations() == {"invoices": "table"}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda log: b'{"type": "ask"}\n', "not a SQLite file"), (lambda log: log[: len(log) // 2], "damaged")],
)
def test_a_foreign_or_cut_file_is_refused_unharmed(tmp_path, spoil, cause):
    path = write(tmp_path / "log.db")
    path.write_bytes(content := spoil(path.read_bytes()))

    for job in EVERY_WAY_IN:
        with pytest.raises(LogError, match=f"log.db.*{cause}"):
            job(path)

    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content)


def test_an_empty_file_is_no_log_but_can_become_one(tmp_path):
    (path := tmp_path / "log.db").touch()

    for job in (verify, rebuild, upgrade):
        with pytest.raises(LogError, match="it is empty"):
            job(path)

    assert verify(write(path)).events == 11


def test_a_missing_log_is_not_created_by_looking_for_it(location, tmp_path):
    for job in (rebuild, upgrade, verify):
        with pytest.raises(InputError, match="no such log"):
            job(location)
    assert list(tmp_path.iterdir()) == []


def test_stale_projections_are_never_read_and_any_writer_rebuilds_them(location):
    write(location, STEPS[:3])
    age = ("update log_head set projections_version = 0", "delete from allocation_spans")

    for renew in (upgrade, lambda log: write(log, [], append=True)):
        tamper(location, *age)
        with pytest.raises(LogError, match="hindcast upgrade"):
            sql(location, "select 1")
        renew(location)
        assert sql(location, "select alloc_key from allocations").rows == [("k",)]
    assert not upgrade(location).rebuilt


def test_one_postgres_database_holds_a_log_in_each_schema(postgres_cluster):
    odd = write(f"{postgres_cluster.url}?schema=Team%20%22A%22%3F&application_name=x", STEPS[:1])
    write(postgres_cluster.url)

    assert (verify(odd).events, verify(f"{postgres_cluster.url}?schema=public").events) == (4, 11)
    with pytest.raises(InputError, match="63 bytes"):
        Recorder(f"{postgres_cluster.url}?schema={'x' * 64}")


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("postgresql://ops:s3cret@{host}/logs", 3),
        ("postgres://ops@{host}/logs?password=s3cret&schema=a", 3),
        ("postgresql://ops:s3cret%zz@{host}/logs", 2),
        ("postgresql://ops:pass@s3cret@{host}/logs", 2),
        ("postgresql://ops:s3cret/x@{host}/logs", 2),
        ("postgresql://ops:s3cret@{host}/logs?bogus=1", 2),
        ("mysql://ops:s3cret@{host}/logs", 2),
    ],
)
def test_a_password_is_never_printed(psycopg, url, status):
    with socket.socket() as silent:  # bound but not listening, so it refuses connections
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(HindcastError) as failure:
            verify(url.format(host=f"127.0.0.1:{silent.getsockname()[1]}"))

    assert failure.value.exit_status == status
    assert "s3cret" not in str(failure.value)
    assert "127.0.0.1" in str(failure.value)
