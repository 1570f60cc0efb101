"""Users' read-only SQL, on the state after any event."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Self

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.text.suggest import did_you_mean
from hindcast.store.log.database import Database
from hindcast.store.log.database.base import RowStream
from hindcast.store.log.positions import At
from hindcast.store.log.views import about, views

# SQLite's words, then Postgres's.
_NO_TABLE = re.compile(r'no such table: (\w+)|relation "(\w+)" does not exist')
_NO_COLUMN = re.compile(r"no such column: |column \S+ does not exist")
_FROM_A_WORD_PROCESSOR = re.compile("[\u00a0\u200b\u2018\u2019\u201c\u201d]")
_LISTS_TABLES = re.compile(r"\s*(\.tables|\.schema|\\d|show tables)", re.IGNORECASE)


class QueryResult(Struct, frozen=True):
    """The answer to a query. JSON values are dicts, and times are ISO 8601 text."""

    columns: list[str]
    rows: list[tuple[Any, ...]]

    def objects(self) -> list[dict[str, Any]]:
        """A dict a row. A repeated column name gets a number (`app_id`, `app_id_2`), so no value is lost."""
        return list(as_objects(self.columns, self.rows))


def as_objects(columns: list[str], rows: Iterable[tuple[Any, ...]]) -> Iterator[dict[str, Any]]:
    names: list[str] = []
    for column in columns:
        name, copies = column, 1
        while name in names or (copies > 1 and name in columns):
            copies += 1
            name = f"{column}_{copies}"
        names.append(name)
    return (dict(zip(names, row, strict=True)) for row in rows)


class QuerySession:
    """A connection of its own, so that its temporary views shadow nothing for the log's other readers."""

    def __init__(self, database: Database, resolve: Callable[[At], int]) -> None:
        """`resolve` gives the end of the step that holds a position."""
        self._database, self._resolve = database, resolve

    def run(
        self, sql: str, at: At | None = None, limit: int | None = None, seconds: float | None = None
    ) -> QueryResult:
        """At most `limit` rows of a query, as if the log ended with the step that holds `at`."""
        with self.stream(sql, at, seconds) as (columns, rows):
            return QueryResult(columns, list(islice(rows, limit)))

    @contextmanager
    def stream(self, sql: str, at: At | None = None, seconds: float | None = None) -> Iterator[RowStream]:
        """The rows are read as they are needed. A query that outlasts `seconds` is an `InputError`."""
        bad_query = f"{self._database.name}: bad query"
        if not sql.strip("; \t\r\n"):
            raise InputError(f"{bad_query}: it is empty.")
        if "\0" in sql or sql.encode(errors="replace").decode() != sql:
            raise InputError(f"{bad_query}: it holds a NUL, or bytes that are not UTF-8.")
        shadows = {} if at is None else views(self._database.dialect, self._resolve(at))
        # No view is built on another, so only those that the query may name are needed.
        shadows = {name: definition for name, definition in shadows.items() if name in sql.lower()}
        try:
            with self._database.query(sql, shadows, seconds) as result:
                yield result
        except InputError as error:
            raise InputError("\n".join([str(error), *self._advice(sql, str(error))])) from None

    @contextmanager
    def list_views(self) -> Iterator[RowStream]:
        rows = ((name, about(name), ", ".join(self._columns(name))) for name in views(self._database.dialect))
        yield RowStream(["view", "rows", "columns"], rows)

    def _advice(self, sql: str, message: str) -> list[str]:
        """The names that there are, when the query has guessed one; or the character that spoils it."""
        names = list(views(self._database.dialect))
        if (missing := _NO_TABLE.search(message)) or _LISTS_TABLES.match(sql):
            nearest = did_you_mean(missing[1] or missing[2], names) if missing else ""
            return [f"The views are {', '.join(names)}{nearest or '.'}"]
        if pasted := _FROM_A_WORD_PROCESSOR.search(sql):
            return [
                f"It holds a {unicodedata.name(pasted[0]).lower()}, which is not SQL; type that character again."
            ]
        if _NO_COLUMN.search(message):
            named = [name for name in names if name in re.findall(r"\w+", sql.lower())]
            return [f"{name} has {', '.join(self._columns(name))}." for name in named]
        return []

    def _columns(self, view: str) -> list[str]:
        with self._database.query(f"select * from {view} limit 0", {}, None) as result:
            return result.columns

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._database.close()
