"""A log in one SQLite file.

While a writer has it open, the file is in WAL mode, so that readers never block it. The writer leaves it in
rollback mode: one self-contained file, which can be read on a read-only disk.
"""

import os
import sqlite3
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial, reduce
from itertools import islice
from operator import iadd
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from hindcast.core.errors import InputError, LogError, LogWarning
from hindcast.store.log.database.base import Database, Dialect, Row, RowStream
from hindcast.store.log.database.sqlite_queries import result_code, users_query
from hindcast.store.log.location import Location, display

if TYPE_CHECKING:
    from sqlalchemy import Engine

_ROWS_A_STATEMENT = 50  # a third faster than one, and within the 999 parameters of older SQLites
_BUSY_TIMEOUT_S = 10
_SYNC_EACH_COMMIT = "pragma synchronous = full"
_OLDEST_VERSION = (3, 25)  # for window functions
_LEFT_WHOLE = 1  # as `user_version`: the file is in WAL mode, but its writer left nothing in the -wal file


class _SqliteDialect(Dialect):
    formats_times = True

    def time(self, ns: str) -> str:
        fraction = f"(({ns} % 1000000000 + 1000000000) % 1000000000)"
        seconds = f"strftime('%Y-%m-%dT%H:%M:%S', ({ns} - {fraction}) / 1000000000, 'unixepoch')"
        return f"{seconds} || printf('.%06dZ', {fraction} / 1000)"

    def json(self, text: str) -> str:
        return text

    def exact(self, expression: str) -> str:
        # SQLite turns to floating point where `+` or `*` overflows. The least integer has no `abs`.
        overflowed = f"case when typeof({expression}) = 'real' then 1 else 0 end"
        return f"({expression} + 0 * abs(-9223372036854775807 - {overflowed}))"


class Sqlite(Database):
    dialect = _SqliteDialect()
    begin = "begin immediate"
    begin_unchanging = "begin"
    page_events = 100  # a much larger page pushes the state out of the processor's cache
    raw_body = "cast(body as blob)"

    def __init__(self, location: Location, *, writer: bool, delegated: bool = False) -> None:
        """`delegated` is for a process of our own that commits on a writer's behalf."""
        self.name = display(location)
        if sqlite3.sqlite_version_info < _OLDEST_VERSION:
            oldest = ".".join(map(str, _OLDEST_VERSION))
            raise LogError(
                f"{self.name}: this Python's SQLite, {sqlite3.sqlite_version}, is too old; {oldest} is needed."
            )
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
        self._wal_path, self._lock_path = Path(f"{self._path}-wal"), Path(f"{self._path}-lock")
        self._views: Mapping[str, str] = {}
        self._lock = self._take_lock() if writer else None
        try:
            with self._translating():
                self._connection = sqlite3.connect(
                    f"{self._path.as_uri()}?mode={'rwc' if writer else 'rw' if delegated else 'ro'}",
                    uri=True,
                    timeout=_BUSY_TIMEOUT_S,
                    isolation_level=None,
                    check_same_thread=False,
                )
        except LogError:
            self._release_lock()
            raise
        self._inodes = {self._path: _inode(self._path)}
        if delegated:
            self.execute(_SYNC_EACH_COMMIT)
            speed_up_nulls()
        if writer and sqlite3.sqlite_version_info < (3, 35):
            self._drop_unreadable_views()

    def _drop_unreadable_views(self) -> None:
        """Format 1 has views that make this SQLite refuse the whole file. Its upgrade replaces them anyway."""
        with suppress(sqlite3.Error):
            self._connection.execute("pragma writable_schema = on")
            if self._connection.execute("select version_num from alembic_version").fetchall() == [("0001",)]:
                self._connection.execute("delete from sqlite_master where name in ('books', 'drift')")
        self._connection.execute("pragma writable_schema = off")

    def _take_lock(self) -> sqlite3.Connection:
        # The lock is on a file of its own: closing any other descriptor of the log would drop
        # SQLite's own locks on it. The operating system releases it when the process dies.
        with self._translating():
            lock = sqlite3.connect(self._lock_path, timeout=0, check_same_thread=False)
            try:
                lock.executescript("pragma journal_mode = off; begin exclusive")
            except sqlite3.Error as error:
                lock.close()
                if result_code(error) == sqlite3.SQLITE_BUSY:
                    raise self.locked() from None
                raise
            self._lock_inode = _inode(self._lock_path)
            return lock

    def _release_lock(self) -> None:
        if self._lock:
            # If someone deleted our file, the one there now is the lock of the writer that replaced us.
            if _inode(self._lock_path) == self._lock_inode:
                self._lock_path.unlink(missing_ok=True)
            self._lock.close()
            self._lock = None

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except OverflowError:
            raise InputError(f"{self.name}: a number does not fit in 64 bits.") from None
        except (sqlite3.DatabaseError, UnicodeDecodeError, msgspec.DecodeError) as error:
            match result_code(error):
                case sqlite3.SQLITE_NOTADB:
                    raise LogError(
                        f"{self.name}: not a Hindcast log: it is not a SQLite file. To make one, use "
                        "`hindcast import FILE --log NEW.db` on a scheduler's output, or `run` on a scenario."
                    ) from None
                case sqlite3.SQLITE_CANTOPEN if denied := self._permission_denied():
                    raise LogError(f"{self.name}: no permission to {denied}.") from None
                case sqlite3.SQLITE_BUSY:
                    raise LogError(f"{self.name}: the log is locked by another program.") from None
                case _ if 'near "materialized"' in str(error):
                    raise LogError(
                        f"{self.name}: SQLite {sqlite3.sqlite_version} is too old for the views of its format; "
                        "run `hindcast upgrade` on the log."
                    ) from None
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

    def pages(self, sql: str, *parameters: object) -> Generator[list[Any], None, None]:
        with self._translating(), closing(self._connection.execute(sql, parameters)) as cursor:
            yield from iter(partial(cursor.fetchmany, self.page_events), [])

    def stream(self, sql: str) -> Iterator[Any]:
        with self._translating():
            yield from self._connection.execute(sql)

    def execute(self, sql: str, *parameters: object) -> int:
        with self._translating():
            return self._connection.execute(sql, parameters).rowcount

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        # An error undoes the whole transaction, so `or fail` spares a journal for undoing each statement.
        into = f"insert or fail into {table} ({', '.join(columns)}) values "
        row = f"({', '.join('?' * len(columns))})"
        unread, many = iter(rows), into + ", ".join([row] * _ROWS_A_STATEMENT)
        with self._translating():
            while len(group := list(islice(unread, _ROWS_A_STATEMENT))) == _ROWS_A_STATEMENT:
                self._connection.execute(many, reduce(iadd, group, list[Any]()))
            self._connection.executemany(into + row, group)

    def update(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        sql = f"update {table} set {', '.join(f'{column} = ?' for column in columns)} where id = ?"
        with self._translating():
            self._connection.executemany(sql, rows)

    def relations(self) -> dict[str, str]:
        return dict(self.rows("select name, type from sqlite_master where type in ('table', 'view')"))

    def define_views(self, views: Mapping[str, str]) -> None:
        for name, definition in views.items():
            self.execute(f"drop view if exists {name}")
            self.execute(f"create view {name} as {definition}")

    @contextmanager
    def query(self, sql: str, views: Mapping[str, str], seconds: float | None) -> Iterator[RowStream]:
        if views != self._views:
            for name in self._views:
                self.execute(f"drop view temp.{name}")
            for name, definition in views.items():
                self.execute(f"create temp view {name} as {definition}")
            self._views = views
        with self._translating(), users_query(self, self._connection, sql, seconds) as result:
            yield result

    def expect_small_commits(self) -> None:
        self.execute("pragma cache_size = -8192")

    def start_writing(self) -> None:
        self.execute("pragma page_size = 16384")
        self.execute("pragma journal_mode = wal")
        self.execute(_SYNC_EACH_COMMIT)
        self.execute("pragma cache_size = -32768")  # KiB: a batch fits, so no page is written twice
        self._writing = True
        if self.scalar("pragma user_version") == _LEFT_WHOLE:
            with self._translating():
                self._set_user_version(0)
        self._inodes[self._wal_path] = _inode(self._wal_path)

    def second_connection(self) -> Callable[[], Database]:
        return partial(Sqlite, self._path, writer=False, delegated=True)

    def analyze(self) -> None:
        """The views' plans need no statistics here."""

    def reclaim_space(self) -> None:
        self.execute("vacuum")

    def check_present(self) -> None:
        for path, inode in self._inodes.items():
            if _inode(path) != inode:
                raise LogError(
                    f"{self.name}: {path.name} was deleted, moved or replaced while it was in use."
                )

    def missing_part(self) -> str | None:
        # Reading a file that is in WAL mode makes an empty -wal file if there is none.
        if self._lock_path.exists() or not self._wal_path.exists() or self._wal_path.stat().st_size:
            return None
        with suppress(sqlite3.Error):
            if self._connection.execute("pragma user_version").fetchone() == (_LEFT_WHOLE,):
                return None
        return (
            "It seems to have been copied without its -wal file, which holds the latest events until the "
            f"writer closes the log. Put that beside it as {self._wal_path.name}, or use `hindcast copy`."
        )

    def check_storage(self) -> None:
        if (finding := self.scalar("pragma integrity_check(1)")) != "ok":
            raise self.damaged(finding.splitlines()[-1])

    def engine(self) -> "Engine":
        from sqlalchemy import StaticPool, create_engine

        return create_engine("sqlite://", creator=lambda: self._connection, poolclass=StaticPool)

    def close(self) -> None:
        try:
            if self._writing:
                self._writing = False
                self._leave_one_file()
        finally:
            self._connection.close()
            self._release_lock()

    def _leave_one_file(self) -> None:
        needed = (
            f"Every event is saved, but the latest are only in {self.name}-wal: keep that file with the log, "
            "until `hindcast upgrade` has folded it in."
        )
        try:
            _, written, moved = self._connection.execute("pragma wal_checkpoint(truncate)").fetchone()
        except sqlite3.Error as error:
            raise LogError(f"{self.name}: {error}. {needed}") from None
        if moved < written:
            return warnings.warn(
                f"{self.name}: another program is reading it. {needed}", LogWarning, stacklevel=1
            )
        if _inode(self._path) != self._inodes.get(self._path):
            return None
        with suppress(sqlite3.Error):
            self._connection.execute("pragma busy_timeout = 200")
            try:
                self._connection.execute("pragma journal_mode = delete")
            except sqlite3.OperationalError:  # an open reader prevents the change of mode
                self._set_user_version(_LEFT_WHOLE)
        return None

    def _set_user_version(self, version: int) -> None:
        """In the main file itself."""
        self._connection.execute(f"pragma user_version = {version}")
        self._connection.execute("pragma wal_checkpoint(truncate)")

    def destroy(self) -> None:
        self._writing = False
        self._connection.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        self._release_lock()


def speed_up_nulls() -> None:
    """Bind a null as the driver would anyway, without its slow search for an adapter. It is process-wide."""
    sqlite3.register_adapter(type(None), dict[None, None]().get)


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None
