"""Which sources cover each moment, and what happens where none does or the scheduler restarts.

A source covers the time from its first record to its last. Across a short stretch that none covers, the
facts are kept, but differences that were still settling stay suspected, and nothing is alleged of objects
that may have ended meanwhile. After a longer one, as after a late start, nothing is known, and objects appear
as they are named. A restart empties the books, and so heals what was open.

A restart shows as the core's or the shim's first lines, a new `InstanceUUID`, or a later `startTime` in a
dump. An event that adds the root queue is one only if the known nodes then arrive again, because YuniKorn 1.6
and earlier also send it when the configuration is reloaded.
"""

from dataclasses import dataclass, field

from hindcast.core.config import parse_config
from hindcast.core.importers.source_events import (
    PENDING_BOOK,
    USER_BOOK,
    ReportedBook,
    SawAlive,
    SawNodeAdded,
    SawStart,
    SourceEvent,
)
from hindcast.core.importers.timeline.allocations import write_held
from hindcast.core.importers.timeline.memory import NEVER
from hindcast.core.importers.timeline.pod_check import conclude_pod_check
from hindcast.core.importers.timeline.state import SETTLE_NS, ImportState
from hindcast.core.importers.timeline.summary import Break, BreakKind
from hindcast.core.model.config import PartitionSpec
from hindcast.core.model.events.base import DEFAULT_PARTITION, Event
from hindcast.core.model.events.decisions import Configured, PartitionSet, QueueSet, Started
from hindcast.core.model.events.observations import Covered, Gap

# Across a gap this short the known facts are kept, though no longer trusted. A longer one forgets them.
BRIDGED_NS = 10 * SETTLE_NS

_REGISTERING_NS = 60 * SETTLE_NS  # the first nodes to register may have joined while the scheduler was down
_ALWAYS = ("app.allocated", "app.placeholder", "partition.reservations")


@dataclass(eq=False, slots=True)
class SourceFeed:
    """One source's place in the timeline."""

    kind: str = "log"
    books: tuple[ReportedBook, ...] = ()
    first: SourceEvent | None = None  # of the stretch that it is covering now
    last: SourceEvent | None = None
    live: bool = False  # that stretch has begun in the history
    caught_up: bool = False  # it has passed what an earlier import recorded
    straddling: list[SourceEvent] = field(default_factory=list)  # from the millisecond in which that ended
    saw_start: bool = False
    instance: str = ""
    replaced: bool = False  # its records now come from another process
    lost: str = ""  # why its previous stretch ended
    of_cluster: bool = False  # it is Kubernetes', not the scheduler's
    of_changes: bool = False  # and reports each change, as a list does not


class CoverageTracker:
    def __init__(self, importer: ImportState, config: str | None) -> None:
        self._importer, self._state = importer, importer.state
        self._config = config or importer.state.config
        self.live: list[SourceFeed] = []
        self.breaks: list[Break] = []
        self.first_ns: int | None = None
        self._sources: tuple[str, ...] = ()
        self._possible_start: SawStart | None = None
        self._start_reports: set[tuple[SourceFeed | None, bool]] = set()  # of the latest start
        self._left_at_ns = 0  # the end of the scheduler's sources, when `leave_unsettled` last looked

    @property
    def knows_scheduler(self) -> bool:
        """Whether the log has any of the scheduler's history yet."""
        return bool(self._state.partitions) and not self._state.cluster_only

    def begin_with_cluster(self, seen: SourceEvent, alone: bool) -> None:
        """Kubernetes' first word, which may come before any of the scheduler's, or without it."""
        if not self._state.imported:
            self._importer.write(seen, Covered(() if alone else _ALWAYS))
            if alone:
                self.gap(seen, "late start", "the cluster was already running", forget=True)
        if alone:
            self.first_ns = self.first_ns or seen.at_ns

    def leave_unsettled(self, seen: SourceEvent) -> None:
        """The clock is about to go on without the scheduler, which may have been halfway through a change."""
        importer = self._importer
        if self._left_at_ns != importer.heard_ns and importer.history.checker.provisional():
            importer.write(seen, Gap("no source covers the scheduler after this"))
        self._left_at_ns = importer.heard_ns

    def begin(self, feed: SourceFeed, seen: SourceEvent) -> None:
        """A feed's first source event that says something, which shows whether it saw the start."""
        importer, first = self._importer, feed.first or seen
        alone, known = not self.live, self.knows_scheduler
        starts = isinstance(seen, SawStart) and not seen.may_be_reload
        if alone and known and (first.at_ns > importer.heard_ns or feed.lost or feed.replaced):
            reason = feed.lost or "no source covers this time"
            too_long = first.at_ns - importer.heard_ns > BRIDGED_NS
            forget = too_long and not (starts or feed.replaced)
            self.gap(first, "hole" if feed.lost else "uncovered", reason, forget=forget)
        feed.live, feed.lost = True, ""
        self.live.append(feed)
        self.announce(first)
        if not starts and (not known or (alone and feed.replaced)):
            if known:
                self.start(None, SawStart(*first.place))
            self.gap(first, "late start", "the scheduler was already running", forget=not known)
        feed.replaced = False
        importer.heard_ns = max(importer.heard_ns, first.at_ns)

    def end(self, feed: SourceFeed, seen: SourceEvent) -> None:
        importer = self._importer
        if self.live == [feed]:
            self._wind_up(seen.at_ns)
        self.live.remove(feed)
        importer.heard_ns = max(importer.heard_ns, seen.at_ns)
        feed.live, feed.saw_start, feed.first = False, False, None
        if self.live:
            self.announce(seen)
        else:
            # The books stay as they were last reported; this only carries the clock to the end.
            self._sources = ()
            importer.write(seen, Covered(tuple(sorted(self._state.covered))))

    def _wind_up(self, until_ns: int) -> None:
        """Stop waiting for other halves. A credit whose release was cut off is as if unseen."""
        importer = self._importer
        write_held(importer)
        importer.heard_ns = max(importer.heard_ns, until_ns)
        importer.deadlines.run_until(until_ns)
        importer.users.credits.clear()
        importer.deadlines.run_until(NEVER)

    def let_settle(self, seen: SourceEvent) -> None:
        """Differences grow old only as events move the clock, so write one if a difference waits for it."""
        state = self._state
        if (
            self.live
            and seen.at_ns >= state.now_ns + SETTLE_NS // 10
            and self._importer.history.checker.provisional()
        ):
            self._importer.write(seen, Covered(tuple(sorted(state.covered)), self._sources))

    def announce(self, seen: SourceEvent) -> None:
        """Write down the books that the live feeds report, if that has changed."""
        importer, state = self._importer, self._state
        books: set[str] = {
            book
            for feed in self.live
            for book in feed.books
            if book != USER_BOOK or (feed.saw_start and state.unbroken)  # else earlier usage is hidden
        }
        books.update(_ALWAYS)
        sources = tuple(sorted({feed.kind for feed in self.live}))
        if books != state.covered or sources != self._sources or not state.imported:
            self._sources = sources
            self.first_ns = self.first_ns or seen.at_ns
            importer.write(seen, Covered(tuple(sorted(books)), sources))
        importer.trust.typed_from_idx = (
            min(importer.trust.typed_from_idx, state.idx) if PENDING_BOOK in books else NEVER
        )

    def start(self, feed: SourceFeed | None, seen: SawStart) -> None:
        """One start is reported several times: by the shim, by the core and by the events."""
        importer, state = self._importer, self._state
        report = (feed, seen.version is None)
        partition = importer.partition
        just_begun = not (partition.nodes or partition.apps) or seen.at_ns < partition.created_ns + SETTLE_NS
        if not (self._start_reports and just_begun and report not in self._start_reports):
            if seen.may_be_reload:
                self._possible_start = seen
                return
            restart = importer.partition.name in state.partitions
            if restart:
                self._wind_up(importer.heard_ns)
                conclude_pod_check(importer)
                self.let_settle(SawAlive(importer.heard_ns, seen.origin, ""))
                self.breaks.append(
                    Break("restart", importer.heard_ns, seen.at_ns, f"restarted at {seen.origin}")
                )
            self._afresh(seen, Started(seen.scheduler, seen.version, restart))
            self._start_reports.clear()
            for other in self.live:
                other.saw_start = False
        importer.heard_ns = max(importer.heard_ns, seen.at_ns)
        self._start_reports.add(report)
        self._possible_start = None
        if feed:
            feed.saw_start = True
            self.announce(seen)

    def node_added(self, feed: SourceFeed, seen: SawNodeAdded) -> None:
        """After a restart the known nodes arrive again. After a configuration reload they do not."""
        start = self._possible_start
        if (
            start
            and seen.node in self._importer.partition.nodes
            and seen.node not in self._importer.removals.nodes
        ):
            start.may_be_reload = False
            self.start(feed, start)
        elif start and seen.at_ns > start.at_ns + _REGISTERING_NS:
            self._possible_start = None

    def gap(
        self,
        seen: SourceEvent,
        kind: BreakKind,
        reason: str,
        *,
        forget: bool = False,
        since_ns: int | None = None,
    ) -> None:
        importer = self._importer
        from_ns = None if kind == "late start" else since_ns or importer.heard_ns
        self.breaks.append(Break(kind, from_ns, seen.at_ns, reason))
        self._start_reports.clear()
        if forget:
            importer.deadlines.run_until(NEVER)
            if kind != "late start":  # a pod list from just before the beginning is still to be compared
                conclude_pod_check(importer)
            self._afresh(seen, Gap(reason, forget=True))
            importer.trust.late_ns = seen.at_ns if kind == "late start" else 0
        else:
            importer.write(seen, Gap(reason))
            importer.trust.doubtful_idx = self._state.idx
            importer.trust.whole_nodes.clear()
            importer.trust.dumped_ns = 0
        if self.live:
            self.announce(seen)

    def before_dump(self, seen: SourceEvent, started_ns: int, version: str | None) -> None:
        """Account for the time up to a dump that no source covers."""
        importer = self._importer
        importer.deadlines.run_until(NEVER)
        if not self.knows_scheduler:
            self.announce(seen)
            self.gap(seen, "late start", "the history begins with a state dump", forget=True)
        else:
            self.gap(seen, "uncovered", "no source covers the time up to this state dump")
            if started_ns > importer.heard_ns + SETTLE_NS:
                self.start(None, SawStart(started_ns, seen.origin, seen.text, version=version))
                importer.write(seen, Gap("no source covers the time since the restart"))
        self.first_ns = self.first_ns or seen.at_ns
        importer.heard_ns = seen.at_ns

    def configure(self, seen: SourceEvent, config: str) -> None:
        self._config = config
        self._importer.write_step(seen, *self._set_up())

    def configure_later(self, config: str) -> None:
        """It comes into force when the scheduler's history next begins."""
        self._config = config

    def _afresh(self, seen: SourceEvent, cause: Event) -> None:
        self._importer.write_step(seen, cause)
        self._importer.write_step(seen, *self._set_up())
        self._importer.forget()

    def _set_up(self) -> list[Event]:
        if self._config is None:
            return [PartitionSet(PartitionSpec())]
        partitions = parse_config(self._config)
        config = partitions.get(DEFAULT_PARTITION) or next(iter(partitions.values()))
        queues = (QueueSet(path, spec) for path, spec in config.queues.items())
        return [Configured(self._config), PartitionSet(config.spec), *queues]
