"""Writes that are set down first and run later, perhaps by another process."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from hindcast.store.log.database.base import Database, Row
from hindcast.store.log.database.text import storable_rows

TableRows = tuple[str, Sequence[str], Sequence[Sequence[Any]]]  # a table, some of its columns, and rows


class Statements(Struct):
    """Deletions run first, then updates, then inserts, whose text is made storable."""

    deletes: list[tuple[str, str]] = []
    updates: list[TableRows] = []
    inserts: list[TableRows] = []

    def delete(self, table: str, condition: str) -> None:
        self.deletes.append((table, condition))

    def update(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        if rows:
            self.updates.append((table, columns, rows))

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        if rows:
            self.inserts.append((table, columns, rows))

    def run(self, database: Database) -> None:
        """Inside the caller's transaction."""
        for table, condition in self.deletes:
            database.execute(f"delete from {table} where {condition}")
        for update in self.updates:
            database.update(*update)
        for table, columns, rows in self.inserts:
            database.insert(table, columns, storable_rows(rows))
