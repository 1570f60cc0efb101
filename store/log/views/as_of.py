"""The SQL fragments that depend on which event a view is taken after."""

from typing import NamedTuple

from hindcast.store.log.database.base import Dialect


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

    def time_of(self, idx: str) -> str:
        return f"(select {self.dialect.time('e.at_ns')} from event_log e where e.idx = {idx})"
