"""What the timeline's handlers share: the history that they write, and the parts of their memory."""

from collections.abc import Callable
from typing import Any, TypeVar

from hindcast.core.history import History
from hindcast.core.importers.source_events import (
    PodEvent,
    SawAllocated,
    SawNodeCharged,
    SawPodList,
    SawReleased,
    SawSwapDecided,
    SourceEvent,
)
from hindcast.core.importers.timeline.memory import (
    Aliases,
    Deadlines,
    Departed,
    Latest,
    Orphan,
    Orphans,
    Removals,
    SecondHolders,
    Trust,
    UserRecords,
)
from hindcast.core.importers.timeline.recent_changes import RecentChanges
from hindcast.core.model.events.base import DEFAULT_PARTITION, Event
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Partition

SETTLE_NS = SECOND_NS
PATIENCE_NS = SETTLE_NS // 2  # how long the other half of a change is awaited
MILLISECOND_NS = SECOND_NS // 1000
REPLY_NS = 10 * SECOND_NS  # a reply without a time may be this much younger than the dump beside it
DUMP = "state dump"
MAX_SOURCE_CHARS = 4096

Part = TypeVar("Part")
Seen = TypeVar("Seen", bound=SourceEvent)


class ImportState:
    def __init__(self, history: History) -> None:
        self.history, self.state = history, history.state
        self.heard_ns = 0  # the latest moment that a source covers
        self.recent = RecentChanges()
        self.deadlines = Deadlines()
        self.aliases = Aliases()
        self.partition_names: set[str] = set()  # as the sources give them
        self.pod_names = Latest[str]()  # of pods that have not asked yet
        self.pod_lists: list[SawPodList] = []  # not yet compared with the allocations
        self.watched_namespaces: set[str | None] = set()  # where a watch or an audit log follows the pods
        self.trust = Trust(self.state.idx)
        self.forget()
        self.trust.doubtful_idx = self.state.idx
        self._find_orphans()

    def forget(self) -> None:
        """Begin again, as the log's state has after a restart or a long gap."""
        self.partition = self._partition()
        # One side of a change, whose other side usually comes next.
        self.held: SawNodeCharged | SawReleased | None = None
        self.trust = Trust(self.state.idx, typed_from_idx=self.trust.typed_from_idx)
        self.departed = Departed()
        self.removals = Removals()
        self.orphans = Orphans()
        self.users = UserRecords()
        self.second_holders = SecondHolders()
        self._parts: dict[Callable[[], Any], Any] = {}

    def part(self, kind: Callable[[], Part]) -> Part:
        """The memory that one source or one job keeps for itself. It is forgotten with the rest."""
        if kind not in self._parts:
            self._parts[kind] = kind()
        found: Part = self._parts[kind]
        return found

    def _partition(self) -> Partition:
        found = self.state.partitions.get(DEFAULT_PARTITION)
        return found or Partition(DEFAULT_PARTITION, self.state.units, 0)

    def _find_orphans(self) -> None:
        """Those that an earlier import left in the log."""
        partition = self.partition
        causes = {v.alloc_key: v.idx for v in self.history.violations() if v.rule == "orphan"}
        for node in partition.nodes.values():
            for key, entry in node.allocated.entries.items():
                if key not in partition.placed.get(node.id, ()) and key not in partition.charges:
                    size = self.state.units.unpack(entry.amount)
                    self.orphans.add(Orphan(key, entry.app, node.id, size, idx=causes.get(key)))

    def write(self, seen: SourceEvent, event: Event) -> None:
        """Record an event as a step of its own."""
        history, now_ns, at_ns, text = self.history, self.state.now_ns, seen.at_ns, seen.text
        if len(text) > MAX_SOURCE_CHARS:
            text = text[:MAX_SOURCE_CHARS]
        if at_ns < now_ns:  # noqa: PLR1730 (`max` is slow)
            at_ns = now_ns
        history.record(at_ns, event, seen.origin or None, text or None)
        history.end_step()

    def open_step(self, seen: SourceEvent, event: Event) -> None:
        """Record an event in the same step as the next."""
        at_ns = max(seen.at_ns, self.state.now_ns)
        self.history.record(at_ns, event, seen.origin or None, seen.text[:MAX_SOURCE_CHARS] or None)

    def write_step(self, seen: SourceEvent, *events: Event) -> None:
        for event in events:
            self.open_step(seen, event)
        self.history.end_step()
        self.partition = self._partition()

    def resolve(self, seen: SourceEvent) -> None:
        """Learn the event's alias, and replace any that it uses with the key."""
        if (type(seen) is SawAllocated or type(seen) is SawSwapDecided) and seen.alias:
            self.learn_alias(seen.alias, seen.key)
        if self.aliases.keys and isinstance(seen, PodEvent):
            seen.resolve(self.aliases.keys)

    def learn_alias(self, alias: str, key: str) -> None:
        self.aliases.learn(alias, key, self.partition.pods)


Handler = Callable[[ImportState, Seen], None]
HANDLERS: dict[type[SourceEvent], Handler[Any]] = {}


def handles(kind: type[Seen]) -> Callable[[Handler[Seen]], Handler[Seen]]:
    def register(handler: Handler[Seen]) -> Handler[Seen]:
        HANDLERS[kind] = handler
        return handler

    return register
