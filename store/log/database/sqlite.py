"""A log in one SQLite file.

While a writer has it open, the file is in WAL mode, so that readers never block it. The writer leaves it in
rollback mode: one self-contained file, which can be read on a read-only disk.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from operator import iadd
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from hindcast.core.errors import InputError, LogError
from hindcast.store.log.database.base import READ_ONLY, Database, Dialect, Row
from hindcast.store.log.location import Location, display

if TYPE_CHECKING:
    from sqlalchemy import Engine

_ROWS_A_STATEMENT = 50  # a third faster than one, and within the 999 parameters of older SQLites
_BUSY_TIMEOUT_S = 10
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "function_list"}
_FAULTS_OF_THE_FILE = {
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_BUSY,
}
# By a column's declared type, so that results come back as they do from Postgres. The driver's own
# converters are not used, because they are shared with every other connection of the process.
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "JSON": lambda stored: msgspec.json.decode(stored) if isinstance(stored, str | bytes) else stored,
    "BOOLEAN": bool,
}


class _SqliteDialect(Dialect):
    def time(self, ns: str) -> str:
        fraction = f"(({ns} % 1000000000 + 1000000000) % 1000000000)"
        seconds = f"strftime('%Y-%m-%dT%H:%M:%S', ({ns} - {fraction}) / 1000000000, 'unixepoch')"
        return f"{seconds} || printf('.%06dZ', {fraction} / 1000)"

    def json(self, text: str) -> str:
        return text


class Sqlite(Database):
    dialect = _SqliteDialect()
    begin = "begin immediate"
    page_events = 200  # a larger page pushes the state out of the processor's cache
    raw_body = "cast(body as blob)"

    def __init__(self, location: Location, *, writer: bool) -> None:
        self.name = display(location)
        if self.name in ("", "-"):
            raise InputError(f"a log needs the name of a file, such as incident.db, not {self.name!r}.")
        try:
            self._path = Path(location).resolve()
            if self._path.is_dir():
                raise InputError(f"{self.name}: is a folder, not a log.")
            if not (self._path.parent if writer else self._path).exists():
                raise InputError(f"{self.name}: there is no such {'folder' if writer else 'log'}.")
        except (OSError, ValueError) as error:
            raise LogError(f"{self.name}: cannot open the log: {error}.") from None
        self._writing = False
        self._views: Mapping[str, str] = {}
        self._lock = self._take_lock() if writer else None
        try:
            with self._translating():
                self._connection = sqlite3.connect(
                    f"{self._path.as_uri()}?mode={'rwc' if writer else 'ro'}",
                    uri=True,
                    timeout=_BUSY_TIMEOUT_S,
                    isolation_level=None,
                    check_same_thread=False,
                )
        except LogError:
            self._release_lock()
            raise

    def _take_lock(self) -> sqlite3.Connection:
        # The lock is on a file of its own: closing any other descriptor of the log would drop
        # SQLite's own locks on it. The operating system releases it when the process dies.
        with self._translating():
            lock = sqlite3.connect(f"{self._path}-lock", timeout=0, check_same_thread=False)
            try:
                lock.executescript("pragma journal_mode = off; begin exclusive")
            except sqlite3.Error as error:
                lock.close()
                if _code(error) == sqlite3.SQLITE_BUSY:
                    raise self.locked() from None
                raise
            self._lock_inode = self._inode_of_lock()
            return lock

    def _inode_of_lock(self) -> int | None:
        with suppress(OSError):
            return Path(f"{self._path}-lock").stat().st_ino
        return None

    def _release_lock(self) -> None:
        if self._lock:
            # If someone deleted our file, the one there now is the lock of the writer that replaced us.
            if self._inode_of_lock() == self._lock_inode:
                Path(f"{self._path}-lock").unlink(missing_ok=True)
            self._lock.close()
            self._lock = None

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except OverflowError:
            raise InputError(f"{self.name}: a number does not fit in 64 bits.") from None
        except (sqlite3.DatabaseError, UnicodeDecodeError, msgspec.DecodeError) as error:
            match _code(error):
                case sqlite3.SQLITE_NOTADB:
                    raise LogError(
                        f"{self.name}: not a Hindcast log: it is not a SQLite file. To make one, use "
                        "`hindcast import FILE --log NEW.db` on a scheduler's output, or `run` on a scenario."
                    ) from None
                case sqlite3.SQLITE_CANTOPEN if denied := self._permission_denied():
                    raise LogError(f"{self.name}: no permission to {denied}.") from None
                case sqlite3.SQLITE_BUSY:
                    raise LogError(f"{self.name}: the log is locked by another program.") from None
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR | sqlite3.SQLITE_CONSTRAINT | None:
                    raise self.damaged(str(error)[:200]) from None
                case _:
                    raise LogError(f"{self.name}: {error}.") from None

    def _permission_denied(self) -> str | None:
        """SQLite says only that it cannot open the file."""
        if self._path.exists() and not os.access(self._path, os.R_OK):
            return "read it"
        return None if os.access(self._path.parent, os.W_OK) else "write in its folder"

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._translating():
            return self._connection.execute(sql, parameters).fetchall()

    def execute(self, sql: str, *parameters: object) -> int:
        with self._translating():
            return self._connection.execute(sql, parameters).rowcount

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        into, row = (
            f"insert into {table} ({', '.join(columns)}) values ",
            f"({', '.join('?' * len(columns))})",
        )
        full = len(rows) - len(rows) % _ROWS_A_STATEMENT
        starts = range(0, full, _ROWS_A_STATEMENT)
        groups = (reduce(iadd, rows[start : start + _ROWS_A_STATEMENT], list[Any]()) for start in starts)
        with self._translating():
            if full:
                self._connection.executemany(into + ", ".join([row] * _ROWS_A_STATEMENT), groups)
            self._connection.executemany(into + row, rows[full:])

    def update(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        sql = f"update {table} set {', '.join(f'{column} = ?' for column in columns)} where id = ?"
        with self._translating():
            self._connection.executemany(sql, rows)

    def relations(self) -> dict[str, str]:
        return dict(self.rows("select name, type from sqlite_master where type in ('table', 'view')"))

    def query(self, sql: str, views: Mapping[str, str], limit: int | None) -> tuple[list[str], list[Any]]:
        self._shadow(views)
        columns, rows = self._read_only(sql, limit)
        converters = [_CONVERTERS.get(declared) for declared in self._declared_types(sql)] if rows else []
        if any(converters):
            with self._translating():
                rows = [tuple(map(_convert, converters, row)) for row in rows]
        return columns, rows

    def _declared_types(self, sql: str) -> list[str]:
        """Of a query's columns. They survive views and aliases, but the driver shows them only for a view."""
        try:
            self._connection.execute(f"create temp view answer_types as {sql}")
        except sqlite3.OperationalError:
            return []  # `explain` and `pragma` cannot be views, and declare no types
        try:
            return [declared for _, _, declared, *_ in self.rows("pragma temp.table_info(answer_types)")]
        finally:
            self.execute("drop view temp.answer_types")

    def _read_only(self, sql: str, limit: int | None) -> tuple[list[str], list[Any]]:
        # `mode=ro` protects this file only: ATTACH and VACUUM INTO could still write others.
        self._connection.set_authorizer(_allow_reading)
        # Returning to Python now and then lets Ctrl-C stop a long query.
        self._connection.set_progress_handler(lambda: None, 1_000_000)
        cursor = self._connection.cursor()
        try:
            with self._translating(), self._blaming_the_query():
                cursor.execute(sql)
                if cursor.description is None:
                    raise InputError(f"{self.name}: bad query: it selects nothing.")
                columns = [column[0] for column in cursor.description]
                return columns, cursor.fetchall() if limit is None else cursor.fetchmany(limit)
        finally:
            cursor.close()
            self._connection.set_authorizer(None)
            self._connection.set_progress_handler(None, 0)

    def _shadow(self, views: Mapping[str, str]) -> None:
        if views != self._views:
            for name in self._views:
                self.execute(f"drop view temp.{name}")
            for name, definition in views.items():
                self.execute(f"create temp view {name} as {definition}")
            self._views = views

    @contextmanager
    def _blaming_the_query(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if _code(error) == sqlite3.SQLITE_INTERRUPT:
                raise KeyboardInterrupt from None
            if _code(error) in _FAULTS_OF_THE_FILE:
                raise
            writes = _code(error) in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY) or any(
                phrase in str(error) for phrase in ("cannot modify", "one statement", "not authorized")
            )
            raise InputError(f"{self.name}: bad query: {READ_ONLY if writes else error}.") from None

    def start_writing(self) -> None:
        self.execute("pragma page_size = 16384")
        self.execute("pragma journal_mode = wal")
        self.execute("pragma synchronous = full")
        self.execute("pragma cache_size = -32768")  # KiB: a batch fits, so no page is written twice
        self._writing = True

    def analyze(self) -> None:
        """The views' plans need no statistics here."""

    def check_storage(self) -> None:
        if (finding := self.scalar("pragma quick_check(1)")) != "ok":
            raise self.damaged(finding.splitlines()[-1])

    def engine(self) -> "Engine":
        from sqlalchemy import StaticPool, create_engine

        return create_engine("sqlite://", creator=lambda: self._connection, poolclass=StaticPool)

    def close(self) -> None:
        if self._writing:
            self._writing = False
            # An open reader prevents the change of mode, but every step is in the main file by then.
            with suppress(sqlite3.Error):
                self._connection.execute("pragma wal_checkpoint(truncate)")
                self._connection.execute("pragma busy_timeout = 200")
                self._connection.execute("pragma journal_mode = delete")
        self._connection.close()
        self._release_lock()

    def destroy(self) -> None:
        self._writing = False
        self._connection.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        self._release_lock()


def _convert(converter: Callable[[Any], Any] | None, stored: object) -> object:
    return stored if converter is None or stored is None else converter(stored)


def _code(error: Exception) -> int | None:
    """The primary result code, if SQLite itself raised the error."""
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return extended and extended & 0xFF


def _allow_reading(action: int, subject: str | None, *_: str | None) -> int:
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and subject in _DESCRIBING)
        # SQLite asks this on the first use of a table-valued function such as json_each.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
