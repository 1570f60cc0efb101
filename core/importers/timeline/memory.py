"""The parts of an import's state: what the log's own state cannot tell the handlers, by job."""

import heapq
from collections import OrderedDict
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, TypeVar

from msgspec import Struct

from hindcast.core.importers.source_events import (
    ExplainingEvent,
    PodEvent,
    SawAllocated,
    SawNodeCredited,
    SawReleased,
    SawReleaseMissNode,
    SawUserCharged,
    SawUserCredited,
    SourceEvent,
)
from hindcast.core.model.books import BookKey
from hindcast.core.model.events.decisions import AskAdded
from hindcast.core.model.resources import Quantities

NEVER = 1 << 64
REMEMBERED = 20_000

V = TypeVar("V")


class Latest(OrderedDict[str, V]):
    """A mapping that forgets its oldest entries, so that memory does not follow the log's length."""

    def put(self, name: str, value: V) -> None:
        self[name] = value
        if len(self) > REMEMBERED:
            self.popitem(last=False)


class Deadlines:
    """What is to be done once the sources have reached a certain time."""

    def __init__(self) -> None:
        self.next_ns = NEVER
        self._heap: list[tuple[int, int, Callable[[], None]]] = []
        self._order = count()

    def add(self, due_ns: int, action: Callable[[], None]) -> None:
        heapq.heappush(self._heap, (due_ns, next(self._order), action))
        self.next_ns = self._heap[0][0]

    def run_until(self, now_ns: int) -> None:
        heap = self._heap
        while heap and heap[0][0] <= now_ns:
            heapq.heappop(heap)[2]()
        self.next_ns = heap[0][0] if heap else NEVER


class Aliases:
    """YuniKorn 1.4 calls an allocation by its key in some records, and by a UUID in others."""

    def __init__(self) -> None:
        self.keys: dict[str, str] = {}  # by alias
        self._limit = REMEMBERED

    def learn(self, alias: str, key: str, live_keys: Container[str]) -> None:
        self.keys[alias] = key
        if len(self.keys) > self._limit:
            known = list(self.keys.items())
            old, new = known[: -REMEMBERED // 2], known[-REMEMBERED // 2 :]
            self.keys = dict([pair for pair in old if pair[1] in live_keys] + new)
            self._limit = REMEMBERED + 2 * len(self.keys)


class SecondHolders:
    """The keys that a second application holds too; see `second_holders.py`."""

    def __init__(self) -> None:
        self.apps: dict[str, set[str]] = {}  # by key
        self._last_released = ""

    def add(self, key: str, app: str) -> str:
        self.apps.setdefault(key, set()).add(app)
        return self.key_in(app, key)

    def key_in(self, app: str, key: str) -> str:
        return f"{key}@{app}" if app in self.apps.get(key, ()) else key

    def stands_in(self, ask: AskAdded) -> bool:
        return ask.app in self.apps.get(ask.key.removesuffix(f"@{ask.app}"), ())

    def resolve(self, seen: PodEvent, held: PodEvent | None) -> None:
        """A node's records may name no application, and go with the application's next to them."""
        if seen.key not in self.apps or isinstance(seen, ExplainingEvent):
            return
        key = self.key_in(seen.app, seen.key)
        if isinstance(seen, SawReleased):
            self._last_released = key
        elif isinstance(seen, SawNodeCredited) and not seen.app and self._last_released.startswith(key):
            key = self._last_released
        elif isinstance(seen, SawAllocated) and held and held.key == seen.key:
            held.key = key
        seen.key = key


class LogPosition(Struct, gc=False):
    idx: int  # 0 if no event of the log is the one
    at_ns: int


@dataclass(slots=True)
class Trust:
    """How much of the log's state the sources can vouch for."""

    fresh_idx: int  # the state began again at this event
    doubtful_idx: int = 0  # facts up to here may have ended in a gap
    typed_from_idx: int = NEVER  # asks from here on are known to be placeholders or not
    whole_nodes: dict[str, LogPosition] = field(default_factory=dict)  # seen from their arrival on
    late_ns: int = 0  # when the log begins, if this process was already running then
    started_ns: int = 0  # when this process did, if a dump has said so
    dumped_ns: int = 0  # the first dump since the last gap, from which on nothing is hidden

    def is_older(self, end: LogPosition | None) -> bool:
        """Whether something that is known to have ended, then or at an unknown time, did so before the log."""
        return bool(self.late_ns) and (end is None or end.at_ns < self.late_ns)


class Departure(LogPosition):
    """The end of an allocation, or of another scheduler's pod."""

    ask: AskAdded | None = None
    node: str | None = None
    with_node: bool = False  # its node was removed
    by_dump: bool = False  # a dump lacked it, so it ended then or earlier


@dataclass(slots=True)
class Departed:
    """What has ended lately, so that a late record does not bring it back."""

    pods: Latest[Departure] = field(default_factory=Latest)
    foreign: Latest[Departure] = field(default_factory=Latest)
    apps: Latest[str | None] = field(default_factory=Latest)  # with their queues
    nodes: Latest[None] = field(default_factory=Latest)
    app_ends: Latest[LogPosition] = field(default_factory=Latest)  # when each finished or was removed

    def remembers(self, since_ns: int) -> bool:
        """Whether every pod that ended after this time is still here."""
        full = (ends for ends in (self.pods, self.foreign) if len(ends) >= REMEMBERED)
        return all(next(iter(ends.values())).at_ns < since_ns for ends in full)


@dataclass(slots=True)
class Removals:
    """Removals that were announced, and whose releases are still to come."""

    apps: dict[str, SourceEvent] = field(default_factory=dict)
    nodes: dict[str, SourceEvent] = field(default_factory=dict)
    raced_app: str = ""  # its removal found an allocation that had no node yet


class Orphan(NamedTuple):
    """An allocation that its application let go of, and its node did not."""

    key: str
    app: str | None
    node: str
    size: Quantities
    queue: str | None = None
    idx: int | None = None  # of the release
    with_app: bool = False  # it went with its application, which pays the queue back as a whole
    older: bool = False  # than the log


@dataclass(slots=True)
class Orphans:
    on_nodes: dict[str, Orphan] = field(default_factory=dict)
    ever: dict[str, Orphan] = field(default_factory=dict)  # with those whose node has gone since
    blamed: set[tuple[BookKey, str]] = field(default_factory=set)  # the books that each is known to be off
    # Releases that overtook a placement that is not reported yet.
    awaited: Latest[SawReleaseMissNode] = field(default_factory=Latest)

    def add(self, orphan: Orphan) -> None:
        self.on_nodes[orphan.key] = self.ever[orphan.key] = orphan


@dataclass(slots=True)
class UserRecords:
    """Changes to users' usage that wait to be paired with an application's record."""

    charges: list[SawUserCharged] = field(default_factory=list)
    credits: list[SawUserCredited] = field(default_factory=list)
    owing: tuple[str | None, str | None] | None = None  # user and queue of a removal under way
