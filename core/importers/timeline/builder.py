"""The timeline: sightings go in, in order, and events go into the history."""

from collections.abc import Iterable, Sequence

from hindcast.core.errors import InputError
from hindcast.core.history import History
from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.timeline import allocations, apps, cluster, containers, disputes, swaps, usage
from hindcast.core.importers.timeline.allocations import settle_held, write_held
from hindcast.core.importers.timeline.audit import take_dump
from hindcast.core.importers.timeline.coverage import Coverage, Feed
from hindcast.core.importers.timeline.merge import merged
from hindcast.core.importers.timeline.overlap import Overlap
from hindcast.core.importers.timeline.scribe import HANDLERS, NEVER, Scribe
from hindcast.core.importers.timeline.summary import Summary
from hindcast.core.model.events.base import Event

_MODULES_WITH_HANDLERS = (allocations, apps, cluster, containers, disputes, swaps, usage)
_ABOUT_FEED = frozenset({Saw.ALIVE, Saw.REPORTS, Saw.INSTANCE, Saw.LOST, Saw.ENDED})


class Timeline:
    """Builds on `history`, which may hold an earlier import.

    `config` is the text of a queues.yaml. `earlier` is that earlier import's `covered` and `observed`
    events with their times: given those, an old record that it lacks is refused and not skipped.
    """

    def __init__(
        self, history: History, config: str | None = None, earlier: Iterable[tuple[int, Event]] | None = None
    ) -> None:
        if history.state.idx and not history.state.imported:
            raise InputError("This log holds a run of Hindcast's own scheduler; import into another log.")
        self._scribe = Scribe(history)
        self._coverage = Coverage(self._scribe, config)
        self._overlap = Overlap(history.state.now_ns, earlier)
        self._feeds: list[Feed] = []

    def merge(self, sources: Sequence[Iterable[Sighting]]) -> None:
        """Read the sources to their ends, in one pass."""
        feeds = {self.open(): source for source in sources}
        if len(feeds) == 1:
            ((feed, source),) = feeds.items()
            add = self.add
            for s in source:
                add(feed, s)
        else:
            for feed, s in merged(feeds, self._scribe.resolve):
                self.add(feed, s)
        for feed in feeds:
            self.close(feed)

    def open(self) -> Feed:
        self._feeds.append(feed := Feed())
        return feed

    def add(self, feed: Feed, s: Sighting) -> None:
        scribe, handler = self._scribe, HANDLERS.get(s.saw)
        if s.alias or scribe.aliases:
            scribe.resolve(s)
        if (handler is None or not feed.live or s.saw is Saw.NODE_ADDED) and not self._admit(feed, s):
            return
        feed.last = s
        if scribe.held is not None:
            settle_held(scribe, scribe.held, s)
        if s.at_ns > scribe.heard_ns and handler:
            scribe.heard_ns = s.at_ns
        if s.at_ns >= scribe.due_ns:
            scribe.run_due(s.at_ns)
        if handler:
            scribe.recent.append(s)
            handler(scribe, s)
        else:
            self._coverage.start(feed, s)

    def _admit(self, feed: Feed, s: Sighting) -> bool:
        """Deal with all that is not a live feed's ordinary sighting. True if it is to be handled."""
        if s.saw in _ABOUT_FEED:
            self._about_feed(feed, s)
            return False
        if not feed.caught_up:
            if self._overlap.holds(feed, s):
                feed.first = feed.first or s
                return False
            # Whatever an earlier import has seen of these changes nothing the second time.
            for unsure in feed.straddling:
                self.add(feed, unsure)
            feed.straddling.clear()
        if s.saw is Saw.POD_LIST:
            self._scribe.pod_lists.append(s)
        elif s.saw is Saw.DUMP:
            for opening in self._feeds:
                if opening.first and not opening.live:
                    self._coverage.begin(opening, opening.first)
            write_held(self._scribe)
            take_dump(self._scribe, self._coverage, s)
        else:
            if not feed.live:
                self._coverage.begin(feed, s)
            if s.saw is Saw.NODE_ADDED:
                self._coverage.node_added(feed, s)
            return True
        return False

    def _about_feed(self, feed: Feed, s: Sighting) -> None:
        scribe = self._scribe
        if s.saw is Saw.ENDED:
            return self._end_stretch(feed)
        if s.saw is Saw.LOST:
            self._end_stretch(feed)
            feed.lost = s.reason if s.at_ns > self._overlap.end_ns else ""
        elif s.saw is Saw.INSTANCE:
            if feed.instance not in ("", s.reason) and s.at_ns > self._overlap.end_ns:
                self._end_stretch(feed)
                feed.replaced = True
            feed.instance = s.reason
        elif s.saw is Saw.REPORTS:
            feed.kind, feed.books = s.reason or feed.kind, s.detail
            if feed.live:
                write_held(scribe)
                scribe.run_due(s.at_ns)
                self._coverage.announce(s)
        feed.first, feed.last = feed.first or s, s

    def _end_stretch(self, feed: Feed) -> None:
        last = feed.last
        if last and feed.first and not feed.live and last.at_ns > self._overlap.end_ns:
            feed.caught_up = True
            self._coverage.begin(feed, last)
        if last and feed.live:
            self._coverage.end(feed, Sighting(Saw.ENDED, last.at_ns, last.origin, ""))
        feed.first = None

    def flush(self) -> None:
        """Write what is held back for its other half. For a live source that has gone quiet."""
        write_held(self._scribe)

    def advance(self, now_ns: int) -> None:
        """The open feeds have said all there is up to this time, by the scheduler's clock."""
        scribe, live = self._scribe, self._coverage.live
        self.flush()
        if not live or now_ns <= scribe.heard_ns:
            return
        for feed in live:
            feed.last = now = Sighting(Saw.ALIVE, now_ns, feed.last.origin if feed.last else "", "")
        scribe.heard_ns = now_ns
        scribe.run_due(now_ns)
        self._coverage.let_settle(now)

    def close(self, feed: Feed) -> None:
        self._end_stretch(feed)
        if feed in self._feeds:
            self._feeds.remove(feed)

    def finish(self) -> Summary:
        scribe, coverage = self._scribe, self._coverage
        for feed in list(self._feeds):
            self.close(feed)
        scribe.run_due(NEVER)
        disputes.conclude_disputes(scribe)
        return Summary(
            first_ns=coverage.first_ns,
            last_ns=scribe.heard_ns if coverage.first_ns else None,
            gaps=coverage.breaks,
            partitions=sorted(scribe.partitions),
            skipped=self._overlap.skipped,
        )
