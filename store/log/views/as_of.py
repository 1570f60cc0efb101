"""The SQL fragments that depend on which event a view is taken after."""

from typing import NamedTuple

from hindcast.store.log.database.base import Dialect

_TIMED = {"event_log": ("idx", "at_ns"), "ask_spans": ("id", "asked_ns")}  # a table's key and its time


def time_views(dialect: Dialect) -> dict[str, str]:
    """Private views that hold all the formatting of times, for DuckDB's sake.

    DuckDB runs the views of a SQLite file itself. If it does not know one of their functions, it lets
    SQLite run that view and takes every column for text, so that `max(idx)` is 999.
    """
    return {
        f"{table}_times": f"select {key} as row_id, {dialect.time(ns)} as time from {table}"
        for table, (key, ns) in _TIMED.items()
        if dialect.formats_times
    }


class AsOf(NamedTuple):
    dialect: Dialect
    at: int | None  # the end of a step, or None for wherever the log ends when the query runs

    @property
    def idx(self) -> str:
        return "(select last_idx from log_head)" if self.at is None else f"{self.at:d}"

    @property
    def holds(self) -> str:
        """Whether a span holds."""
        if self.at is None:
            return "to_idx is null"
        return f"from_idx <= {self.idx} and (to_idx is null or to_idx > {self.idx})"

    def reached(self, idx: str) -> str:
        """Whether an index has come."""
        return f"{idx} is not null" if self.at is None else f"{idx} <= {self.idx}"

    def once(self, idx: str, value: str) -> str:
        """A value that is null until an index has come."""
        return value if self.at is None else f"case when {self.reached(idx)} then {value} end"

    def own_time(self, table: str) -> str:
        """Of the row that is being selected from a table."""
        key, ns = _TIMED[table]
        if self.dialect.formats_times:
            return f"(select t.time from {table}_times t where t.row_id = {table}.{key})"
        return self.dialect.time(ns)

    def time_of(self, idx: str) -> str:
        if self.dialect.formats_times:
            return f"(select t.time from event_log_times t where t.row_id = {idx})"
        return f"(select {self.dialect.time('e.at_ns')} from event_log e where e.idx = {idx})"
