"""Books: the totals and lists that a scheduler keeps beside the facts, and decides from."""

from dataclasses import dataclass
from functools import lru_cache

from msgspec import Struct

from hindcast.core.model.events.base import BookName, Scope
from hindcast.core.model.resources import Amount

KINDS = (
    "node.allocated",
    "node.occupied",
    "queue.allocated",
    "queue.pending",
    "queue.preempting",
    "queue.slots",
    "queue.running",
    "app.allocated",
    "app.placeholder",
    "app.pending",
    "app.unreplaced",
    "user.allocated",
    "user.running",
    "group.allocated",
    "group.running",
    "partition.allocations",
    "partition.placeholders",
    "partition.reservations",
)
# These also list who is in them: a node its allocations, a queue the applications in its slots, and a
# gang the task groups that have placeholders.
LISTS = ("node.allocated", "queue.slots", "app.unreplaced")
# Reports show this one only while it is wrong. Otherwise it repeats what the pods say.
SHOWN_IF_WRONG = "app.unreplaced"

BookKey = tuple[Scope, str, BookName, str | None]  # scope, name, book, and a user's or group's level


class Entry(Struct, frozen=True, array_like=True, gc=False):
    app: str | None
    amount: Amount


@dataclass(slots=True, eq=False, weakref_slot=True)
class Book:
    partition: str
    scope: Scope
    name: str
    book: BookName
    queue: str | None
    kind: str  # one of KINDS
    entries: dict[str, Entry]  # empty unless the kind is one of LISTS
    recorded: Amount = 0
    observed: bool = False  # a source has stated this total, whether or not it covers the kind
    gone: bool = False
    # The checker's working columns. No decision and no fold reads them, and no snapshot holds them.
    recounted: Amount = 0
    drift: Amount = 0  # recorded - recounted, at the end of the last step

    @property
    def key(self) -> BookKey:
        return self.scope, self.name, self.book, self.queue


@lru_cache(maxsize=4096)
def levels(queue: str | None) -> tuple[str, ...]:
    """A queue's path and those of its ancestors, from the queue up to root."""
    paths = []
    while queue:
        paths.append(queue)
        queue = queue.rpartition(".")[0]
    return tuple(paths)
