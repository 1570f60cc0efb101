"""Several sources in one order, with each transition once.

The first report of a transition fixes its place. Another source's report within the settling time
only adds the fields that the first lacked, so sightings wait that long before they are passed on.
"""

import heapq
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.timeline.coverage import Feed
from hindcast.core.importers.timeline.scribe import SETTLE_NS
from hindcast.core.importers.yunikorn.console_format import MILLISECOND_NS

_SAME_AS = {Saw.RECOVERED: Saw.ALLOCATED, Saw.FOREIGN_ADDED: Saw.NODE_CHARGED}
_IDENTITY: dict[Saw, Callable[[Sighting], Hashable]] = {
    **dict.fromkeys((Saw.ASKED, Saw.ALLOCATED, Saw.RELEASED, Saw.RELEASING), lambda s: s.key),
    **dict.fromkeys((Saw.APP_ADDED, Saw.APP_ENDED, Saw.APP_REJECTED), lambda s: s.app),
    **dict.fromkeys((Saw.NODE_ADDED, Saw.NODE_REMOVED), lambda s: s.node),
    **dict.fromkeys((Saw.QUEUE_ADDED, Saw.QUEUE_REMOVED), lambda s: s.queue),
    **dict.fromkeys(
        (Saw.NODE_CHARGED, Saw.NODE_CREDITED, Saw.RESERVED, Saw.UNRESERVED), lambda s: (s.key, s.node)
    ),
    **dict.fromkeys((Saw.APP_STATE, Saw.NOTE), lambda s: (s.app, s.key, s.reason)),
    **dict.fromkeys((Saw.USER_CHARGED, Saw.USER_CREDITED), lambda s: (s.user, s.at_ns)),
    Saw.ASK_REMOVED: lambda s: s.app,  # one source says "all" where another names each
    Saw.SWAPPED: lambda s: s.other,
}
_ADDABLE = ("app", "key", "node", "size", "reason", "user", "queue", "other")


class _Waiting(NamedTuple):
    due_ns: int
    feed: Feed
    sighting: Sighting
    identity: Hashable
    reporters: set[Feed]


def _timed(feed: Feed, sightings: Iterable[Sighting]) -> Iterator[tuple[int, Feed, Sighting]]:
    """Times that never decrease. One that was cut to a millisecond counts from that one's end."""
    order_ns, last = 0, None
    for s in sightings:
        if s.saw is Saw.LOST and last:
            yield order_ns, feed, Sighting(Saw.ENDED, last.at_ns, last.origin, "")
        order_ns = max(order_ns, s.at_ns if s.at_ns % MILLISECOND_NS else s.at_ns + MILLISECOND_NS - 1)
        yield order_ns, feed, s
        last = s
    if last:
        yield order_ns, feed, Sighting(Saw.ENDED, last.at_ns, last.origin, "")


def _add_fields(first: Sighting, second: Sighting) -> None:
    for name in _ADDABLE:
        if not getattr(first, name):
            setattr(first, name, getattr(second, name))
    if first.saw in (Saw.APP_ADDED, Saw.NODE_ADDED):
        first.detail = first.detail or second.detail
    if first.flag is None:
        first.flag = second.flag
    if second.saw in _SAME_AS:
        first.saw = second.saw


def merged(
    sources: dict[Feed, Iterable[Sighting]], resolve: Callable[[Sighting], None]
) -> Iterator[tuple[Feed, Sighting]]:
    """`resolve` replaces a sighting's aliases with keys."""
    window: deque[_Waiting] = deque()
    joinable: dict[Hashable, list[_Waiting]] = {}
    for order_ns, feed, s in heapq.merge(*map(_timed, sources, sources.values()), key=itemgetter(0)):
        while window and window[0].due_ns < order_ns:
            ready = window.popleft()
            if ready.identity:
                del (alike := joinable[ready.identity])[0]
                if not alike:
                    del joinable[ready.identity]
            yield ready.feed, ready.sighting
        resolve(s)
        saw = _SAME_AS.get(s.saw, s.saw)
        identity = (saw, _IDENTITY[saw](s)) if saw in _IDENTITY else None
        # Removing one ask twice is harmless, but "all" must not reach asks that came just after it.
        if not (saw is Saw.ASK_REMOVED and s.key):
            first = next((w for w in joinable.get(identity, ()) if feed not in w.reporters), None)
            if first:
                first.reporters.add(feed)
                if saw is not Saw.ASK_REMOVED:
                    _add_fields(first.sighting, s)
                continue
        window.append(waiting := _Waiting(order_ns + SETTLE_NS, feed, s, identity, {feed}))
        if identity:
            joinable.setdefault(identity, []).append(waiting)
    for waiting in window:
        yield waiting.feed, waiting.sighting
