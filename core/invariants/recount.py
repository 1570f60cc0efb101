"""What each book should hold, worked out from the facts alone.

This deliberately repeats none of the fold's code, so that it cannot inherit the fold's mistakes.
Each fact has a *share*: what it adds to which books. When a step touches a fact, its old share is
taken out and its new one put in, so the cost follows the step and not the cluster.
"""

from msgspec import Struct

from hindcast.core.fold import Touched
from hindcast.core.model.books import Book
from hindcast.core.model.events.base import BookName, Scope
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import RUNNING, App, Books, Charge, Partition, Pod, State

# The books that a fact's size is in, that size, the books that count it as one, and its node's book.
Share = tuple[Books, Amount, Books, Book | None]
_QUEUE_BOOKS: tuple[BookName, ...] = ("allocated", "pending", "preempting", "slots", "running")
_OWNER_BOOKS: tuple[BookName, ...] = ("allocated", "running")


class AppBooks(Struct):
    """The books that an application's holdings count in."""

    charged_to: tuple[str | None, str | None, str | None]  # queue, user and group
    pending: Books
    real: Books
    placeholder: Books
    preempting: Books
    slots: Books
    running: Books
    owners_running: Books
    allocations: Books  # the partition's count


class Recount:
    def __init__(self, state: State) -> None:
        self._shares: dict[object, Share] = {}
        self._placeholders: dict[Pod, Book] = {}  # each with the book that counts it as unreplaced
        self._books_of: dict[App, AppBooks] = {}
        self._subtrees: dict[tuple[Partition, str | None, Scope, str], list[Books]] = {}
        everything = Touched()
        for partition in state.partitions.values():
            everything.apps += partition.apps.values()
            everything.pods += partition.pods.values()
            everything.charges += partition.charges.values()
        self.update(everything)

    def update(self, touched: Touched) -> None:
        """Bring `recounted` up to date, and add the books that it moves to those touched."""
        moved: list[Book] = []
        for app in touched.apps:
            self._replace(app, self._app_share(app), moved)
        previous = None
        for pod in touched.pods:
            if pod is not previous:
                share = None if pod.gone else self._pod_share(pod)
                if pod.spec.placeholder or pod in self._placeholders:
                    self._count_placeholder(pod, share is not None and pod.spec.placeholder, moved)
                self._replace(pod, share, moved)
                previous = pod
        for charge in touched.charges:
            self._replace(charge, None if charge.gone else _charge_share(charge), moved)
        if moved != touched.books:  # in a healthy step they are the same books, and need one look
            touched.books += moved

    def forget_partitions(self) -> None:
        self._subtrees.clear()

    def _replace(self, fact: object, share: Share | None, moved: list[Book]) -> None:
        if old := self._shares.pop(fact, None):
            _add(old, -1, moved)
        if share:
            self._shares[fact] = share
            _add(share, 1, moved)

    def _count_placeholder(self, pod: Pod, is_unreplaced: bool, moved: list[Book]) -> None:
        if book := self._placeholders.pop(pod, None):
            book.recounted -= 1
            moved.append(book)
        if is_unreplaced:
            book = self._placeholders[pod] = pod.app.unreplaced
            book.recounted += 1
            moved.append(book)

    def _pod_share(self, pod: Pod) -> Share | None:
        app_books, partition = self._books_of[pod.app], pod.app.partition
        if pod.phase == "pending":
            return (
                app_books.pending,
                pod.size,
                () if pod.reserved_node is None else (partition.reservations,),
                None,
            )
        if pod.phase == "replacing":
            return None
        books, counted_in = app_books.real, app_books.allocations
        if pod.spec.placeholder:
            books, counted_in = app_books.placeholder, counted_in + (partition.placeholders,)
        if pod.releasing == "PREEMPTED_BY_SCHEDULER":
            books += app_books.preempting
        node = partition.nodes.get(pod.node or "")
        return books, pod.size, counted_in, None if node is None else node.allocated

    def _app_share(self, app: App) -> Share | None:
        app_books = self._books_of.get(app)
        if app.gone:
            self._books_of.pop(app, None)
            if len(self._subtrees) > 4 * len(self._books_of) + 64:  # most are of users and queues now gone
                self._subtrees.clear()
            return None
        if app_books is None or app_books.charged_to != (app.queue, app.user, app.group):
            app_books = self._books_of[app] = self._find_books(app)
        counted_in = (
            (app_books.slots if app.holds_slot else ())
            + (app_books.running if app.state in RUNNING else ())
            + (app_books.owners_running if app.counted else ())
        )
        return ((), 0, counted_in, None) if counted_in else None

    def _find_books(self, app: App) -> AppBooks:
        allocated, pending, preempting, slots, running = self._along(app, "queue", "", _QUEUE_BOOKS)
        owners_running: Books = ()
        owners: tuple[tuple[Scope, str | None], ...] = (("user", app.user), ("group", app.group))
        for scope, name in owners:
            if name:
                its_allocated, its_running = self._along(app, scope, name, _OWNER_BOOKS)
                allocated, owners_running = allocated + its_allocated, owners_running + its_running
        return AppBooks(
            (app.queue, app.user, app.group),
            (app.pending, *pending),
            (app.allocated, *allocated),
            (app.placeholder, *allocated),
            preempting,
            slots,
            running,
            owners_running,
            (app.partition.allocations,),
        )

    def _along(self, app: App, scope: Scope, name: str, kinds: tuple[BookName, ...]) -> list[Books]:
        """For each kind, the queues' own books or an owner's, from the application's queue up to root."""
        found = self._subtrees.get(key := (app.partition, app.queue, scope, name))
        if found is None:
            book, parts = app.partition.book, app.queue.split(".") if app.queue else []
            paths = [".".join(parts[:depth]) for depth in range(len(parts), 0, -1)]
            found = self._subtrees[key] = [
                tuple([book(scope, name, kind, path) if name else book(scope, path, kind) for path in paths])
                for kind in kinds
            ]
        return found


def _add(share: Share, sign: int, moved: list[Book]) -> None:
    books, size, counted_in, node_book = share
    if sign < 0:
        size = -size
    for book in books:
        book.recounted += size
    moved += books
    for book in counted_in:
        book.recounted += sign
        moved.append(book)
    if node_book is not None:
        node_book.recounted += size
        moved.append(node_book)


def _charge_share(charge: Charge) -> Share:
    node = charge.partition.nodes[charge.spec.node]
    return (), charge.size, (), node.occupied if charge.spec.foreign else node.allocated
