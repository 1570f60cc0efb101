"""Lines that must be reordered, kept in a temporary database so that memory stays flat."""

import sqlite3
from collections.abc import Iterable, Iterator

from hindcast.core.importers.wrappers.order import Row


class DiskSpool:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # SQLite's own temporary file, gone when closed
        self._database.executescript(
            "pragma journal_mode = off;"
            "create table spool (position integer primary key, at_ns integer, number integer, line text);"
            "create index spool_by_time on spool (at_ns)"
        )
        self._end = 1

    def close(self) -> None:
        self._database.close()

    def add(self, rows: Iterable[Row]) -> range:
        start = self._end
        self._end += self._database.executemany("insert into spool values (null, ?, ?, ?)", rows).rowcount
        return range(start, self._end)

    def rows(self, positions: range, by_time: bool = False) -> Iterator[Row]:
        order = ("at_ns, " if by_time else "") + ("position" if positions.step > 0 else "position desc")
        query = f"select at_ns, number, line from spool where position between ? and ? order by {order}"
        return self._database.execute(query, _bounds(positions))

    def holds(self, positions: range, row: Row) -> bool:
        query = "select 1 from spool where at_ns = ? and line = ? and position between ? and ?"
        return self._database.execute(query, (row[0], row[2], *_bounds(positions))).fetchone() is not None


def _bounds(positions: range) -> list[int]:
    return sorted((positions[0], positions[-1]))
