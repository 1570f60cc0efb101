"""Tables with history: a row holds from one step until another ends it."""

from collections.abc import Iterable
from operator import itemgetter
from sys import intern
from typing import Any

from hindcast.store.log.database import Database
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.statements import Statements
from hindcast.store.log.database.text import NUL_SYMBOL, storable

Key = tuple[str, ...]
SpanRow = list[Any]  # id, from_idx, to_idx, the key, the values

_ID, _TO_IDX, _KEY = 0, 2, 3


class Spans:
    """One table's open rows, and what has changed since the last write.

    A row that begins and ends between two writes is inserted once, complete.
    """

    def __init__(
        self, database: Database, table: str, key: str, values: str = "", *, ending: str = "", dated: str = ""
    ) -> None:
        """`key` and `values` list columns. So do `ending`, the values that may be filled in as a row ends,
        and `dated`, those that depend on when it began and so cannot be read off a later state.
        """
        self._database, self.table = database, table
        self._key, self._dated = key.split(), ["from_idx", *dated.split()]
        self._columns = ["id", "from_idx", "to_idx", *key.split(), *values.split()]
        self._values_start = _KEY + len(key.split())
        self._ending = ["to_idx", *ending.split()]
        self._new: list[SpanRow] = []
        self._ended: list[SpanRow] = []
        self._last_id = self._written_id = database.scalar(f"select max(id) from {table}") or 0
        self.open: dict[Key, SpanRow] = {}
        for stored in database.rows(f"select {', '.join(self._columns)} from {table} where to_idx is null"):
            row = [intern(value) if type(value) is str else value for value in stored]  # names recur
            names = row[_KEY : self._values_start]
            self.open[tuple(names)] = row
            if NUL_SYMBOL in "".join(names):  # the state may know it by its real name
                self.open[tuple(name.replace(NUL_SYMBOL, "\0") for name in names)] = row

    def set(self, step: int, key: Key, values: list[Any]) -> None:
        if (row := self.open.get(key)) is not None:
            if row[self._values_start :] == values:
                return
            self.end(step, key)
        self._last_id = row_id = self._last_id + 1
        self.open[key] = row = [row_id, step, None, *key, *values]
        self._new.append(row)

    def end(self, step: int, key: Key) -> SpanRow | None:
        if (row := self.open.pop(key, None)) is not None:
            row[_TO_IDX] = step
            if row[_ID] <= self._written_id:
                self._ended.append(row)
        return row

    def write(self, statements: Statements) -> None:
        if self._ended:
            change = itemgetter(*map(self._columns.index, self._ending), _ID)
            # In the table's order, so that each page is visited once.
            self._ended.sort(key=itemgetter(_ID))
            statements.update(self.table, self._ending, list(map(change, self._ended)))
        if self._new:
            statements.insert(self.table, self._columns, self._new)
        self._new, self._ended, self._written_id = [], [], self._last_id

    def starts(self, idx: int) -> list[Any]:
        """For each written row that holds after an event: `from_idx`, the dated values and the key."""
        sql = f"""
            select {", ".join([*self._dated, *self._key])} from {self.table}
            where id < ? and (to_idx is null or to_idx > ?) order by id
        """
        return self._database.rows(sql, self._first_id_after(idx), idx)

    def backdate(self, starts: Iterable[Row]) -> None:
        """Give the rows that were just set from a base's state the `starts` that they really had."""
        by_key = {tuple(start[len(self._dated) :]): start for start in starts}
        positions = list(map(self._columns.index, self._dated))
        for key, row in self.open.items():
            for position, value in zip(positions, by_key.get(tuple(map(storable, key)), ()), strict=False):
                row[position] = value

    def prune(self, idx: int) -> None:
        """Delete the written rows that had ended by an event."""
        sql = f"delete from {self.table} where id < ? and to_idx <= ?"
        self._database.execute(sql, self._first_id_after(idx), idx)

    def _first_id_after(self, idx: int) -> int:
        """Rows are numbered as they begin, so this spares a scan of all the later ones."""
        sql = f"select id from {self.table} where from_idx > ? order by id limit 1"
        return self._database.scalar(sql, idx) or self._last_id + 1
