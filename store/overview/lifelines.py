"""An object's life as periods on an axis, with the lives of what it holds."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from hindcast.core.explain.answers import Kind
from hindcast.core.forensics.findings import Finding, what_is_wrong
from hindcast.core.model.state import FINISHED
from hindcast.store.log.database.text import storable
from hindcast.store.log.reader import Log
from hindcast.store.overview.search import POD_NAME
from hindcast.store.overview.series import ObjectName, owned_by
from hindcast.store.overview.standing import objects_of

MOST_HELD = 30
_MOST_FINDINGS = 5
_MOST_PERIODS = 200

_ON_NODE = "coalesce(' on ' || node_id, '')"
_PLACED = f"""
    case when releasing is not null then 'releasing' when placeholder then 'placeholder' else 'allocated' end,
    {_ON_NODE}"""
# For each kind: the column that names it, and each line's title, table, and expressions for a period's
# state and for the words that follow it.
_LINES: dict[Kind, tuple[str, list[tuple[str, str, str]]]] = {
    "pod": (
        "alloc_key",
        [
            ("In Kubernetes", "pod_spans", f"coalesce(hold, phase, 'seen'), {_ON_NODE}"),
            ("In the scheduler", "ask_spans", "'waiting', ''"),
            ("In the scheduler", "allocation_spans", _PLACED),
            ("Its reservation", "reservation_spans", f"'reserved', {_ON_NODE}"),
            ("Counted on its node", "listing_spans", f"'listed', {_ON_NODE}"),
            ("Outside any application", "charge_spans", f"'charged', {_ON_NODE}"),
        ],
    ),
    "application": ("app_id", [("State", "app_spans", "state, ''")]),
    "node": (
        "node_id",
        [("State", "node_spans", "case when schedulable then 'schedulable' else 'drained' end, ''")],
    ),
    "queue": ("queue", [("State", "queue_spans", "state, ''")]),
}
# What each kind holds, and the tables that have those.
_HELD: dict[Kind, tuple[Kind, tuple[str, ...]]] = {
    "application": ("pod", ("ask_spans", "allocation_spans")),
    "node": ("pod", ("allocation_spans", "charge_spans")),
    "queue": ("application", ("app_spans",)),
}
# What each kind can be in or on: the kind, the table and the column.
_TOUCHED: dict[Kind, list[tuple[Kind, str, str]]] = {
    "pod": [
        *(("application", table, "app_id") for table in ("ask_spans", "allocation_spans", "pod_spans")),
        *(("queue", table, "queue") for table in ("ask_spans", "allocation_spans")),
        *(("node", f"{table}_spans", "node_id") for table in ("allocation", "charge", "reservation", "pod")),
    ],
    "application": [("queue", "app_spans", "queue"), ("node", "allocation_spans", "node_id")],
    "node": [],
    "queue": [("queue", "queue_spans", "parent")],
}


class Period(NamedTuple):
    from_idx: int
    to_idx: int | None  # None if it lasts to the end of the log
    state: str
    text: str


class Lifeline(NamedTuple):
    title: str
    periods: list[Period]
    of: ObjectName | None = None  # unless it is the object's own


def own_lifelines(log: Log, owner: ObjectName) -> list[Lifeline]:
    column, lines = _LINES[owner.kind]
    by_title: dict[str, list[Period]] = {}
    for title, table, words in lines:
        for _, period in _periods(log, table, words, column, owner.partition, [owner.name]):
            by_title.setdefault(title, []).append(period)
    return [Lifeline(title, _joined(periods)) for title, periods in by_title.items()]


def finding_lifelines(found: Iterable[Finding], owner: ObjectName) -> list[Lifeline]:
    """The first few findings that name it."""
    naming = (
        next(
            (
                v
                for v in finding.violations
                if v.partition == owner.partition and (owner.kind, owner.name) in objects_of(v)
            ),
            None,
        )
        for finding in found
    )
    return [
        Lifeline("Finding", [Period(v.idx, v.healed_idx, v.certainty, what_is_wrong(v))])
        for v in islice(filter(None, naming), _MOST_FINDINGS)
    ]


def held_lifelines(log: Log, owner: ObjectName, idx: int) -> list[Lifeline]:
    """An application's or a node's pods, or a queue's applications: the few that lived nearest to an event."""
    if owner.kind not in _HELD:
        return []
    kind, tables = _HELD[owner.kind]
    (column, lines), (condition, names) = _LINES[kind], owned_by(owner)
    if kind == "application":  # its last state lasts for ever, which would make it near to every event
        condition += f" and state not in ({', '.join(map(repr, sorted(FINISHED)))})"
    title = f"coalesce({POD_NAME}, alloc_key)" if kind == "pod" else column
    distance = f"case when from_idx > {idx:d} then from_idx - {idx:d} when to_idx <= {idx:d} then {idx:d} - to_idx else 0 end"
    spans = " union all ".join(
        f"select {column} as name, {title} as title, {distance} as distance, from_idx from {table} where {condition}"
        for table in tables
    )
    sql = f"select name, title from ({spans}) spans order by distance, from_idx desc limit {MOST_HELD * 10}"
    titles: dict[str, str] = {}
    for name, called in log.database.rows(sql, *names * len(tables)):
        if name != called or name not in titles:
            titles[name] = called
    chosen: dict[str, list[Period]] = {name: [] for name in list(titles)[:MOST_HELD]}
    for _, table, words in lines:
        if table in tables and chosen:
            for name, period in _periods(log, table, words, column, owner.partition, list(chosen)):
                if period.state not in FINISHED:
                    chosen[name].append(period)
    held = (
        Lifeline(titles[name], _joined(periods), ObjectName(kind, owner.partition, name))
        for name, periods in chosen.items()
        if periods
    )
    return sorted(held, key=lambda line: line.periods[0].from_idx)


def touched_by(log: Log, owner: ObjectName) -> list[ObjectName]:
    """The applications, queues and nodes that the object was ever in or on, and a queue's children."""
    found = (
        ObjectName(kind, owner.partition, name)
        for kind, table, column in _TOUCHED[owner.kind]
        for (name,) in log.database.rows(
            f"select distinct {column} from {table} where partition_name = ? and {_LINES[owner.kind][0]} = ? "
            f"and {column} <> '' order by 1 limit {MOST_HELD}",
            *map(storable, (owner.partition, owner.name)),
        )
    )
    return list(dict.fromkeys([*found, *_children(log, owner)]))


def _children(log: Log, owner: ObjectName) -> Iterator[ObjectName]:
    if owner.kind == "queue":
        sql = f"select distinct queue from queue_spans where partition_name = ? and parent = ? order by 1 limit {MOST_HELD}"
        for (path,) in log.database.rows(sql, *map(storable, (owner.partition, owner.name))):
            yield owner._replace(name=path)


def _periods(
    log: Log, table: str, words: str, column: str, partition: str, names: list[str]
) -> Iterator[tuple[str, Period]]:
    sql = f"""
        select {column}, from_idx, to_idx, {words} from {table}
        where partition_name = ? and {column} in ({", ".join("?" * len(names))}) and from_idx <= ?
        order by id limit {_MOST_PERIODS * len(names)}
    """
    for name, from_idx, to_idx, state, rest in log.database.rows(
        sql, *map(storable, (partition, *names)), log.last_idx
    ):
        ended = to_idx is not None and to_idx <= log.last_idx
        yield name, Period(from_idx, to_idx if ended else None, state, state + rest)


def _joined(periods: Iterable[Period]) -> list[Period]:
    """A change to any column starts a new row, although the words may stay the same."""
    joined: list[Period] = []
    for period in sorted(periods, key=lambda period: period.from_idx):
        if joined and (joined[-1].to_idx, joined[-1].text) == (period.from_idx, period.text):
            joined[-1] = joined[-1]._replace(to_idx=period.to_idx)
        else:
            joined.append(period)
    return joined
