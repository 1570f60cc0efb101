"""The facts after one event, and what is wrong with the books then."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from hindcast.core.explain.answers import Kind
from hindcast.core.forensics.findings import Finding
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.resources import COUNT, Quantities
from hindcast.store.log.reader import Log
from hindcast.store.log.views.as_of import AsOf

Named = tuple[str, str]  # a partition, and a name in it
BookName = tuple[str, str, str, str]  # a partition, a kind such as `node.allocated`, its owner, a level or ""

_BOOK = "partition_name, scope || '.' || book, name, queue"
_HOLDS = "<holds>"  # in a query, where the test of whether a row holds will go
_NUMBER = re.compile("[0-9]+")


class Drift(NamedTuple):
    """A book that differs from its recount."""

    partition: str
    kind: str
    owner: str
    level: str  # for users and groups
    excess: Quantities
    findings: list[Finding]  # none while it is only an update under way


class Holdings(NamedTuple):
    """What an object's pods hold, beside what the scheduler has booked to it."""

    recounted: Quantities
    excess: Quantities  # what the book holds beyond that
    leaked: Quantities  # the same, once it is more than an update under way
    known: Literal["followed", "read", "unreported"]  # at every change, at a state dump, or not at all


class Standing:
    """It judges with hindsight: a finding is open from its cause on, even if only a later event proves it."""

    def __init__(self, log: Log, idx: int, found: Sequence[Finding]) -> None:
        self._database, self._idx, self._found = log.database, idx, found
        self._is_at_end = idx == log.last_idx

    def rows(self, table: str, columns: str, condition: str = "true") -> list[Any]:
        return self._query(f"select {columns} from {table} where {_HOLDS} and {condition}")

    def _query(self, sql: str) -> list[Any]:
        """An index finds the rows that hold at the stored end. They are ours if the log still ends here after."""
        if self._is_at_end:
            rows = self._database.rows(sql.replace(_HOLDS, AsOf(self._database.dialect, None).holds))
            self._is_at_end = self._database.scalar("select last_idx from log_head") == self._idx
            if self._is_at_end:
                return rows
        return self._database.rows(sql.replace(_HOLDS, AsOf(self._database.dialect, self._idx).holds))

    def shapes(self, table: str, column: str) -> dict[int | None, Quantities]:
        """The quantities that a column of a table stands for, by its values."""
        sql = f"""
            select shape_id, resource, amount from shape_amounts
            where shape_id in (select {column} from {table} where {_HOLDS})
        """
        shapes = defaultdict[int | None, Quantities](dict)
        for shape_id, resource, amount in self._query(sql):
            shapes[shape_id][resource] = amount
        return shapes

    def totals(self, table: str, owner: str, condition: str = "true") -> dict[Named, Quantities]:
        """The sum of a table's pods for each value of the column `owner`. `count` is their number."""
        sql = f"""
            with sizes as (
                select partition_name, {owner} as owner, shape_id, count(*) as pods
                from {table} where {_HOLDS} and {condition} group by 1, 2, 3
            )
            select partition_name, owner, resource, sum(pods * amount)
            from sizes join shape_amounts using (shape_id) group by 1, 2, 3
            union all
            select partition_name, owner, '{COUNT}', sum(pods) from sizes group by 1, 2
        """
        totals = defaultdict[Named, Quantities](dict)
        for partition, name, resource, amount in self._query(sql):
            totals[partition, name][resource] = int(amount)
        return totals

    def balance(self, partition: str, kind: str, owner: str, recounted: Quantities) -> Holdings:
        book = (partition, kind, owner, "")
        drift = self.drifts.get(book)
        return Holdings(
            recounted,
            drift.excess if drift else {},
            drift.excess if drift and drift.findings else {},
            "followed" if kind not in self._unreported else "read" if book in self._read else "unreported",
        )

    def may_have_waits(self) -> bool:
        """If not, there is no need to fold the state. In an import, a mere note can tell of a wait."""
        unplaced = (
            ("ask_spans", "true"),
            ("allocation_spans", "releasing is not null"),
            ("pod_spans", "(coalesce(node_id, '') = '' or hold is not null)"),
        )
        return bool(self._open or self._unreported) or any(
            self.rows(table, "1", f"{test} limit 1") for table, test in unplaced
        )

    def findings_on(self, kind: Kind, partition: str, name: str) -> list[Finding]:
        return self._findings_by_object.get((kind, partition, name), [])

    @cached_property
    def drifts(self) -> dict[BookName, Drift]:
        """Those with a finding first."""
        drifts: dict[BookName, Drift] = {}
        for violation, finding in self._open:
            if violation.book and violation.excess:
                book = _book_of(violation)
                drift = drifts.setdefault(book, Drift(*book, {}, []))
                drift.excess.update(added(drift.excess, violation.excess))
                drift.findings.append(finding)
        # Where the book's own figure is known, it also has the updates that are under way.
        shapes = self.shapes("drift_spans", "shape_id")
        for partition, kind, owner, level, shape_id in self.rows("drift_spans", f"{_BOOK}, shape_id"):
            book = (partition, kind, owner, level)
            drifts[book] = Drift(*book, shapes[shape_id], drifts[book].findings if book in drifts else [])
        return drifts

    @cached_property
    def _open(self) -> list[tuple[Violation, Finding]]:
        return [
            (violation, finding)
            for finding in self._found
            for violation in finding.violations
            if violation.idx <= self._idx
            and (violation.healed_idx is None or violation.healed_idx > self._idx)
        ]

    @cached_property
    def _findings_by_object(self) -> dict[tuple[Kind, str, str], list[Finding]]:
        by_object = defaultdict[tuple[Kind, str, str], dict[int, Finding]](dict)
        for violation, finding in self._open:
            for kind, name in objects_of(violation):
                by_object[kind, violation.partition, name][finding.violation.id] = finding
        return {named: list(found.values()) for named, found in by_object.items()}

    @cached_property
    def _unreported(self) -> set[str]:
        return {kind for (kind,) in self.rows("uncovered_spans", "scope || '.' || book")}

    @cached_property
    def _read(self) -> set[BookName]:
        return set(map(tuple, self.rows("observed_spans", _BOOK)))


def objects_of(violation: Violation) -> Iterator[tuple[Kind, str]]:
    v = violation
    named: dict[Kind, str | None] = {
        "pod": v.alloc_key,
        "application": v.app_id,
        "node": v.node_id,
        "queue": v.queue,
    }
    return ((kind, name) for kind, name in named.items() if name)


def natural_order(name: str) -> str:
    """A key that puts `node-9` before `node-10`."""
    return _NUMBER.sub(lambda digits: digits[0].zfill(12), name)


def added(one: Quantities, other: Quantities) -> Quantities:
    return {**one, **{name: one.get(name, 0) + amount for name, amount in other.items()}}


def _book_of(violation: Violation) -> BookName:
    kind = violation.book or ""
    level = violation.queue if kind.startswith(("user.", "group.")) else None
    return violation.partition, kind, violation.book_owner or "", level or ""
