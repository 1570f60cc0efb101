"""Several sources in one order, with each transition once.

The first report of a transition fixes its place. Another source's report within the settling time
only adds the fields that the first lacked, so events wait that long before they are passed on.
"""

import heapq
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from hindcast.core.importers.source_events import ClusterEvent, SawAskRemoved, SawEnd, SawLost, SourceEvent
from hindcast.core.importers.timeline.feeds import SourceFeed
from hindcast.core.importers.timeline.state import MILLISECOND_NS, SETTLE_NS
from hindcast.core.model.resources import SECOND_NS

Ordered = tuple[int, SourceFeed, SourceEvent]  # with the time that gives its place


class _Waiting(NamedTuple):
    due_ns: int
    feed: SourceFeed
    seen: SourceEvent
    identity: Hashable
    reporters: set[SourceFeed]


def order_time_ns(seen: SourceEvent) -> int:
    """A time that was cut to a millisecond or a second counts from that one's end."""
    at_ns = seen.at_ns
    if at_ns % MILLISECOND_NS:
        return at_ns
    in_seconds = isinstance(seen, ClusterEvent) and not at_ns % SECOND_NS
    return at_ns + (SECOND_NS if in_seconds else MILLISECOND_NS) - 1


def _timed(feed: SourceFeed, source: Iterable[SourceEvent]) -> Iterator[Ordered]:
    """Times that never decrease."""
    order_ns, last = 0, None
    for seen in source:
        if isinstance(seen, SawLost) and last:
            yield order_ns, feed, SawEnd(last.at_ns, last.origin, "")
        order_ns = max(order_ns, order_time_ns(seen))
        yield order_ns, feed, seen
        last = seen
    if last:
        yield order_ns, feed, SawEnd(last.at_ns, last.origin, "")


def merged(
    sources: dict[SourceFeed, Iterable[SourceEvent]], resolve: Callable[[SourceEvent], None]
) -> Iterator[tuple[SourceFeed, SourceEvent]]:
    return joined(heapq.merge(*map(_timed, sources, sources.values()), key=itemgetter(0)), resolve)


def joined(
    ordered: Iterable[Ordered], resolve: Callable[[SourceEvent], None]
) -> Iterator[tuple[SourceFeed, SourceEvent]]:
    """`resolve` replaces an event's aliases with keys."""
    window: deque[_Waiting] = deque()
    joinable: dict[Hashable, list[_Waiting]] = {}
    for order_ns, feed, seen in ordered:
        while window and window[0].due_ns < order_ns:
            ready = window.popleft()
            if ready.identity:
                del (alike := joinable[ready.identity])[0]
                if not alike:
                    del joinable[ready.identity]
            yield ready.feed, ready.seen
        resolve(seen)
        for explained in joinable.get(seen.explains(), ()):
            explained.seen.origin, explained.seen.text = seen.origin, seen.text
        identity = None if (about := seen.identity()) is None else (type(seen), about)
        # Removing one ask twice is harmless, but "all" must not reach asks that came just after it.
        if not (isinstance(seen, SawAskRemoved) and seen.key):
            first = next((w for w in joinable.get(identity, ()) if feed not in w.reporters), None)
            if first:
                first.reporters.add(feed)
                first.seen.absorb(seen)
                continue
        window.append(waiting := _Waiting(order_ns + SETTLE_NS, feed, seen, identity, {feed}))
        if identity:
            joinable.setdefault(identity, []).append(waiting)
    for waiting in window:
        yield waiting.feed, waiting.seen
