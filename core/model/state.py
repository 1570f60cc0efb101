"""The facts that a history has established, each with its books. Only the fold changes them.

Objects compare by identity. One that has ended is marked `gone`, for whoever still holds it.
"""

from dataclasses import dataclass, field
from sys import intern
from typing import Literal, NamedTuple
from weakref import ref

from msgspec import Struct

from hindcast.core.model.books import KINDS, Book, BookKey, levels
from hindcast.core.model.cluster import Cluster
from hindcast.core.model.config import PartitionSpec, QueueSpec, Settings
from hindcast.core.model.constraints import Labels, Taint
from hindcast.core.model.events.base import AppState, BookName, Scope, Termination
from hindcast.core.model.events.decisions import (
    AppAdded,
    AskAdded,
    NodeCharged,
    Proposed,
    QueueState,
    TimerKind,
)
from hindcast.core.model.resources import SECOND_NS, Amount, Mask, Quantities, Units

RUNNING = frozenset({"Starting", "Running"})
FINISHED = frozenset({"Completed", "Failed", "Rejected", "Expired"})
GROUP_CACHE_NS = 300 * SECOND_NS  # how long YuniKorn remembers a user's groups

_LEAST_BOOKS_BETWEEN_SWEEPS = 1024

Books = tuple[Book, ...]
Phase = Literal["pending", "replacing", "allocated"]


@dataclass(slots=True, eq=False)
class Node:
    partition: "Partition"
    id: str
    capacity: Quantities | None
    attributes: Labels
    schedulable: bool
    taints: tuple[Taint, ...] = ()
    removing_idx: int | None = None
    # YuniKorn does not refresh a node's score for foreign pods or resizes: this much is not in it.
    unscored: Amount = 0
    gone: bool = False
    size: Amount = field(init=False)
    allocated: Book = field(init=False)  # its entries are the allocations that the node lists
    occupied: Book = field(init=False)
    reservations: dict[str, "Pod"] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.size = self.partition.units.pack(self.capacity or {})
        self.allocated = self.partition.book("node", self.id, "allocated")
        self.occupied = self.partition.book("node", self.id, "occupied")


class Bound(NamedTuple):
    """A limit on the types in `lanes`; any other type is unlimited."""

    amount: Amount
    lanes: Mask


@dataclass(slots=True, eq=False)
class Queue:
    partition: "Partition"
    path: str
    spec: QueueSpec
    state: QueueState
    admitted: int = 0  # YuniKorn's count of running applications, which stops at the limit and at 0
    gone: bool = False
    maximum: Bound | None = field(init=False)  # root's is the partition's capacity instead
    allocated: Book = field(init=False)
    pending: Book = field(init=False)
    preempting: Book = field(init=False)
    slots: Book = field(init=False)  # its entries are the allocating-accepted applications
    running: Book = field(init=False)

    def __post_init__(self) -> None:
        book = self.partition.book
        self.maximum = self.partition.bound(self.spec.max_resources)
        self.allocated = book("queue", self.path, "allocated")
        self.pending = book("queue", self.path, "pending")
        self.preempting = book("queue", self.path, "preempting")
        self.slots = book("queue", self.path, "slots")
        self.running = book("queue", self.path, "running")

    @property
    def parent(self) -> str | None:
        return self.path.rpartition(".")[0] or None


class TaskGroup(Struct):
    """How many placeholders of a gang's task group have come and gone."""

    size: Quantities
    received: int = 0
    replaced: int = 0
    timed_out: int = 0
    withdrawn: int = 0  # while still pending; YuniKorn goes on waiting for these


@dataclass(slots=True, eq=False)
class App:
    partition: "Partition"
    spec: AppAdded
    idx: int  # of its arrival
    added_ns: int
    submitted_ns: int  # moves back to the creation of any older ask
    state_since_ns: int
    queue: str | None
    user: str | None
    group: str | None = None  # None until one is chosen; empty if none applies
    state: AppState = "New"
    holds_slot: bool = False
    counted: bool = False  # against its user's and group's `maxapplications`
    task_groups: dict[str, TaskGroup] = field(default_factory=dict)
    gone: bool = False
    id: str = field(init=False)
    pods: dict[str, "Pod"] = field(init=False, default_factory=dict)
    allocated: Book = field(init=False)  # without its placeholders
    placeholder: Book = field(init=False)
    pending: Book = field(init=False)
    # Every book that one of its asks, allocations or placeholders is posted to.
    ask_books: Books = field(init=False)
    real_books: Books = field(init=False)
    placeholder_books: Books = field(init=False)
    _unreplaced: Book | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.id = self.spec.app
        self.allocated = self.partition.book("app", self.id, "allocated")
        self.placeholder = self.partition.book("app", self.id, "placeholder")
        self.pending = self.partition.book("app", self.id, "pending")
        self.find_books()

    def find_books(self) -> None:
        shared = (*self.queue_books("allocated"), *self.owner_books("allocated"))
        self.ask_books = (self.pending, *self.queue_books("pending"))
        self.real_books = (self.allocated, *shared)
        self.placeholder_books = (self.placeholder, *shared)

    @property
    def unreplaced(self) -> Book:
        """How many placeholders it has, pending or allocated. Only gangs need it, so it opens on demand."""
        if self._unreplaced is None:
            self._unreplaced = self.partition.book("app", self.id, "unreplaced")
        return self._unreplaced

    def queue_books(self, book: BookName) -> Books:
        return self.partition.path_books("queue", "", book, self.queue)

    def owner_books(self, book: BookName) -> Books:
        """Its user's and its group's, at every level."""
        along = self.partition.path_books
        users = along("user", self.user, book, self.queue) if self.user else ()
        return users + along("group", self.group, book, self.queue) if self.group else users


@dataclass(slots=True, eq=False)
class Pod:
    """An ask, or the allocation that it became."""

    app: App
    spec: AskAdded
    size: Amount
    idx: int  # of its arrival
    created_ns: int
    phase: Phase = "pending"
    node: str | None = None  # where it is, or is going while replacing; None if unknown
    placed_idx: int = 0
    placed_ns: int = 0
    releasing: Termination | None = None
    partner: str | None = None  # the other half of a swap under way
    reserved_node: str | None = None
    reserved_idx: int = 0
    reserved_ns: int = 0
    preemption_tried_ns: int | None = None
    triggered_preemption: bool = False
    gone: bool = False

    @property
    def key(self) -> str:
        return self.spec.key

    def look_alike(self) -> "Pod":
        """An ask like this one is now, which will not change if this one is resized or placed."""
        return Pod(self.app, self.spec, self.size, self.idx, self.created_ns)


@dataclass(slots=True, eq=False)
class Charge:
    """Something on a node that no application holds: a foreign pod, or a placement in flight."""

    partition: "Partition"
    spec: NodeCharged
    size: Amount
    gone: bool = False


class Timer(NamedTuple):
    due_ns: int
    idx: int


@dataclass(slots=True, eq=False)
class Partition:
    name: str
    units: Units
    created_ns: int
    spec: PartitionSpec = field(default_factory=PartitionSpec)
    capacity: Amount = 0  # root's maximum
    proposal: Proposed | None = None
    namespaces: dict[str, Labels] = field(default_factory=dict)  # those that have labels
    nodes: dict[str, Node] = field(default_factory=dict)
    queues: dict[str, Queue] = field(default_factory=dict)
    apps: dict[str, App] = field(default_factory=dict)
    pods: dict[str, Pod] = field(default_factory=dict)
    charges: dict[str, Charge] = field(default_factory=dict)
    timers: dict[tuple[TimerKind, str], Timer] = field(default_factory=dict)
    books: dict[BookKey, Book] = field(default_factory=dict)
    # Allocations by the node that they name, whether or not it exists.
    placed: dict[str, dict[str, Pod]] = field(default_factory=dict)
    allocations: Book = field(init=False)
    placeholders: Book = field(init=False)
    reservations: Book = field(init=False)
    # Results that depend only on the configuration. It is emptied when a queue changes, and now and then.
    memo: dict[object, object] = field(init=False, default_factory=dict)
    _paths: dict[BookKey, Books] = field(init=False, default_factory=dict)
    _books_until_sweep: int = field(init=False, default=_LEAST_BOOKS_BETWEEN_SWEEPS)

    def __post_init__(self) -> None:
        self.name = intern(self.name)  # msgspec omits a default by identity, and the bytes must not vary
        self.allocations = self.book("partition", self.name, "allocations")
        self.placeholders = self.book("partition", self.name, "placeholders")
        self.reservations = self.book("partition", self.name, "reservations")

    def book(self, scope: Scope, name: str, book: BookName, queue: str | None = None) -> Book:
        """The named book. One that nothing was posted to yet is opened empty."""
        found = self.books.get(key := (scope, name, book, queue))
        if found is None:
            self._books_until_sweep -= 1
            if not self._books_until_sweep:
                self._sweep_books()
            found = self.books[key] = Book(self.name, scope, name, book, queue, intern(f"{scope}.{book}"), {})
        return found

    def _sweep_books(self) -> None:
        """Forget the empty books that nothing refers to, such as those of users and queues long gone.

        No event ends a user, so its books would stay for ever. Opening one again gives an equal book, so
        forgetting it changes nothing, unless someone still holds the old one: an application, the checker
        or the scheduler's index. Weak references tell that without knowing who the holders are.
        """
        self._paths.clear()
        self.memo.clear()
        in_use = [book for book in self.books.values() if book.recorded or book.observed or book.entries]
        every_book = [(key, ref(book)) for key, book in self.books.items()]
        self.books.clear()
        self.books.update({key: book for key, weak in every_book if (book := weak()) is not None})
        del in_use
        self._books_until_sweep = len(self.books) + _LEAST_BOOKS_BETWEEN_SWEEPS

    def path_books(self, scope: Scope, name: str, book: BookName, queue: str | None) -> Books:
        """One book at each level from a queue up to root: the queues' own, a user's or a group's."""
        found = self._paths.get(key := (scope, name, book, queue))
        if found is None:
            found = self._paths[key] = self._open_path(*key)
        return found

    def _open_path(self, scope: Scope, name: str, book: BookName, queue: str | None) -> Books:
        return tuple(
            self.book(scope, level, book) if scope == "queue" else self.book(scope, name, book, level)
            for level in levels(queue)
        )

    def bound(self, limit: Quantities | None) -> Bound | None:
        return Bound(self.units.pack(limit), self.units.mask(limit)) if limit else None


@dataclass(slots=True, eq=False)
class State:
    units: Units = field(default_factory=Units)
    partitions: dict[str, Partition] = field(default_factory=dict)
    idx: int = 0  # of the last event
    now_ns: int = 0
    scheduler: str | None = None  # whose history this is, if its start was seen
    version: str | None = None
    config: str | None = None
    settings: Settings = field(default_factory=Settings)
    faults: tuple[str, ...] = ()
    builtin_manager: bool = True
    rested_idx: int = 0  # equal to `idx` while the scheduler is at rest
    rested_ns: int = 0
    # The groups that each user was last sent with, and when. Oldest first, and none long past GROUP_CACHE_NS.
    sent_groups: dict[str, tuple[tuple[str, ...], int]] = field(default_factory=dict)
    # How far an imported history can be trusted.
    imported: bool = False
    covered: frozenset[str] = frozenset(KINDS)
    settle_ns: int = 0
    unbroken: bool = False  # the start was seen, and no gap since
    cluster: Cluster = field(default_factory=Cluster)
    restarted_idx: int = 0

    @property
    def cluster_only(self) -> bool:
        """Whether all that is known comes from Kubernetes, which has pods and nodes but no books."""
        return not self.covered

    def knows(self, book: Book) -> bool:
        """Whether `book.recorded` is the scheduler's own figure. If not, it only follows the facts."""
        return book.observed or book.kind in self.covered
