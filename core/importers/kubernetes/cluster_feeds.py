"""How Kubernetes' sources take part in a timeline.

They say nothing about the scheduler's books, so they never count as covering a time, and a hole in one
casts no doubt on those books. They do move the log's clock, which is what ages a difference in the
books into a violation. That is sound only while one of the scheduler's own sources is being heard.
"""

from hindcast.core.importers.kubernetes.cluster import ClusterTracker
from hindcast.core.importers.kubernetes.cluster_events import SawClusterSource, SawConfig, SawPod
from hindcast.core.importers.kubernetes.placements import Placements
from hindcast.core.importers.source_events import (
    ClusterEvent,
    SawAlive,
    SawEnd,
    SawLost,
    SawPodList,
    SourceEvent,
)
from hindcast.core.importers.timeline import pod_check
from hindcast.core.importers.timeline.allocations import write_held
from hindcast.core.importers.timeline.feeds import CoverageTracker, SourceFeed
from hindcast.core.importers.timeline.overlap import Overlap
from hindcast.core.importers.timeline.state import PATIENCE_NS, ImportState
from hindcast.core.importers.timeline.summary import Break
from hindcast.core.model.events.observations import Gap
from hindcast.core.model.resources import SECOND_NS


class ClusterFeeds:
    """`alone` says that no source of the scheduler's is among them."""

    def __init__(
        self, importer: ImportState, coverage: CoverageTracker, overlap: Overlap, alone: bool
    ) -> None:
        self._importer, self._coverage, self._overlap = importer, coverage, overlap
        self._alone = alone and not coverage.knows_scheduler
        self._tracker = ClusterTracker(importer, Placements(importer) if self._alone else None)
        cluster = importer.state.cluster
        self._heard_ns = importer.state.now_ns if cluster.pods or cluster.nodes else 0
        self._has_begun = False
        self._following: set[SourceFeed] = set()  # the sources of changes that have begun, and not ended

    def add(self, feed: SourceFeed, seen: SourceEvent) -> None:
        if isinstance(seen, SawClusterSource):
            self._source_began(feed, seen)
        elif isinstance(seen, SawEnd):
            self._following.discard(feed)
        elif feed.of_changes and seen.at_ns + SECOND_NS <= self._overlap.end_ns:
            self._overlap.skipped += isinstance(
                seen, ClusterEvent
            )  # within that second, a repeat is harmless
        elif isinstance(seen, SawLost):
            self._following |= {feed} if feed.of_changes else set()
            self._lost(seen, seen.reason)
        elif isinstance(seen, SawAlive) and feed.of_changes and self._has_begun:
            self._heard_ns = max(self._heard_ns, seen.at_ns)  # a live watch is well, and has had no change
            if not self._alone:
                pod_check.note_watched(self._importer, seen, None)
        elif isinstance(seen, SawConfig):
            self._configured(seen)
        elif isinstance(seen, ClusterEvent):
            self._reach(seen)
            self._tracker.is_comparing = feed.of_changes and not self._alone
            self._tracker.add(seen)
            if self._tracker.is_comparing:
                pod_check.note_watched(self._importer, seen, seen.pod if isinstance(seen, SawPod) else None)
            self._tracker.is_comparing = False
        elif isinstance(seen, SawPodList):
            self._reach(seen)
            self._tracker.pods_listed(seen)
            if not self._alone:
                pod_check.compare_pod_list(self._importer, seen)

    def finish(self) -> None:
        self._tracker.finish()

    def _source_began(self, feed: SourceFeed, seen: SawClusterSource) -> None:
        tracker = self._tracker
        follows_on = not self._has_begun or (tracker.follows_changes and not self._following)
        feed.kind, feed.of_changes, tracker.follows_changes = seen.kind, True, True
        self._following.add(feed)
        if follows_on and 0 < self._heard_ns < seen.at_ns - SECOND_NS:
            self._lost(seen, "nothing was heard from Kubernetes for this time")
            tracker.watched_again(seen)

    def _configured(self, seen: SawConfig) -> None:
        state = self._importer.state
        self._coverage.configure_later(seen.config)
        if state.partitions and not seen.awaits_restart and seen.config != state.config:
            self._reach(seen)
            write_held(self._importer)
            self._coverage.configure(seen, seen.config)

    def _lost(self, seen: SourceEvent, reason: str) -> None:
        self._coverage.breaks.append(Break("hole", self._heard_ns or None, seen.at_ns, reason))
        self._reach(seen)
        self._importer.write(seen, Gap(reason, of_cluster=True))

    def _reach(self, seen: SourceEvent) -> None:
        """Bring the scheduler's side up to this time, before an event moves the clock there."""
        importer, coverage = self._importer, self._coverage
        if not self._has_begun:
            self._has_begun = True
            coverage.begin_with_cluster(seen, self._alone)
        self._heard_ns = max(self._heard_ns, seen.at_ns)
        if self._alone:
            importer.heard_ns = self._heard_ns
        elif coverage.live:
            importer.heard_ns = max(importer.heard_ns, seen.at_ns)  # the sources come in the order of time
            if importer.held and seen.at_ns > importer.held.at_ns + PATIENCE_NS:
                write_held(importer)
            importer.deadlines.run_until(seen.at_ns)
        elif seen.at_ns > importer.state.now_ns:
            coverage.leave_unsettled(seen)
