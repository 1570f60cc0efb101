"""Which sources cover each moment, and what happens where none does or the scheduler restarts."""

from dataclasses import dataclass, field

from hindcast.core.config import parse_config
from hindcast.core.importers.source_events import NODE_BOOK, PENDING_BOOK, USER_BOOK, Saw, Sighting
from hindcast.core.importers.timeline.allocations import write_held
from hindcast.core.importers.timeline.disputes import conclude_disputes
from hindcast.core.importers.timeline.scribe import NEVER, SETTLE_NS, Scribe
from hindcast.core.importers.timeline.summary import Break, BreakKind
from hindcast.core.model.config import PartitionSpec
from hindcast.core.model.events.base import DEFAULT_PARTITION, Event
from hindcast.core.model.events.decisions import Configured, PartitionSet, QueueSet, Started
from hindcast.core.model.events.observations import Covered, Gap

# Across a gap this short the known facts are kept, though no longer trusted. A longer one forgets them.
BRIDGED_NS = 10 * SETTLE_NS

_REGISTERING_NS = 60 * SETTLE_NS  # the first nodes to register may have joined while the scheduler was down
_ALWAYS = ("app.allocated", "app.placeholder", "partition.reservations")
_BOOKS = {NODE_BOOK: "node.allocated", USER_BOOK: "user.allocated", PENDING_BOOK: "app.pending"}


@dataclass(eq=False, slots=True)
class Feed:
    """One source's place in the timeline."""

    kind: str = "log"
    books: tuple[str, ...] = ()
    first: Sighting | None = None  # of the stretch that it is covering now
    last: Sighting | None = None
    live: bool = False  # that stretch has begun in the history
    caught_up: bool = False  # it has passed what an earlier import recorded
    straddling: list[Sighting] = field(default_factory=list)  # from the millisecond in which that ended
    saw_start: bool = False
    instance: str = ""
    replaced: bool = False  # its records now come from another process
    lost: str = ""  # why its previous stretch ended


class Coverage:
    def __init__(self, scribe: Scribe, config: str | None) -> None:
        self._scribe, self._state = scribe, scribe.state
        self._config = config or scribe.state.config
        self.live: list[Feed] = []
        self.breaks: list[Break] = []
        self.first_ns: int | None = None
        self._sources: tuple[str, ...] = ()
        self._possible_start: Sighting | None = None
        self._start_reports: set[tuple[Feed | None, bool]] = set()  # of the latest start
        scribe.heard_ns = self._state.now_ns

    def begin(self, feed: Feed, s: Sighting) -> None:
        """A feed's first sighting that says something, which shows whether it saw the start."""
        scribe, first = self._scribe, feed.first or s
        alone, known = not self.live, self._state.imported
        starts = s.saw is Saw.STARTED and s.flag is not False
        if alone and known and (first.at_ns > scribe.heard_ns or feed.lost or feed.replaced):
            reason = feed.lost or "no source covers this time"
            too_long = first.at_ns - scribe.heard_ns > BRIDGED_NS
            forget = too_long and not (starts or feed.replaced)
            self.gap(first, "hole" if feed.lost else "uncovered", reason, forget=forget)
        feed.live, feed.lost = True, ""
        self.live.append(feed)
        self.announce(first)
        if not starts and (not known or (alone and feed.replaced)):
            if known:
                self.start(None, first)
            self.gap(first, "late start", "the scheduler was already running", forget=not known)
        feed.replaced = False
        scribe.heard_ns = max(scribe.heard_ns, first.at_ns)

    def end(self, feed: Feed, s: Sighting) -> None:
        scribe = self._scribe
        if self.live == [feed]:
            self._wind_up(s.at_ns)
        self.live.remove(feed)
        scribe.heard_ns = max(scribe.heard_ns, s.at_ns)
        feed.live, feed.saw_start, feed.first = False, False, None
        if self.live:
            self.announce(s)
        else:
            # The books stay as they were last reported; this only carries the clock to the end.
            self._sources = ()
            scribe.write(s, Covered(tuple(sorted(self._state.covered))))

    def _wind_up(self, until_ns: int) -> None:
        """Stop waiting for other halves. A credit whose release was cut off is as if unseen."""
        scribe = self._scribe
        write_held(scribe)
        scribe.heard_ns = max(scribe.heard_ns, until_ns)
        scribe.run_due(until_ns)
        scribe.user_credits.clear()
        scribe.run_due(NEVER)

    def let_settle(self, s: Sighting) -> None:
        """Differences grow old only as events move the clock, so write one if a difference waits for it."""
        state = self._state
        if (
            self.live
            and s.at_ns >= state.now_ns + SETTLE_NS // 10
            and self._scribe.history.checker.provisional()
        ):
            self._scribe.write(s, Covered(tuple(sorted(state.covered)), self._sources))

    def announce(self, s: Sighting) -> None:
        """Write down the books that the live feeds report, if that has changed."""
        scribe, state = self._scribe, self._state
        books = {
            _BOOKS[book]
            for feed in self.live
            for book in feed.books
            if book != USER_BOOK or (feed.saw_start and state.unbroken)  # else earlier usage is hidden
        }
        books.update(_ALWAYS)
        sources = tuple(sorted({feed.kind for feed in self.live}))
        if books != state.covered or sources != self._sources or not state.imported:
            self._sources = sources
            self.first_ns = self.first_ns or s.at_ns
            scribe.write(s, Covered(tuple(sorted(books)), sources))
        scribe.typed_from_idx = min(scribe.typed_from_idx, state.idx) if "app.pending" in books else NEVER

    def start(self, feed: Feed | None, s: Sighting) -> None:
        """One start is reported several times: by the shim, by the core and by the events."""
        scribe, state = self._scribe, self._state
        report = (feed, s.detail is None)
        partition = scribe.partition
        just_begun = not (partition.nodes or partition.apps) or s.at_ns < partition.created_ns + SETTLE_NS
        if not (self._start_reports and just_begun and report not in self._start_reports):
            if s.flag is False:
                self._possible_start = s
                return
            restart = scribe.partition.name in state.partitions
            if restart:
                self._wind_up(scribe.heard_ns)
                conclude_disputes(scribe)
                self.let_settle(Sighting(Saw.ALIVE, scribe.heard_ns, s.origin, ""))
                self.breaks.append(Break("restart", scribe.heard_ns, s.at_ns, f"restarted at {s.origin}"))
            named = s.saw is Saw.STARTED and s.reason
            version = s.detail if isinstance(s.detail, str) else None
            self._afresh(s, Started(named or "yunikorn", version, restart))
            self._start_reports.clear()
            for other in self.live:
                other.saw_start = False
        scribe.heard_ns = max(scribe.heard_ns, s.at_ns)
        self._start_reports.add(report)
        self._possible_start = None
        if feed:
            feed.saw_start = True
            self.announce(s)

    def node_added(self, feed: Feed, s: Sighting) -> None:
        """After a restart the known nodes arrive again. After a configuration reload they do not."""
        start = self._possible_start
        if start and s.node in self._scribe.partition.nodes and s.node not in self._scribe.leaving_nodes:
            start.flag = True
            self.start(feed, start)
        elif start and s.at_ns > start.at_ns + _REGISTERING_NS:
            self._possible_start = None

    def gap(
        self, s: Sighting, kind: BreakKind, reason: str, *, forget: bool = False, since_ns: int | None = None
    ) -> None:
        scribe = self._scribe
        from_ns = None if kind == "late start" else since_ns or scribe.heard_ns
        self.breaks.append(Break(kind, from_ns, s.at_ns, reason))
        self._start_reports.clear()
        if forget:
            scribe.run_due(NEVER)
            conclude_disputes(scribe)
            self._afresh(s, Gap(reason, forget=True))
        else:
            scribe.write(s, Gap(reason))
            scribe.doubtful_idx = self._state.idx
            scribe.whole_nodes.clear()
        if self.live:
            self.announce(s)

    def before_dump(self, s: Sighting, started_ns: int, version: str | None) -> None:
        """Account for the time up to a dump that no source covers."""
        scribe, state = self._scribe, self._state
        scribe.run_due(NEVER)
        if not state.imported:
            self.announce(s)
            self.gap(s, "late start", "the history begins with a state dump", forget=True)
        else:
            self.gap(s, "uncovered", "no source covers the time up to this state dump")
            if started_ns > scribe.heard_ns + SETTLE_NS:
                self.start(None, Sighting(Saw.STARTED, started_ns, s.origin, s.text, detail=version))
                scribe.write(s, Gap("no source covers the time since the restart"))
        self.first_ns = self.first_ns or s.at_ns
        scribe.heard_ns = s.at_ns

    def configure(self, s: Sighting, config: str) -> None:
        self._config = config
        self._scribe.write_step(s, *self._set_up())

    def _afresh(self, s: Sighting, cause: Event) -> None:
        self._scribe.write_step(s, cause)
        self._scribe.write_step(s, *self._set_up())
        self._scribe.forget()

    def _set_up(self) -> list[Event]:
        if self._config is None:
            return [PartitionSet(PartitionSpec())]
        partitions = parse_config(self._config)
        config = partitions.get(DEFAULT_PARTITION) or next(iter(partitions.values()))
        queues = (QueueSet(path, spec) for path, spec in config.queues.items())
        return [Configured(self._config), PartitionSet(config.spec), *queues]
