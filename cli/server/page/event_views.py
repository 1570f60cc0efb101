"""The events around the cursor, and the difference between two moments."""

from collections.abc import Iterator
from heapq import merge
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, get_args

from hindcast.cli.server.page.cluster_views import Shown
from hindcast.cli.server.page.visit import Visit
from hindcast.cli.server.replies import position
from hindcast.core.model.events import AnyEvent
from hindcast.core.model.resources import SECOND_NS
from hindcast.store.api.diff import Diff, diff
from hindcast.store.log.reader import EventRow, Log
from hindcast.store.overview.axis import times_of

_PAGE_EVENTS = 50
_BEFORE_THE_CURSOR = 8  # few enough that the cursor's own row is on the first screen
_MOST_CHANGES = 200
_TYPES = sorted(kind.__struct_config__.tag for kind in get_args(AnyEvent))


class ShortDiff(NamedTuple):
    first_few: Diff
    objects: int
    books: int


def events_view(visit: Visit) -> Shown:
    log, before, after = visit.log, visit.number("before"), visit.number("after", -1)
    split = min(before - 1 if before else after if after >= 0 else visit.idx, log.last_idx)
    # One more on each side tells whether there is another page.
    earlier, later = _matching(visit, 1, split, True), _matching(visit, split + 1, log.last_idx, False)
    later_shown = [] if before else later[: _PAGE_EVENTS - _BEFORE_THE_CURSOR * (after < 0)]
    earlier_shown = [] if after >= 0 else earlier[: _PAGE_EVENTS - len(later_shown)]
    return {
        "events": [*reversed(earlier_shown), *later_shown],
        "has_earlier": len(earlier) > len(earlier_shown),
        "has_later": len(later) > len(later_shown),
        "blamed": {finding.violation.idx: finding for finding in reversed(visit.found)},
        "types": _TYPES,
    }


def _matching(visit: Visit, first: int, last: int, newest_first: bool) -> list[EventRow]:
    # A pod that was made again under the same name has a key for each life.
    keys = visit.log.keys_of(visit["key"]) if visit["key"] else [""]
    lives = (
        visit.log.events(
            first,
            last,
            app=visit["app"] or None,
            node=visit["node"] or None,
            key=key or None,
            types=[visit["type"]] if visit["type"] else [],
            newest_first=newest_first,
            limit=_PAGE_EVENTS + 1,
        )
        for key in keys
    )
    return list(islice(merge(*lives, key=attrgetter("idx"), reverse=newest_first), _PAGE_EVENTS + 1))


def changes_view(visit: Visit) -> Shown:
    """Since another moment, or else since just before the cursor's step."""
    log, idx = visit.log, visit.idx
    if since := (position(visit.request, "since") or "").strip():
        since_idx = log.resolve(since)
    else:
        since_idx = log.step_bounds(idx)[0] - 1 if idx >= log.first_idx else idx
    changes = visit.later(visit.background.states, _diff, since_idx, idx, key=(since_idx, idx))
    return {
        "since_idx": since_idx,
        "since_ns": times_of(log, [since_idx])[since_idx],
        "changes": changes,
        "presets": dict(_earlier_moments(visit)),
    }


def _earlier_moments(visit: Visit) -> Iterator[tuple[str, int]]:
    log = visit.log
    for text, seconds in (("a minute earlier", 60), ("an hour earlier", 3600)):
        if (idx := log.last_by(visit.at_ns - seconds * SECOND_NS)) >= log.first_idx:
            yield text, idx
    causes = (finding.violation.idx for finding in visit.found)
    if cause := min((idx for idx in causes if log.first_idx <= idx <= visit.idx), default=None):
        yield "before the first finding", log.step_bounds(cause)[0] - 1
    yield "the start of the log", log.first_idx - 1


def _diff(log: Log, from_idx: int, to_idx: int) -> ShortDiff:
    whole = diff(log, from_idx, to_idx)
    wrong_first = sorted(whole.books, key=lambda book: not book.differs)
    first_few = Diff(from_idx, to_idx, whole.objects[:_MOST_CHANGES], wrong_first[:_MOST_CHANGES])
    return ShortDiff(first_few, len(whole.objects), len(whole.books))
