"""Postgres as it is really run: shared with other people, behind a pooler, and sometimes silent."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
from support.parts import require
from support.small_log import STEPS, write
from support.waiting import eventually

import hindcast
from hindcast.core.errors import InputError, LogError
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder


def schema_of(location):
    return re.search(r"schema=(\w+)", location)[1]


def write_format_1(location):
    """An empty log, with one of its views as that format had it."""
    from alembic import command
    from alembic.config import Config

    from hindcast.store.log.database import connect

    with connect(location, writer=True) as database:
        database.start_writing()
        with database.engine().begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "hindcast:migrations")
            command.upgrade(config, "0001")
        database.execute("insert into log_head values (0, ?, 0, 1)", bytes(32))
        capacity = "(select resources from shapes where shape_id = capacity_id) as capacity"
        database.execute(
            f"create view nodes as select node_id, schedulable, {capacity}, partition_name from node_spans"
        )


def test_upgrade_and_rebuild_keep_grants_and_other_peoples_views(postgres_location, postgres_url, psycopg):
    write_format_1(postgres_location)
    schema, role = schema_of(postgres_location), f"reader_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"""
            create role {role};
            grant select on {schema}.nodes to {role};
            create view {schema}.mine as select node_id, partition_name from {schema}.nodes
        """)
        try:
            assert hindcast.upgrade(postgres_location).from_revision == "0001"
            hindcast.rebuild(write(postgres_location, STEPS[:1]))

            may_read = "select has_table_privilege(%s, %s, 'select')"
            assert connection.execute(may_read, [role, f"{schema}.nodes"]).fetchall() == [(True,)]
            assert connection.execute(f"select * from {schema}.mine").fetchall() == [("n", "default")]
            assert hindcast.sql(postgres_location, "select node_id, labels from nodes").rows == [("n", None)]
        finally:
            connection.execute(f"drop owned by {role}; drop role {role}")


@pytest.fixture(scope="module")
def pooled(postgres_url, psycopg):
    """Gives a location's URL through a real PgBouncer, in `session` or `transaction` mode."""
    program = require(
        "PGBOUNCER", shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), "no pgbouncer"
    )
    given = psycopg.conninfo.conninfo_to_dict(postgres_url)
    server = " ".join(
        f"{name}={given[name]}" for name in ("host", "port", "dbname", "user", "password") if name in given
    )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o755)
        (settings := Path(home, "pgbouncer.ini")).write_text(
            f"[databases]\nsession = {server} pool_mode=session\ntransaction = {server} pool_mode=transaction\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nauth_type = any\nunix_socket_dir =\n"
        )
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        with subprocess.Popen([program, "--quiet", settings], user=user) as process:
            try:
                with socket.socket() as client:
                    eventually(lambda: client.connect_ex(("127.0.0.1", port)) == 0)
                yield (
                    lambda location, mode: (
                        f"postgresql://any@127.0.0.1:{port}/{mode}?schema={schema_of(location)}"
                    )
                )
            finally:
                process.kill()


def test_through_a_pool_in_transaction_mode_each_schema_answers_for_itself(pooled, new_postgres_location):
    short, whole = (
        pooled(write(new_postgres_location(), steps), "transaction") for steps in (STEPS[:3], STEPS)
    )

    with open_log(short) as one, open_log(whole) as other:
        for _ in range(8):  # the driver would prepare a statement after five
            assert (one.refresh(), other.refresh()) == (7, 11)
        assert [hindcast.sql(log, "select count(*) from events").rows for log in (one, other)] == [
            [(7,)],
            [(11,)],
        ]
        assert hindcast.sql(other, "select alloc_key from allocations", at=7).rows == [("k",)]
        assert (hindcast.verify(one).events, hindcast.replay(other).events) == (7, 11)


def test_a_writer_needs_a_session_of_its_own(pooled, postgres_location):
    with pytest.raises(InputError, match="pooler in transaction mode"):
        Recorder(pooled(postgres_location, "transaction"))

    location = write(pooled(postgres_location, "session"))
    with Recorder(location, append=True), pytest.raises(LogError, match="locked by another writer"):
        Recorder(postgres_location, append=True)
    hindcast.prune(location, 9)
    assert hindcast.verify(postgres_location).events == 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_slow_statement_is_waited_for_and_a_silent_server_is_not(postgres_cluster, monkeypatch):
    monkeypatch.setattr("hindcast.store.log.database.postgres_watchdog.PATIENCE_S", 0.5)
    with open_log(write(postgres_cluster.url)) as log:
        log.database.rows("select pg_sleep(2.1)")
        with postgres_cluster.frozen(), pytest.raises(LogError, match="the server has stopped answering"):
            log.refresh()
