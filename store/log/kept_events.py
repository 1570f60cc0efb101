"""Which of the events before a cut are kept.

The base says what was so at the cut, but not how it came about. So for each pod, application, node and
queue that still exists, and for the scheduler as a whole, the first and the latest event of each type
stay. For each finding that is not over, the events around its causes stay too, on the same objects: they
are what `bisect` shows and what `diagnose` starts from. Both amounts are bounded by what is live, however
long the log has run.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec

from hindcast.core.invariants.violations import Violation
from hindcast.store.log.database.base import Row
from hindcast.store.log.database.text import storable

_Subject = tuple[str, str]  # a kind of object, and its name
_SCHEDULER = ("scheduler", "")

_NEXT_TO_A_CAUSE = 10  # events on each side, whatever they are about
_OF_A_SUBJECT = 200  # events on each side, on the pod or application that a violation names
_OF_A_NODE = 10


class _QueueName(msgspec.Struct):
    queue: str


def events_to_keep(
    rows: Iterable[Row], cut_idx: int, living: Iterable[_Subject], violations: Sequence[Violation]
) -> set[int]:
    """`rows` are all that the log holds up to the cut, in order, and `living` is what exists there."""
    blamed = {s for violation in violations for s in _named(violation)}
    numbers = {subject: n for n, subject in enumerate(dict.fromkeys([_SCHEDULER, *living]))}
    # By type, the first and the latest event of each living object. Arrays, for there may be very many.
    firsts, latests = (
        defaultdict[str, "array[int]"](lambda: array("q", [0]) * len(numbers)) for _ in range(2)
    )
    stories = defaultdict[_Subject, list[int]](list)
    nodes_used = defaultdict[_Subject, set[_Subject]](set)
    for idx, _, _, _, tag, app, node, key, body, *_ in rows:
        subject = _subject(tag, app, node, key, body)
        if (number := numbers.get(subject)) is not None:
            firsts[tag][number], latests[tag][number] = firsts[tag][number] or idx, idx
        if not blamed:
            continue
        if subject in blamed or subject[0] == "node":
            stories[subject].append(idx)
        elif subject == _SCHEDULER:
            stories["type", tag].append(idx)
        if app and (whole_app := ("app and pods", app)) in blamed:
            stories[whole_app].append(idx)
            nodes_used[whole_app].add(("node", node))
    kept = {1, cut_idx, *chain(*firsts.values(), *latests.values())}
    settings = [story for (kind, _), story in stories.items() if kind == "type"]
    for violation in violations:
        kept.update((violation.detected_idx, violation.healed_idx or violation.detected_idx))
    for cause, subjects in {(violation.idx, tuple(_named(violation))) for violation in violations}:
        kept.update(range(cause - _NEXT_TO_A_CAUSE, cause + _NEXT_TO_A_CAUSE + 1))
        for subject in {*subjects, *(node for named in subjects for node in nodes_used[named])}:
            kept.update(
                _around(stories[subject], cause, _OF_A_NODE if subject[0] == "node" else _OF_A_SUBJECT)
            )
        kept.update(idx for story in settings for idx in _around(story, cause, 1))
    kept -= {idx for idx in kept if not 0 < idx <= cut_idx}
    return kept


def _subject(tag: str, app: str, node: str, key: str, body: str) -> _Subject:
    """The narrowest object that an event is about."""
    if key:
        return "pod", key
    if app:
        return "app", app
    if node:
        return "node", node
    if tag in ("queue_set", "queue_removed"):
        return "queue", storable(msgspec.json.decode(body, type=_QueueName).queue)
    return _SCHEDULER


def _named(violation: Violation) -> Iterator[_Subject]:
    app, key, node = violation.app_id, violation.alloc_key, violation.node_id
    names = ("pod", key), ("app", app), ("app and pods", app), ("node", node)
    return ((kind, storable(name)) for kind, name in names if name)


def _around(story: list[int], cause: int, each_side: int) -> list[int]:
    """And the first, which is how the object came to be."""
    at = bisect_left(story, cause)
    return story[:1] + story[max(at - each_side, 0) : at + each_side + 1]
