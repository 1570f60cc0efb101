"""Drives the timeline: source events go in, in order, and events go into the history."""

from collections.abc import Iterable, Iterator, Sequence

from hindcast.core.errors import InputError
from hindcast.core.history import History
from hindcast.core.importers.kubernetes.cluster_feeds import ClusterFeeds
from hindcast.core.importers.source_events import (
    ClusterEvent,
    FeedEvent,
    PodEvent,
    SawAlive,
    SawEnd,
    SawInstance,
    SawLost,
    SawNodeAdded,
    SawPodList,
    SawReply,
    SawReporting,
    SawStart,
    SourceEvent,
)
from hindcast.core.importers.timeline import allocations, apps, cluster, pod_check, swaps, usage
from hindcast.core.importers.timeline.allocations import settle_held, write_held
from hindcast.core.importers.timeline.empty_apps import EMPTY_NS, suspect_empty_applications
from hindcast.core.importers.timeline.feeds import CoverageTracker, SourceFeed
from hindcast.core.importers.timeline.memory import NEVER
from hindcast.core.importers.timeline.merge import Ordered, joined, merged
from hindcast.core.importers.timeline.objects import note_version
from hindcast.core.importers.timeline.overlap import Overlap
from hindcast.core.importers.timeline.state import HANDLERS, ImportState
from hindcast.core.importers.timeline.summary import Summary
from hindcast.core.importers.yarn import containers
from hindcast.core.importers.yunikorn import health, replies, shim_tasks, usage_audit
from hindcast.core.importers.yunikorn.dump_intake import take_dump
from hindcast.core.importers.yunikorn.dumps import SawDump
from hindcast.core.model.events.base import Event

_MODULES_WITH_HANDLERS = (
    allocations,
    apps,
    cluster,
    containers,
    health,
    replies,
    shim_tasks,
    swaps,
    usage,
    usage_audit,
)
_ALWAYS_ADMITTED = frozenset({SawNodeAdded, *SawReply.__subclasses__()})
_handler_of = HANDLERS.get  # bound once, since it is called for every source event


class Timeline:
    """Builds on `history`, which may hold an earlier import.

    `config` is the text of a queues.yaml. `earlier` is that earlier import's `covered` and `observed`
    events with their times: given those, an old record that it lacks is refused and not skipped.
    `cluster_only` says that every source is Kubernetes' own, so that its pods must stand for the asks.
    `heard_ns` is where the scheduler's records in `history` end, if Kubernetes' go on after them.
    """

    def __init__(
        self,
        history: History,
        config: str | None = None,
        earlier: Iterable[tuple[int, Event]] | None = None,
        cluster_only: bool = False,
        heard_ns: int | None = None,
    ) -> None:
        if history.state.idx and not history.state.imported:
            raise InputError("This log holds a run of Hindcast's own scheduler; import into another log.")
        self._importer = ImportState(history)
        self._coverage = CoverageTracker(self._importer, config)
        self._overlap = Overlap(history.state.now_ns if heard_ns is None else heard_ns, earlier)
        self._importer.heard_ns = self._overlap.end_ns
        self._cluster = ClusterFeeds(self._importer, self._coverage, self._overlap, cluster_only)
        self._feeds: list[SourceFeed] = []

    def merge(self, sources: Sequence[Iterable[SourceEvent]]) -> None:
        """Read the sources to their ends, in one pass."""
        feeds = {self.open(): source for source in sources}
        if len(feeds) == 1:
            ((feed, source),) = feeds.items()
            add = self.add
            for seen in source:
                add(feed, seen)
        else:
            for feed, seen in merged(feeds, self._importer.resolve):
                self.add(feed, seen)
        for feed in feeds:
            self.close(feed)

    def join(self, ordered: Iterable[Ordered]) -> Iterator[tuple[SourceFeed, SourceEvent]]:
        """For live sources, whose caller puts them in order: each transition once, to be given to `add`."""
        return joined(ordered, self._importer.resolve)

    def open(self, of_cluster: bool = False) -> SourceFeed:
        self._feeds.append(feed := SourceFeed(of_cluster=of_cluster))
        return feed

    def add(self, feed: SourceFeed, seen: SourceEvent) -> None:
        importer, handler, at_ns = self._importer, _handler_of(kind := type(seen)), seen.at_ns
        importer.resolve(seen)
        if (handler is None or not feed.live or kind in _ALWAYS_ADMITTED) and not self._admit(feed, seen):
            return
        if importer.second_holders.apps and isinstance(seen, PodEvent):
            importer.second_holders.resolve(seen, importer.held)
        feed.last = seen
        if importer.held is not None:
            settle_held(importer, importer.held, seen)
        if at_ns > importer.heard_ns and handler:
            importer.heard_ns = at_ns
        if at_ns >= importer.deadlines.next_ns:
            importer.deadlines.run_until(at_ns)
        if handler:
            importer.recent.add(seen)
            handler(importer, seen)
        elif isinstance(seen, SawStart):
            fresh_idx = importer.trust.fresh_idx
            self._coverage.start(feed, seen)
            if importer.trust.fresh_idx != fresh_idx:
                shim_tasks.forget_tasks(importer, seen)
            if not seen.may_be_reload:
                note_version(importer, seen, seen.version)

    def _admit(self, feed: SourceFeed, seen: SourceEvent) -> bool:
        """Deal with all that is not a live feed's ordinary source event. True if it is to be handled."""
        if feed.of_cluster or isinstance(seen, ClusterEvent | SawPodList):
            feed.of_cluster = True
            self._cluster.add(feed, seen)
            return False
        if isinstance(seen, FeedEvent):
            self._about_feed(feed, seen)
            return False
        if not feed.caught_up:
            if self._overlap.holds(feed, seen):
                feed.first = feed.first or seen
                return False
            # Whatever an earlier import has seen of these changes nothing the second time.
            for unsure in feed.straddling:
                self.add(feed, unsure)
            feed.straddling.clear()
        if isinstance(seen, SawDump):
            for opening in self._feeds:
                if opening.first and not opening.live:
                    self._coverage.begin(opening, opening.first)
            write_held(self._importer)
            take_dump(self._importer, self._coverage, seen)
        elif isinstance(seen, SawReply):
            if self._coverage.knows_scheduler:
                HANDLERS[type(seen)](self._importer, seen)
        else:
            if not feed.live:
                self._coverage.begin(feed, seen)
            if isinstance(seen, SawNodeAdded):
                self._coverage.node_added(feed, seen)
            return True
        return False

    def _about_feed(self, feed: SourceFeed, seen: FeedEvent) -> None:
        importer = self._importer
        if isinstance(seen, SawEnd):
            return self._end_stretch(feed)
        if isinstance(seen, SawLost):
            self._end_stretch(feed)
            feed.lost = seen.reason if seen.at_ns > self._overlap.end_ns else ""
        elif isinstance(seen, SawInstance):
            if feed.instance not in ("", seen.instance) and seen.at_ns > self._overlap.end_ns:
                self._end_stretch(feed)
                feed.replaced = True
            feed.instance = seen.instance
        elif isinstance(seen, SawReporting):
            feed.kind, feed.books = seen.kind, seen.books
            if feed.live:
                write_held(importer)
                importer.deadlines.run_until(seen.at_ns)
                self._coverage.announce(seen)
        feed.first, feed.last = feed.first or seen, seen

    def _end_stretch(self, feed: SourceFeed) -> None:
        last = feed.last
        if last and feed.first and not feed.live and last.at_ns > self._overlap.end_ns:
            feed.caught_up = True
            self._coverage.begin(feed, last)
        if last and feed.live:
            self._coverage.end(feed, SawEnd(last.at_ns, last.origin, ""))
        feed.first = None

    def flush(self) -> None:
        """Write what is held back for its other half. For a live source that has gone quiet."""
        write_held(self._importer)

    def advance(self, now_ns: int) -> None:
        """The open feeds have said all there is up to this time, by the scheduler's clock."""
        importer, live = self._importer, self._coverage.live
        self.flush()
        if not live or now_ns <= importer.heard_ns:
            return
        for feed in live:
            feed.last = now = SawAlive(now_ns, feed.last.origin if feed.last else "", "")
        importer.heard_ns = now_ns
        importer.deadlines.run_until(now_ns)
        self._coverage.let_settle(now)

    def close(self, feed: SourceFeed) -> None:
        self._end_stretch(feed)
        if feed in self._feeds:
            self._feeds.remove(feed)

    def finish(self) -> Summary:
        importer = self._importer
        for feed in list(self._feeds):
            self.close(feed)
        importer.deadlines.run_until(NEVER)
        pod_check.conclude_pod_check(importer)
        young = {
            app.id for app in importer.partition.apps.values() if importer.heard_ns - app.added_ns < EMPTY_NS
        }
        suspect_empty_applications(importer, SawEnd(importer.heard_ns, "", ""), young)
        self._cluster.finish()
        return self.summary()

    def summary(self) -> Summary:
        importer, coverage = self._importer, self._coverage
        return Summary(
            first_ns=coverage.first_ns,
            last_ns=importer.heard_ns if coverage.first_ns else None,
            gaps=coverage.breaks.copy(),
            partitions=sorted(importer.partition_names),
            skipped=self._overlap.skipped,
        )
