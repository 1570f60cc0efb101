"""A log in one schema of a Postgres database."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import msgspec
import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.sql import SQL, Identifier

from hindcast.core.errors import InputError, LogError
from hindcast.core.text.times import iso_time
from hindcast.store.log.database.base import READ_ONLY, ROWS_A_FETCH, Database, Dialect, Row, RowStream
from hindcast.store.log.database.postgres_watchdog import Watchdog
from hindcast.store.log.location import display, hide_passwords

if TYPE_CHECKING:
    from sqlalchemy import Engine

_SCHEMA_OPTION = re.compile(r"(?<=[?&])schema=([^&]*)&?")
_MAX_NAME_BYTES = 63  # Postgres silently cuts longer names, so two logs could share a schema
_DEFAULTS = {"connect_timeout": "10", "application_name": "hindcast", "keepalives_idle": "30"}
_SETTINGS = {
    "timezone": "UTC",
    "standard_conforming_strings": "on",
    "jit": "off",  # compiling `books` takes longer than running it
    "cursor_tuple_fraction": "1",
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
}
_WRITER_SETTINGS = {
    "lock_timeout": "10s",  # a service must fail its probe, and not wait in silence
    # The server drops the session of a writer whose machine has vanished, and so its lock, in about ten seconds.
    "tcp_keepalives_idle": "4",
    "tcp_keepalives_interval": "2",
    "tcp_user_timeout": "10s",
}
_FAULTS_OF_THE_SERVER = ("08", "53", "57P", "58", "XX")  # SQLSTATE classes


class _SortedJsonb(Loader):
    """jsonb puts short keys first. Quantities are written in alphabetical order."""

    def load(self, data: Buffer) -> Any:
        return msgspec.to_builtins(msgspec.json.decode(data), order="sorted")


class _PostgresDialect(Dialect):
    def time(self, ns: str) -> str:
        return f"to_timestamp(0) + ({ns} / 1000) * interval '1 microsecond'"

    def json(self, text: str) -> str:
        # JSON operators refuse an escaped NUL. Respelling backslashes first leaves only real ones.
        return rf"cast(replace(replace({text}, '\\', '\u005c'), '\u0000', '\ufffd') as json)"

    def exact(self, expression: str) -> str:
        return expression


class Postgres(Database):
    dialect = _PostgresDialect()
    begin = "begin"
    begin_unchanging = "begin isolation level repeatable read"
    page_events = 2000
    raw_body = "cast(body as text)"

    def __init__(self, url: str, *, writer: bool) -> None:
        self.name, self._url = display(url), url
        self._made_schema = self._locked = self._pooled = False
        server, self._schema = _split_schema(url)
        if not 0 < len(self._schema.encode()) <= _MAX_NAME_BYTES or "\0" in self._schema:
            raise InputError(f"{self.name}: a schema's name takes 1 to {_MAX_NAME_BYTES} bytes, none NUL.")
        self._quoted_schema = Identifier(self._schema).as_string()
        try:
            options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(server) | {"client_encoding": "UTF8"}
        except (psycopg.Error, UnicodeError) as error:
            raise InputError(f"{self.name}: bad URL: {self._cause(error)}.") from None
        self._connect = partial(psycopg.connect, autocommit=True, **options)
        try:
            self._connection = self._connect()
        except psycopg.Error as error:
            raise LogError(f"{self.name}: {self._cause(error)}.") from None
        self._watchdog = Watchdog(self._connection.fileno(), self._connect, writer=writer)
        try:
            self._start_session(writer)
        except BaseException:
            self.close()
            raise

    def _start_session(self, writer: bool) -> None:
        backend_pid, synchronous = self.rows(
            "select pg_backend_pid(), current_setting('synchronous_commit')"
        )[0]
        settings = _SETTINGS | {"search_path": self._quoted_schema}
        if writer:
            settings |= _WRITER_SETTINGS | {
                "synchronous_commit": "on" if synchronous == "off" else synchronous
            }
        # A pooler makes up the process id that it gives its clients.
        self._pooled = backend_pid != self._connection.info.backend_pid
        calls = (SQL("set_config({}, {}, {})").format(*setting, self._pooled) for setting in settings.items())
        apply_settings = f"select {SQL(', ').join(calls).as_string(self._connection)}"
        if self._pooled:  # each transaction may get another session, so each brings its settings
            self.begin, self.begin_unchanging = (
                f"{begin}; {apply_settings}" for begin in (self.begin, self.begin_unchanging)
            )
            self._connection.prepare_threshold = None
        else:
            self.execute(apply_settings)
        if writer and self._pooled and not self._keeps_its_session():
            raise InputError(
                f"{self.name}: this is a pooler in transaction mode, through which a writer cannot hold its "
                "lock. Write to Postgres directly, or through a pool in session mode. Reading works as it is."
            )
        self._watchdog.backend_pid = backend_pid if writer or not self._pooled else None
        if writer:
            digest = hashlib.sha256(f"hindcast {self._schema}".encode()).digest()
            self._locked = self.scalar(
                "select pg_try_advisory_lock(?)", int.from_bytes(digest[:8], signed=True)
            )
            if not self._locked:
                raise self.locked()
        elif not self._schema_exists():
            raise InputError(f"{self.name}: there is no such log: schema {self._schema} does not exist.")

    def _keeps_its_session(self) -> bool:
        """Whether ours stays the same, and is not lent to another client while we are idle."""
        ask = "select pg_backend_pid()"
        ours = {self.scalar(ask), self.scalar(ask)}
        with self._translating(), self._connect() as other, other.transaction():
            return (
                len(ours) == 1
                and other.execute(ask).fetchall()[0][0] not in ours
                and self.scalar(ask) in ours
            )

    def _schema_exists(self) -> bool:
        return bool(self.scalar("select 1 from pg_namespace where nspname = ?", self._schema))

    def _cause(self, error: Exception) -> str:
        primary = error.diag.message_primary if isinstance(error, psycopg.Error) else None
        return hide_passwords((primary or str(error)).strip().partition("\n")[0], self._url)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        """Every exchange with the server is inside this."""
        try:
            with self._watchdog.waiting():
                yield
        except psycopg.Error as error:
            cause = "the server has stopped answering" if self._watchdog.hung_up else self._cause(error)
            raise LogError(f"{self.name}: {cause}.") from None

    def _run(self, sql: str, parameters: Sequence[object]) -> psycopg.Cursor[Any]:
        between_transactions = self._connection.info.transaction_status == TransactionStatus.IDLE
        if self._pooled and between_transactions and not sql.startswith("begin"):
            with self.transaction():
                return self._run(sql, parameters)
        with self._translating():
            if parameters:
                return self._connection.execute(sql.replace("?", "%s"), parameters, binary=True)
            return self._connection.execute(sql)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._run(sql, parameters).fetchall()

    def stream(self, sql: str) -> Iterator[Any]:
        self.execute(f"declare streamed cursor for {sql}")
        while rows := self.rows(f"fetch {ROWS_A_FETCH} from streamed"):
            yield from rows
        self.execute("close streamed")

    def execute(self, sql: str, *parameters: object) -> int:
        return self._run(sql, parameters).rowcount

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        sql = f"copy {table} ({', '.join(columns)}) from stdin"
        with self._translating(), self._connection.cursor() as cursor, cursor.copy(sql) as copy:
            for row in rows:
                copy.write_row(row)

    def update(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        # One JSON parameter: far cheaper to send than arrays, which psycopg adapts element by element.
        names = (*columns, "id")
        changes = msgspec.json.encode([dict(zip(names, row, strict=True)) for row in rows]).decode()
        assignments = ", ".join(f"{column} = change.{column}" for column in columns)
        source = f"json_populate_recordset(null::{table}, ?::json) as change"
        self.execute(f"update {table} set {assignments} from {source} where {table}.id = change.id", changes)

    def relations(self) -> dict[str, str]:
        sql = """
            select relname::text, case relkind when 'v' then 'view' else 'table' end
            from pg_class join pg_namespace on pg_namespace.oid = relnamespace
            where nspname = ? and relkind in ('r', 'p', 'v')
        """
        return dict(self.rows(sql, self._schema))

    def define_views(self, views: Mapping[str, str]) -> None:
        """A view that is replaced keeps its grants and the views on it, but can only gain columns at its end."""
        present = self.relations()
        for name, definition in views.items():
            if name in present:
                old, new = self._columns(name), self._columns(f"({definition}) defined")
                if old != new[: len(old)] and set(old) <= set(new):
                    definition = f"select {', '.join(dict.fromkeys(old + new))} from ({definition}) defined"
            self.execute(f"create or replace view {name} as {definition}")

    def _columns(self, relation: str) -> list[str]:
        return [
            column.name for column in self._run(f"select * from {relation} limit 0", ()).description or ()
        ]

    @contextmanager
    def query(self, sql: str, views: Mapping[str, str], seconds: float | None) -> Iterator[RowStream]:
        def fetch() -> list[Any]:
            with self._translating(), self._blaming_the_query(seconds):
                return cursor.fetchmany(ROWS_A_FETCH)

        setup = [f"create temp view {name} as {definition}" for name, definition in views.items()]
        if seconds is not None:
            setup.append(f"set local statement_timeout = {max(1, round(seconds * 1000))}")
        # A cursor is declared through the extended protocol, which takes a single statement, and
        # only for a query: so neither `commit; ...` nor `copy ... to` gets through.
        cursor = self._connection.cursor("answer")
        cursor.adapters.register_loader("jsonb", _SortedJsonb)
        try:
            self.execute("; ".join([self.begin, *setup, "set transaction read only"]))
            with self._translating(), self._blaming_the_query(seconds):
                cursor.execute(sql)
            rows = (tuple(map(_plain, row)) for page in iter(fetch, []) for row in page)
            yield RowStream([column.name for column in cursor.description or ()], rows)
        finally:
            with suppress(LogError), self._translating():
                self._connection.execute("rollback")
                cursor.close()

    @contextmanager
    def _blaming_the_query(self, seconds: float | None) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            state = error.sqlstate or ""
            if seconds is not None and isinstance(error, psycopg.errors.QueryCanceled):
                raise self.too_slow(seconds) from None
            if self._connection.broken or state.startswith(_FAULTS_OF_THE_SERVER):
                raise
            rule = f" ({READ_ONLY})" if state in ("42601", "25006", "0A000") else ""
            raise InputError(f"{self.name}: bad query: {self._cause(error)}{rule}.") from None

    def expect_small_commits(self) -> None:
        """Its cache is the server's."""

    def start_writing(self) -> None:
        if not self._schema_exists():
            self.execute(f"create schema {self._quoted_schema}")
            self._made_schema = True

    def analyze(self) -> None:
        tables = (name for name in self.relations() if name.endswith(("_spans", "_amounts", "_ancestors")))
        self.execute(f"analyze {', '.join(Identifier(name).as_string() for name in tables)}")

    def reclaim_space(self) -> None:
        """For the log's own later events. Only `vacuum full`, which locks readers out, would shrink the files."""
        tables = (name for name in self.relations() if name.endswith(("_spans", "_log", "snapshots")))
        with self._translating():
            self._connection.execute(
                f"vacuum {', '.join(Identifier(self._schema, name).as_string() for name in tables)}"
            )

    def check_present(self) -> None:
        """A statement on a schema that was dropped fails by itself."""

    def check_storage(self) -> None:
        """Postgres checks each page as it reads it."""

    def engine(self) -> "Engine":
        from sqlalchemy import StaticPool, create_engine

        return create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._connection,
            poolclass=StaticPool,
            use_native_hstore=False,
        )

    def close(self) -> None:
        # The server ends a session some time after it is closed; the next writer may come sooner.
        if self._locked:
            with suppress(LogError):
                self.execute("select pg_advisory_unlock_all()")
        self._watchdog.close()
        self._connection.close()

    def destroy(self) -> None:
        with suppress(LogError):
            if self._made_schema:
                self.execute(f"drop schema {self._quoted_schema} cascade")
        self.close()


def _split_schema(url: str) -> tuple[str, str]:
    """The URL as libpq takes it, and the schema that it named."""
    named = _SCHEMA_OPTION.search(url)
    return _SCHEMA_OPTION.sub("", url).rstrip("?&"), unquote(named[1]) if named else "public"


def _plain(value: object) -> object:
    """A value as SQLite would give it."""
    match value:
        case datetime():
            return iso_time(value)
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case None | str() | int() | float() | bytes() | dict():
            return value
        case list() | tuple():
            return [_plain(item) for item in value]
        case _:
            return str(value)
