"""What the timeline's handlers share: the history, and the little that its state cannot tell them."""

import heapq
from collections import OrderedDict, deque
from collections.abc import Callable
from itertools import count
from typing import NamedTuple, TypeVar

from hindcast.core.history import History
from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.timeline.node_accounts import Account
from hindcast.core.model.books import BookKey
from hindcast.core.model.events.base import DEFAULT_PARTITION, Event
from hindcast.core.model.events.decisions import AskAdded
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.model.state import Partition, Pod

SETTLE_NS = SECOND_NS
PATIENCE_NS = SETTLE_NS // 2  # how long the other half of a change is awaited
NEVER = 1 << 64
DUMP = "state dump"
MAX_SOURCE_CHARS = 4096
_REMEMBERED = 20_000

V = TypeVar("V")


class Latest(OrderedDict[str, V]):
    """A mapping that forgets its oldest entries, so that memory does not follow the log's length."""

    def put(self, name: str, value: V) -> None:
        self[name] = value
        if len(self) > _REMEMBERED:
            self.popitem(last=False)


class Orphan(NamedTuple):
    """An allocation that its application let go of, and its node did not."""

    key: str
    app: str | None
    node: str
    size: Quantities
    queue: str | None = None
    idx: int | None = None  # of the release
    with_app: bool = False  # it went with its application, which pays the queue back as a whole


class Claim(NamedTuple):
    """Outside evidence that an allocation's pod does not run."""

    sighting: Sighting
    pod: Pod
    evidence: str
    since_ns: int
    certain: bool


class Scribe:
    def __init__(self, history: History) -> None:
        self.history, self.state = history, history.state
        self.recent: deque[Sighting] = deque(maxlen=2 * _REMEMBERED)
        self.due_ns = NEVER
        self._deadlines: list[tuple[int, int, Callable[[], None]]] = []
        self._order = count()
        self.aliases: dict[str, str] = {}
        self._aliases_limit = _REMEMBERED
        self.pod_names = Latest[str]()  # of pods that have not asked yet
        self.heard_ns = 0  # the latest moment that a source covers
        self.pods_weighed = False
        self.partitions: set[str] = set()  # as the sources name them
        self.pod_lists: list[Sighting] = []
        self.typed_from_idx = NEVER  # asks from here on are known to be placeholders or not
        self.forget()
        self.doubtful_idx = self.state.idx
        causes = {v.alloc_key: v.idx for v in history.violations() if v.rule == "orphan"}
        for node in self.partition.nodes.values():
            for key, entry in node.allocated.entries.items():
                if key not in self.partition.placed.get(node.id, ()) and key not in self.partition.charges:
                    size = self.state.units.unpack(entry.amount)
                    orphan = Orphan(key, entry.app, node.id, size, idx=causes.get(key))
                    self.orphans[key] = self.unconfirmed[key] = orphan

    def forget(self) -> None:
        """Begin again, as the state has."""
        self.partition = self._partition()
        self.fresh_idx = self.state.idx
        self.held: Sighting | None = None  # one side of a change, whose other side usually comes next
        self.user_charges: list[Sighting] = []
        self.user_credits: list[Sighting] = []
        self.orphans: dict[str, Orphan] = {}
        self.unconfirmed: dict[str, Orphan] = {}  # with those whose node has gone since
        self.unbound = Latest[Sighting]()  # releases that overtook a placement not yet reported
        self.released = Latest[tuple[AskAdded | None, int]]()  # with when
        self.gone_apps = Latest[str | None]()  # with their queues
        self.gone_nodes = Latest[None]()
        self.successors = Latest[tuple[str, str]]()  # application and member, by unknown placeholder
        self.owing: tuple[str | None, str | None] | None = None  # user and queue of a removal under way
        self.slot_endings = Latest[tuple[int, int]]()  # index and time at which a slot's holder ended
        self.leaving_apps: dict[str, Sighting] = {}  # removed, but with releases still to come
        self.leaving_nodes: dict[str, Sighting] = {}
        self.whole_nodes: set[str] = set()  # seen from their arrival on
        self.accounts: dict[str, Account] = {}  # of YARN's nodes
        self.unplaced: dict[str, Sighting] = {}  # its containers that no node has taken yet
        self.claims: dict[str, Claim] = {}
        self.confirmed: set[str] = set()  # the allocations of the latest dump
        self.suspicions: tuple[int, set[tuple[object, ...]]] = (0, set())  # its stamp and differences
        self.blamed: set[tuple[BookKey, str]] = set()  # the books that each orphan is known to be off
        self.raced_app = ""  # its removal found an allocation that had no node yet
        self.commit_failed_ns = 0
        self.doubtful_idx = 0  # facts up to here may have ended in a gap

    def _partition(self) -> Partition:
        found = self.state.partitions.get(DEFAULT_PARTITION)
        return found or Partition(DEFAULT_PARTITION, self.state.units, 0)

    def write(self, s: Sighting, event: Event) -> None:
        """Record an event as a step of its own."""
        history, now_ns = self.history, self.state.now_ns
        history.record(max(now_ns, s.at_ns), event, s.origin, s.text[:MAX_SOURCE_CHARS] or None)
        history.end_step()

    def open_step(self, s: Sighting, event: Event) -> None:
        """Record an event in the same step as the next."""
        self.history.record(
            max(s.at_ns, self.state.now_ns), event, s.origin, s.text[:MAX_SOURCE_CHARS] or None
        )

    def write_step(self, s: Sighting, *events: Event) -> None:
        for event in events:
            self.open_step(s, event)
        self.history.end_step()
        self.partition = self._partition()

    def later(self, due_ns: int, action: Callable[[], None]) -> None:
        heapq.heappush(self._deadlines, (due_ns, next(self._order), action))
        self.due_ns = self._deadlines[0][0]

    def run_due(self, now_ns: int) -> None:
        deadlines = self._deadlines
        while deadlines and deadlines[0][0] <= now_ns:
            heapq.heappop(deadlines)[2]()
        self.due_ns = deadlines[0][0] if deadlines else NEVER

    def resolve(self, s: Sighting) -> None:
        """Learn the sighting's alias, and replace any that it uses with the key."""
        if s.alias:
            self.learn_alias(s.alias, s.key)
        if aliases := self.aliases:
            s.key, s.other = aliases.get(s.key, s.key), aliases.get(s.other, s.other)

    def learn_alias(self, alias: str, key: str) -> None:
        self.aliases[alias] = key
        if len(self.aliases) > self._aliases_limit:
            known = list(self.aliases.items())
            old, new = known[: -_REMEMBERED // 2], known[-_REMEMBERED // 2 :]
            self.aliases = dict([pair for pair in old if pair[1] in self.partition.pods] + new)
            self._aliases_limit = _REMEMBERED + 2 * len(self.aliases)


Handler = Callable[[Scribe, Sighting], None]
HANDLERS: dict[Saw, Handler] = {}


def handles(*kinds: Saw) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register
