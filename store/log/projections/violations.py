"""Violations as rows. They can heal or be judged anew, so a changed one is written again."""

import msgspec

from hindcast.core.invariants.checker import Checker
from hindcast.core.invariants.violations import Violation
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.statements import Statements
from hindcast.store.log.database.text import storable

_FIELDS = (
    *("id", "invariant", "rule", "certainty", "idx", "detected_idx", "healed_idx", "healed_by", "message"),
    *("app_id", "node_id", "alloc_key", "queue", "book"),
)
_COLUMNS = (*_FIELDS, "partition_name", "user_name", "excess", "body")
_IDS_A_STATEMENT = 2000


class Violations:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self.written_id = checker.tracker.last_id
        self._changed: set[int] = set()

    def project(self, changed: list[Violation]) -> None:
        self._changed.update(violation.id for violation in changed if violation.id <= self.written_id)

    def write(self, statements: Statements) -> None:
        """Differences that are still settling follow the established ones, until the next write."""
        tracker, changed = self._checker.tracker, sorted(self._changed)
        statements.delete("violation_log", f"id > {self.written_id}")
        self.delete(statements, changed)
        established = [*map(tracker.by_id, changed), *tracker.filed_after(self.written_id)]
        statements.insert(
            "violation_log", _COLUMNS, list(map(_row, established + self._checker.provisional()))
        )
        self.written_id, self._changed = tracker.last_id, set()

    def delete(self, statements: Statements, ids: list[int]) -> None:
        for start in range(0, len(ids), _IDS_A_STATEMENT):
            listed = ", ".join(map(str, ids[start : start + _IDS_A_STATEMENT]))
            statements.delete("violation_log", f"id in ({listed})")


def _row(violation: Violation) -> Row:
    excess = {storable(name): amount for name, amount in (violation.excess or {}).items()}
    return (
        *(getattr(violation, field) for field in _FIELDS),
        violation.partition,
        violation.user,
        msgspec.json.encode(excess).decode() if excess else None,
        msgspec.json.encode(violation).decode(),
    )
