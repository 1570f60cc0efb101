"""A log in one schema of a Postgres database."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import msgspec
import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Identifier

from hindcast.core.errors import InputError, LogError
from hindcast.core.text.times import iso_time
from hindcast.store.log.database.base import READ_ONLY, Database, Dialect, Row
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
    # The server drops a vanished writer's session, and so its lock, in about a minute.
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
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


class Postgres(Database):
    dialect = _PostgresDialect()
    begin = "begin"
    page_events = 2000
    raw_body = "cast(body as text)"

    def __init__(self, url: str, *, writer: bool) -> None:
        self.name, self._url = display(url), url
        self._made_schema = False
        server, self._schema = _split_schema(url)
        if not 0 < len(self._schema.encode()) <= _MAX_NAME_BYTES or "\0" in self._schema:
            raise InputError(f"{self.name}: a schema's name takes 1 to {_MAX_NAME_BYTES} bytes, none NUL.")
        self._quoted_schema = Identifier(self._schema).as_string()
        try:
            options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(server) | {"client_encoding": "UTF8"}
        except (psycopg.Error, UnicodeError) as error:
            raise InputError(f"{self.name}: bad URL: {self._cause(error)}.") from None
        with self._translating():
            self._connection = psycopg.connect(autocommit=True, **options)
        try:
            self._start_session(writer)
        except BaseException:
            self._connection.close()
            raise

    def _start_session(self, writer: bool) -> None:
        settings = _SETTINGS | {"search_path": self._quoted_schema}
        self.rows(
            "select set_config(name, value, false) from unnest(?::text[], ?::text[]) as s (name, value)",
            list(settings),
            list(settings.values()),
        )
        if writer:
            digest = hashlib.sha256(f"hindcast {self._schema}".encode()).digest()
            if not self.scalar("select pg_try_advisory_lock(?)", int.from_bytes(digest[:8], signed=True)):
                raise self.locked()
        elif not self._schema_exists():
            raise InputError(f"{self.name}: there is no such log: schema {self._schema} does not exist.")

    def _schema_exists(self) -> bool:
        return bool(self.scalar("select 1 from pg_namespace where nspname = ?", self._schema))

    def _cause(self, error: Exception) -> str:
        primary = error.diag.message_primary if isinstance(error, psycopg.Error) else None
        return hide_passwords((primary or str(error)).strip().partition("\n")[0], self._url)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise LogError(f"{self.name}: {self._cause(error)}.") from None

    def _run(self, sql: str, parameters: Sequence[object]) -> psycopg.Cursor[Any]:
        with self._translating():
            if parameters:
                return self._connection.execute(sql.replace("?", "%s"), parameters, binary=True)
            return self._connection.execute(sql)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._run(sql, parameters).fetchall()

    def execute(self, sql: str, *parameters: object) -> int:
        return self._run(sql, parameters).rowcount

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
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

    def query(self, sql: str, views: Mapping[str, str], limit: int | None) -> tuple[list[str], list[Any]]:
        with self._translating(), self._connection.transaction(force_rollback=True):
            temporary = (f"create temp view {name} as {definition};" for name, definition in views.items())
            self.execute(f"{' '.join(temporary)} set transaction read only")
            # A cursor is declared through the extended protocol, which takes a single statement, and
            # only for a query: so neither `commit; ...` nor `copy ... to` gets through.
            with self._blaming_the_query(), self._connection.cursor("answer") as cursor:
                cursor.adapters.register_loader("jsonb", _SortedJsonb)
                cursor.execute(sql)
                rows = cursor.fetchall() if limit is None else cursor.fetchmany(limit)
                columns = [column.name for column in cursor.description or ()]
        return columns, [tuple(map(_plain, row)) for row in rows]

    @contextmanager
    def _blaming_the_query(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            state = error.sqlstate or ""
            if self._connection.broken or state.startswith(_FAULTS_OF_THE_SERVER):
                raise
            rule = f" ({READ_ONLY})" if state in ("42601", "25006", "0A000") else ""
            raise InputError(f"{self.name}: bad query: {self._cause(error)}{rule}.") from None

    def start_writing(self) -> None:
        if self.scalar("show synchronous_commit") == "off":
            self.execute("set synchronous_commit = on")
        if not self._schema_exists():
            self.execute(f"create schema {self._quoted_schema}")
            self._made_schema = True

    def analyze(self) -> None:
        tables = (name for name in self.relations() if name.endswith(("_spans", "_amounts", "_ancestors")))
        self.execute(f"analyze {', '.join(Identifier(name).as_string() for name in tables)}")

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
        with suppress(LogError):
            self.execute("select pg_advisory_unlock_all()")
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
