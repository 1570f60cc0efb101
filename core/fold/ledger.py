"""The context of the fold's handlers: the state, posting to books, and what the step has touched."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from hindcast.core.model.books import LISTS, Book, Entry
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events.base import Event, Posting
from hindcast.core.model.events.decisions import TimerKind
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import App, Books, Charge, Node, Partition, Pod, Queue, State


class Misfit(NamedTuple):
    """An event that could not apply as written, such as the release of something not held."""

    idx: int
    event: Event
    problem: str


@dataclass(slots=True)
class Touched:
    """What one step may have changed. An object can be listed twice; one that ended is `gone`."""

    cause: Event | None = None  # the step's first event with postings of its own, or else its first change
    cause_idx: int = 0
    irregular: bool = False  # the cause has postings of its own
    constrained: bool = False  # a pod was given constraints
    pods: list[Pod] = field(default_factory=list)
    books: list[Book] = field(default_factory=list)
    entries: list[tuple[Book, str]] = field(default_factory=list)
    apps: list[App] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    queues: list[Queue] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)
    timers: list[tuple[Partition, TimerKind, str]] = field(default_factory=list)
    misfits: list[Misfit] = field(default_factory=list)
    namespaces: list[Partition] = field(default_factory=list)  # whose namespaces changed
    cluster_pods: list[ClusterPod] = field(default_factory=list)

    def clear(self) -> None:
        self.cause, self.irregular, self.constrained = None, False, False
        self.pods, self.books, self.entries = [], [], []
        if self.apps or self.timers:
            self.apps, self.timers = [], []
        if self.nodes or self.queues or self.charges or self.misfits or self.namespaces or self.cluster_pods:
            self.nodes, self.queues, self.charges = [], [], []
            self.misfits, self.namespaces, self.cluster_pods = [], [], []


class Ledger:
    __slots__ = ("scopes", "state", "touched")

    def __init__(self, state: State) -> None:
        self.state = state
        self.touched = Touched()
        self.scopes: tuple[object, ...] | None = None  # if set, implied postings reach only these

    def partition(self, event: Event) -> Partition:
        state = self.state
        found = state.partitions.get(event.partition)
        if found is None:
            found = Partition(event.partition, state.units, state.now_ns)
            state.partitions[found.name] = found
        return found

    def misfit(self, event: Event, problem: str) -> None:
        self.touched.misfits.append(Misfit(self.state.idx, event, problem))

    def touch_pod(self, partition: Partition, key: str) -> None:
        if (pod := partition.pods.get(key)) is not None:
            self.touched.pods.append(pod)

    def post(self, books: Books, amount: Amount) -> None:
        """Make an implied posting."""
        if (scopes := self.scopes) is not None:
            covered = self.state.covered
            books = tuple([book for book in books if book.scope in scopes or book.kind not in covered])
        for book in books:
            book.recorded += amount
        self.touched.books += books

    def post_entry(self, book: Book, key: str, app: str | None, amount: Amount) -> None:
        """Make an implied posting to a book that lists who is in it."""
        touched = self.touched
        touched.entries.append((book, key))  # even if it is left out, since what it should list has changed
        if self.scopes is not None and book.scope not in self.scopes and book.kind in self.state.covered:
            return
        book.recorded += amount
        touched.books.append(book)
        if (entry := book.entries.get(key)) is not None:
            app, amount = app or entry.app, amount + entry.amount
        if amount > 0:
            book.entries[key] = Entry(app, amount)
        elif entry is not None:
            del book.entries[key]

    def post_explicit(self, partition: Partition, posting: Posting) -> Book:
        """Only while `scopes` is unset."""
        book = partition.book(posting.scope, posting.name, posting.book, posting.queue)
        if posting.scope == "node" and posting.name not in partition.nodes:
            return book  # as in YuniKorn, what is posted to a node that has gone is lost with it
        amount = self.state.units.pack(posting.amount)
        key = posting.key if posting.scope == "node" else posting.task_group or posting.app
        if key is not None and book.kind in LISTS:
            self.post_entry(book, key, posting.app, amount)
            self.touch_pod(partition, key)
        else:
            book.recorded += amount
            self.touched.books.append(book)
        return book

    def clear_book(self, book: Book) -> None:
        for key in book.entries:
            self.touched.entries.append((book, key))
        self.touched.books.append(book)
        book.entries.clear()
        book.recorded, book.observed = 0, False

    def close_book(self, partition: Partition, book: Book) -> None:
        """Discard a book along with its owner, and any leak along with the book."""
        self.clear_book(book)
        book.gone = True
        del partition.books[book.key]


E = TypeVar("E", bound=Event)
Handler = Callable[[Ledger, E], None]
HANDLERS: dict[type[Event], Handler[Any]] = {}


def folds(kind: type[E]) -> Callable[[Handler[E]], Handler[E]]:
    def register(handler: Handler[E]) -> Handler[E]:
        HANDLERS[kind] = handler
        return handler

    return register
