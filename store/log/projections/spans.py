"""Tables with history: a row holds from one step until another ends it."""

from operator import itemgetter
from typing import Any

from hindcast.store.log.database import Database
from hindcast.store.log.database.text import NUL_SYMBOL, storable_rows

Key = tuple[str, ...]
SpanRow = list[Any]  # id, from_idx, to_idx, the key, the values

_ID, _TO_IDX, _KEY = 0, 2, 3


class Spans:
    """One table's open rows, and what has changed since the last write.

    A row that begins and ends between two writes is inserted once, complete.
    """

    def __init__(self, database: Database, table: str, key: str, values: str = "", ending: str = "") -> None:
        """`key` and `values` list columns. `ending` lists the values that may be filled in as a row ends."""
        self._database, self._table = database, table
        self._columns = ["id", "from_idx", "to_idx", *key.split(), *values.split()]
        self._values_start = _KEY + len(key.split())
        self._ending = ["to_idx", *ending.split()]
        self._new: list[SpanRow] = []
        self._ended: list[SpanRow] = []
        self._last_id = self._written_id = database.scalar(f"select max(id) from {table}") or 0
        self.open: dict[Key, SpanRow] = {}
        for row in map(
            list, database.rows(f"select {', '.join(self._columns)} from {table} where to_idx is null")
        ):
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

    def write(self) -> None:
        if self._ended:
            change = itemgetter(*map(self._columns.index, self._ending), _ID)
            # In the table's order, so that each page is visited once.
            self._ended.sort(key=itemgetter(_ID))
            self._database.update(self._table, self._ending, list(map(change, self._ended)))
        if self._new:
            self._database.insert(self._table, self._columns, storable_rows(self._new))
        self._new, self._ended, self._written_id = [], [], self._last_id
