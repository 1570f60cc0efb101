"""Finding objects by any part of any of their names, whenever they lived."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from hindcast.core.explain.answers import Kind
from hindcast.store.log.database.text import storable
from hindcast.store.log.reader import Log

POD_NAME = "coalesce(namespace || '/' || pod, pod)"
_MOST_NAMED = 900  # older SQLites take 999 parameters
_POD_TABLES = ("pod_spans", "ask_spans", "allocation_spans", "charge_spans")
# Each kind's tables, and the expressions for its name and for another that it may go by.
_PLACES: list[tuple[Kind, str, str, str]] = [
    ("queue", "queue_spans", "queue", "null"),
    ("node", "node_spans", "node_id", "null"),
    ("application", "app_spans", "app_id", "user_name"),
    *(("pod", table, "alloc_key", POD_NAME) for table in _POD_TABLES),
]


class Hit(NamedTuple):
    kind: Kind
    partition: str
    name: str
    also: str | None  # a pod's `namespace/pod`, or an application's user

    def is_called(self, text: str) -> bool:
        pod_names = (self.also, self.also.partition("/")[2]) if self.kind == "pod" and self.also else ()
        return text in (self.name, *pod_names)


def search(log: Log, text: str, most_of_a_kind: int) -> dict[Kind, list[Hit]]:
    """Shorter names come first, so a whole name is found however many others contain it."""
    pattern = "%" + re.sub(r"[!%_]", r"!\g<0>", storable(text)) + "%"
    found: dict[Kind, dict[tuple[str, str], Hit]] = {}
    for kind, table, name, also in _PLACES:
        matches = [f"lower({each}) like lower(?) escape '!'" for each in (name, also)]
        sql = f"""
            select partition_name, {name}, max({also}) from {table}
            where from_idx <= ? and ({" or ".join(matches)}) group by 1, 2
            order by length({name}) + coalesce(length(max({also})), 0), 2 limit ?
        """
        for row in log.database.rows(sql, log.last_idx, pattern, pattern, most_of_a_kind):
            hit, hits = Hit(kind, *row), found.setdefault(kind, {})
            if hit.also or (hit.partition, hit.name) not in hits:
                hits[hit.partition, hit.name] = hit
    return {
        kind: sorted(hits.values(), key=lambda hit: not hit.is_called(text))[:most_of_a_kind]
        for kind, hits in found.items()
    }


def pod_names(log: Log, keys: Iterable[str]) -> dict[str, str]:
    """`namespace/pod` by key, for those that any source names."""
    left, names = set(map(storable, islice(keys, _MOST_NAMED))), dict[str, str]()
    for table in _POD_TABLES:
        if left := left - names.keys():
            marks = ", ".join("?" * len(left))
            sql = f"select alloc_key, {POD_NAME} from {table} where pod <> '' and alloc_key in ({marks})"
            names.update(log.database.rows(sql, *left))
    return names
