"""Finding the events that carry a name. The log has no index on names, so each question is one scan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from heapq import nlargest

import msgspec

from hindcast.core.explain.answers import Kind
from hindcast.core.explain.lives import Life, Mention, lives_of
from hindcast.core.model.books import levels
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.store.log.database import Database
from hindcast.store.log.database.text import storable

_QUEUE_EVENTS = "type in ('queue_set', 'queue_removed', 'commit_failed', 'app_added', 'app_changed')"
_NAMES = (
    "select distinct app_id from app_spans",
    "select distinct node_id from node_spans",
    "select distinct queue from queue_spans",
    "select distinct alloc_key from charge_spans",
    *(
        f"select {name} from {table} where {name} is not null"
        for table in ("ask_spans", "allocation_spans", "pod_spans")
        for name in ("alloc_key", "namespace || '/' || pod")
    ),
)
_MOST_COMPARED = 2000
_MOST_SUGGESTED = 5
_LONGEST_COMPARED = 200


class _Names(msgspec.Struct):
    """The fields of a body that have no column."""

    partition: str = DEFAULT_PARTITION
    queue: str | None = None
    for_key: str | None = None
    placeholder: str | bool | None = None
    forget: bool = False


_decode_names = msgspec.json.Decoder(_Names).decode


def _scan(
    database: Database, first: int, last: int, condition: str, *values: str
) -> Iterator[tuple[Mention, _Names]]:
    sql = (
        "select idx, step, type, kind, app_id, node_id, alloc_key, cast(body as text) from event_log "
        f"where idx between ? and ? and ({condition}) order by idx"
    )
    for idx, step, tag, kind, app, node, key, body in database.rows(sql, first, last, *values):
        try:
            names = _decode_names(body)
        except (msgspec.DecodeError, RecursionError, TypeError) as error:
            raise database.damaged(f"event {idx} cannot be read: {error}") from None
        yield Mention(idx, step, tag, kind == "request", names.partition, app, node, key), names


def find_lives(database: Database, name: str, keys: list[str], first: int, last: int) -> list[Life]:
    """Every object called `name`, and every pod with one of the keys, in a range of events."""
    stored, by_key = storable(name), {storable(key): key for key in keys}
    condition = f"app_id = ? or node_id = ? or alloc_key in ({', '.join('?' * len(by_key))})"
    may_be_queue = levels(name)[-1] == "root"
    if may_be_queue:
        condition += f" or {_QUEUE_EVENTS}"
    found = defaultdict[tuple[Kind, str], list[Mention]](list)
    for mention, names in _scan(database, first, last, condition, stored, stored, *by_key):
        if mention.key in by_key:
            found["pod", by_key[mention.key]].append(mention)
        if mention.app == stored:
            found["application", name].append(mention)
        if mention.node == stored:
            found["node", name].append(mention)
        if may_be_queue and name in (levels(names.queue) if mention.app else [names.queue]):
            found["queue", name].append(mention)
    lives = (life for (kind, called), mentions in found.items() for life in lives_of(kind, called, mentions))
    return sorted(lives, key=lambda life: life.first_idx)


def surroundings(database: Database, life: Life, last: int) -> Iterator[Mention]:
    """Events that bear on an object without naming it: restarts, and for a pod its neighbours' doings."""
    condition, values = "type in ('started', 'gap', 'partition_removed')", []
    if life.kind == "pod":
        condition += (
            " or type = 'releasing'"
            " or app_id = ? and (type = 'swap_started' or alloc_key = '' and type in ('noted', 'app_removed'))"
            " or node_id = ? and type in ('node_removing', 'node_removed')"
        )
        latest_first = life.mentions[::-1]
        values = [
            next((m.app for m in latest_first if m.app), ""),
            next((m.node for m in latest_first if m.node), ""),
        ]
    for mention, names in _scan(database, life.first_idx, last, condition, *values):
        if mention.type in ("started", "gap"):
            bears = mention.type == "started" or names.forget
        elif mention.type in ("releasing", "swap_started"):
            bears = life.name in (names.for_key, names.placeholder) and names.partition == life.partition
        else:
            bears = names.partition == life.partition
        if bears:
            yield mention


def application_verdicts(database: Database, life: Life, last: int) -> list[Mention]:
    """The last word on whether a pod's application was accepted, if the pod itself never was."""
    app = next((mention.app for mention in reversed(life.mentions) if mention.app), "")
    if life.kind != "pod" or life.born or not app:
        return []
    condition = "app_id = ? and alloc_key = '' and type in ('rejected', 'app_added')"
    verdicts = [mention for mention, _ in _scan(database, 1, last, condition, app)]
    until_now = [mention for mention in verdicts if mention.idx < life.last_idx]
    steps = [mention.step for mention in until_now[-1:] or verdicts[:1]]
    return [mention for mention in verdicts if mention.step in steps]


def pods_called(database: Database, pod: str) -> list[str]:
    """`namespace/pod` for each namespace that has had a pod of that name."""
    tables = ("ask_spans", "allocation_spans", "pod_spans")
    sql = " union ".join(f"select namespace from {table} where pod = ?" for table in tables)
    return sorted(
        f"{namespace}/{pod}" for (namespace,) in database.rows(sql, *[storable(pod)] * 3) if namespace
    )


def mentions_at(database: Database, indexes: Iterable[int]) -> list[Mention]:
    return [mention for idx in indexes for mention, _ in _scan(database, idx, idx, "1 = 1")]


def names_near(database: Database, word: str) -> list[str]:
    """The names that contain the word, or else those that are most like it."""
    names = sorted({name for sql in _NAMES for (name,) in database.rows(sql)})
    word = storable(word)[:_LONGEST_COMPARED].lower()
    if containing := [name for name in names if word in name.lower()]:
        return sorted(containing, key=len)[:_MOST_SUGGESTED]
    if len(names) > _MOST_COMPARED:
        # Comparing is slow. A typing mistake leaves most of a word's pieces whole.
        size = max(2, len(word) // 4)
        pieces = [word[start : start + size] for start in range(0, len(word), size)]
        names = nlargest(_MOST_COMPARED, names, key=lambda name: sum(map(name.lower().__contains__, pieces)))
    by_lower_case = {name.lower(): name for name in names}
    return [by_lower_case[name] for name in get_close_matches(word, by_lower_case, _MOST_SUGGESTED, 0.5)]
