"""How a ResourceManager's messages are matched, and what is remembered from one line to the next.

A reader is a function under `@reads(pattern)`. The groups `key`, `app`, `node` and `size` mean the same
in every pattern.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

from hindcast.core.importers.source_events import NODE_BOOK, Place, SawNote, SawReporting, SourceEvent
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import YARN_SOURCE
from hindcast.core.model.resources import MAX_QUANTITY, SECOND_NS, Quantities
from hindcast.core.text.input_limits import MIB

CONTAINER = r"(?P<key>container_(?:e\d+_)?(?P<app>\d+_\d+)_\d+_\d+)"
APP = r"application_(?P<app>\d+_\d+)"
ATTEMPT = r"appattempt_(?P<app>\d+_\d+)_\d+"
SIZE = r"<(?P<size>[^>]*)>"

_UNITS = {"memory": ("memory", MIB), "vCores": ("vcore", 1000)}
_INITIALS = 5
_ONE_ACTION_NS = 2 * SECOND_NS


class MatchedLine(NamedTuple):
    """A line that matched a pattern."""

    at: Place
    found: re.Match[str]
    at_info: bool  # else its level may be switched off again at any time
    key: str
    app: str
    node: str
    size: Quantities | None

    def follows(self, earlier: "MatchedLine | None") -> bool:
        """Whether so soon that both can belong to one action."""
        return earlier is not None and self.at[0] - earlier.at[0] < _ONE_ACTION_NS

    def note(self, topic: Topic, says: str) -> SawNote:
        return SawNote(*self.at, self.key, self.app, self.node, topic, str(says))


@dataclass
class LogHabits:
    """What this log has shown that it reports. That outlasts a restart."""

    version: str = ""
    logs_releases: bool | None = None  # None until the source has named itself
    logs_placements: bool = False
    waits_for_nodes: bool = True  # a node keeps a killed container until its NodeManager reports it gone
    # A search for one node finds no transitions, and one for an application no line without its ID.
    has_transitions: bool = False
    has_general_lines: bool = False

    @property
    def is_whole(self) -> bool:
        return self.has_transitions and self.has_general_lines

    def report(self, at: Place, logs_releases: bool) -> Iterator[SourceEvent]:
        if logs_releases != self.logs_releases:
            self.logs_releases = logs_releases
            yield SawReporting(at[0], at[1], "", YARN_SOURCE, (NODE_BOOK,) if logs_releases else ())


@dataclass
class ManagerMemory:
    """What is known of the active ResourceManager. Each start or takeover begins a new one."""

    habits: LogHabits
    # Nodes
    capacities: dict[str, Quantities] = field(default_factory=dict)
    unsized_nodes: set[str] = field(default_factory=set)  # added before their registration was logged
    reservations: dict[str, MatchedLine] = field(default_factory=dict)  # by node
    # Containers
    granted: set[str] = field(default_factory=set)  # live ones whose application was seen to get them
    unsized_containers: set[str] = field(default_factory=set)  # of those, the ones with no size yet
    recovering: MatchedLine | None = None
    preempted: set[str] = field(default_factory=set)  # and about to end
    # Applications
    holdings: dict[str, set[str]] = field(default_factory=dict)  # their containers
    outcomes: dict[str, str] = field(default_factory=dict)  # of those that have ended, but hold containers
    entering: dict[str, list[str]] = field(
        default_factory=dict
    )  # their next queue's parents, innermost first
    activation: MatchedLine | None = None  # the last line that said whether one was activated
    held_back: dict[str, str] = field(default_factory=dict)  # why their queue has not activated them
    left_out: set[str] = field(default_factory=set)  # their attempt has a container whose size no line gave
    # Queues
    totals_in_move: dict[str, MatchedLine] = field(default_factory=dict)
    counts_more: bool = False  # the queues' totals follow rules that the log does not show

    def is_moving(self, now: MatchedLine) -> bool:
        return any(map(now.follows, self.totals_in_move.values()))


Reader = Callable[[ManagerMemory, MatchedLine], Iterable[SourceEvent] | None]
R = TypeVar("R", bound=Reader)
_READERS: dict[str, list[tuple[re.Pattern[str], Reader]]] = {}  # by their messages' first letters
_ABOUT_NODE: list[tuple[re.Pattern[str], Reader]] = []  # their messages begin with a node's name


def reads(pattern: str, begins: str = "") -> Callable[[R], R]:
    """`begins` is the message's first letters, if the pattern does not begin with them."""

    def register(reader: R) -> R:
        about_node = pattern.startswith("(?P<node>")
        readers = _ABOUT_NODE if about_node else _READERS.setdefault((begins or pattern)[:_INITIALS], [])
        readers.append((re.compile(pattern), reader))
        return reader

    return register


def find_reader(text: str) -> tuple[Reader, re.Match[str]] | None:
    for readers in (_READERS.get(text[:_INITIALS], ()), _ABOUT_NODE):
        for pattern, reader in readers:
            if found := pattern.match(text):
                return reader, found
    return None


@lru_cache(maxsize=4096)
def sizes(text: str) -> Quantities:
    """Read `memory:1024, vCores:1, yarn.io/gpu: 2` into bytes, thousandths of a core and counts.

    The result is shared. Raises ValueError.
    """
    size = {}
    for part in text.split(","):
        written, _, digits = part.strip().rpartition(":")
        if written.startswith("max ") or "." in digits:
            continue  # EMR adds the node's limits, and MapR fractions of a disk
        name, unit = _UNITS.get(written, (written, 1))
        size[name] = int(digits.strip().rstrip("kKMGTPi")) * unit
        if abs(size[name]) > MAX_QUANTITY:
            raise ValueError(text)
    return {name: amount for name, amount in size.items() if amount}
