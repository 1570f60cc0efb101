"""Running a user's SQL on SQLite, so that it only reads and its values come back as they do from Postgres."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from hindcast.core.errors import InputError
from hindcast.core.text.input_limits import MIB
from hindcast.store.log.database.base import READ_ONLY, Database, RowStream

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "function_list"}
_FAULTS_OF_THE_FILE = {
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_BUSY,
}
_LONGEST_TIMED_VALUE = 64 * MIB  # the clock is not read while a single value is built
# By a column's declared type. The driver's own converters are not used, because they are shared with
# every other connection of the process.
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "JSON": lambda stored: msgspec.json.decode(stored) if isinstance(stored, str | bytes) else stored,
    "BOOLEAN": bool,
}


@contextmanager
def users_query(
    database: Database, connection: sqlite3.Connection, sql: str, seconds: float | None
) -> Iterator[RowStream]:
    converters = [_CONVERTERS.get(declared) for declared in _declared_types(connection, sql)]
    deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
    longest = connection.setlimit(
        sqlite3.SQLITE_LIMIT_LENGTH, -1 if seconds is None else _LONGEST_TIMED_VALUE
    )
    # `mode=ro` protects this file only: ATTACH and VACUUM INTO could still write others.
    connection.set_authorizer(_allow_reading)
    # Returning to Python now and then also lets Ctrl-C stop a long query.
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
    cursor = connection.cursor()
    try:
        cursor.execute(sql)
        if cursor.description is None:
            raise InputError(f"{database.name}: bad query: it selects nothing.")
        rows = (tuple(map(_convert, converters, row)) for row in cursor) if any(converters) else cursor
        yield RowStream([column[0] for column in cursor.description], rows)
    except sqlite3.Error as error:
        if (code := result_code(error)) in _FAULTS_OF_THE_FILE:
            raise
        if code == sqlite3.SQLITE_INTERRUPT:
            late = seconds is not None and time.monotonic() > deadline
            raise database.too_slow(seconds or 0) if late else KeyboardInterrupt from None
        writes = code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY) or any(
            phrase in str(error) for phrase in ("cannot modify", "one statement", "not authorized")
        )
        raise InputError(f"{database.name}: bad query: {READ_ONLY if writes else error}.") from None
    finally:
        cursor.close()
        connection.set_authorizer(None)
        connection.set_progress_handler(None, 0)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)


def result_code(error: Exception) -> int | None:
    """The primary one, if SQLite itself raised the error."""
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return extended and extended & 0xFF


def _declared_types(connection: sqlite3.Connection, sql: str) -> list[str]:
    """Of a query's columns. They survive views and aliases, but the driver shows them only for a view."""
    # `explain` and `pragma` cannot be views, and a bad query fails again when it is run.
    with suppress(sqlite3.Error):
        connection.execute(f"create temp view answer_types as {sql}")
        try:
            return [
                declared for _, _, declared, *_ in connection.execute("pragma temp.table_info(answer_types)")
            ]
        finally:
            connection.execute("drop view temp.answer_types")
    return []


def _convert(converter: Callable[[Any], Any] | None, stored: object) -> object:
    return stored if converter is None or stored is None else converter(stored)


def _allow_reading(action: int, subject: str | None, *_: str | None) -> int:
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and subject in _DESCRIBING)
        # SQLite asks this on the first use of a table-valued function such as json_each.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
