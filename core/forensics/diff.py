"""What changed between two states: objects added, removed and changed, and the books that moved."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from hindcast.core.model.books import SHOWN_IF_WRONG
from hindcast.core.model.state import Partition, Pod, State

Fields = dict[str, Any]
ObjectId = tuple[str, str, str]  # partition, kind and name
BookId = tuple[str, str, str, str, str]  # partition, scope, name, level or "", and book


class ObjectChange(Struct, frozen=True):
    """A changed object has only the fields that differ."""

    change: Literal["added", "removed", "changed"]
    partition: str
    kind: str
    name: str
    before: Fields | None
    after: Fields | None


class BookChange(Struct, frozen=True):
    """`recorded` is None where the source had not reported the book."""

    partition: str
    scope: str
    name: str
    queue: str | None
    book: str
    resource: str
    recorded_before: int | None
    recorded_after: int | None
    recounted_before: int
    recounted_after: int

    @property
    def differs(self) -> bool:
        """From its recount, afterwards."""
        return self.recorded_after not in (None, self.recounted_after)


class Balance(NamedTuple):
    known: bool
    recorded: dict[str, int]
    recounted: dict[str, int]

    def of(self, resource: str) -> tuple[int | None, int]:
        return self.recorded.get(resource, 0) if self.known else None, self.recounted.get(resource, 0)


class Inventory:
    """A copy of what a diff compares, so that the state may move on."""

    def __init__(self, state: State) -> None:
        unpack = state.units.unpack
        self.covered = state.covered
        self.objects: dict[ObjectId, Fields] = {}
        self.books: dict[BookId, Balance] = {}
        for partition in state.partitions.values():
            for kind, name, fields in _objects(partition):
                known = {field: value for field, value in fields.items() if value is not None}
                self.objects[partition.name, kind, name] = known
            for book in partition.books.values():
                in_use = book.recorded or book.recounted or book.observed
                if book.drift if book.kind == SHOWN_IF_WRONG else in_use:
                    balance = Balance(state.knows(book), unpack(book.recorded), unpack(book.recounted))
                    self.books[partition.name, book.scope, book.name, book.queue or "", book.book] = balance

    def balance(self, book: BookId) -> Balance:
        return self.books.get(book) or Balance(f"{book[1]}.{book[4]}" in self.covered, {}, {})


def changed_objects(before: Inventory, after: Inventory) -> Iterator[ObjectChange]:
    for identity in sorted(before.objects.keys() | after.objects.keys()):
        old, new = before.objects.get(identity), after.objects.get(identity)
        if old is None or new is None:
            yield ObjectChange("added" if old is None else "removed", *identity, old, new)
        elif old != new:
            fields = [field for field in old | new if old.get(field) != new.get(field)]
            was, now = ({field: side.get(field) for field in fields} for side in (old, new))
            yield ObjectChange("changed", *identity, was, now)


def moved_books(before: Inventory, after: Inventory) -> Iterator[BookChange]:
    for identity in sorted(before.books.keys() | after.books.keys()):
        partition, scope, name, level, book = identity
        old, new = before.balance(identity), after.balance(identity)
        for resource in sorted({*old.recorded, *old.recounted, *new.recorded, *new.recounted}):
            if (was := old.of(resource)) != (now := new.of(resource)):
                figures = was[0], now[0], was[1], now[1]
                yield BookChange(partition, scope, name, level or None, book, resource, *figures)


def _objects(partition: Partition) -> Iterator[tuple[str, str, Fields]]:
    for node in partition.nodes.values():
        fields: Fields = {"capacity": node.capacity, "schedulable": node.schedulable}
        yield "node", node.id, fields | {"removing": bool(node.removing_idx) or None}
        for key, entry in node.allocated.entries.items():
            size = partition.units.unpack(entry.amount)
            yield "node entry", f"{key} on {node.id}", {"app": entry.app, "resources": size}
    for queue in partition.queues.values():
        spec = queue.spec
        limits = {"max_resources": spec.max_resources, "guaranteed_resources": spec.guaranteed}
        yield "queue", queue.path, {"state": queue.state, "max_applications": spec.max_applications} | limits
    for app in partition.apps.values():
        fields = {"state": app.state, "queue": app.queue, "user": app.user}
        yield "application", app.id, fields | {"holds_slot": app.holds_slot or None}
    for pod in partition.pods.values():
        yield "allocation" if pod.phase == "allocated" else "ask", pod.key, _pod_fields(pod)
        if pod.reserved_node is not None:
            yield "reservation", pod.key, {"app": pod.app.id, "node": pod.reserved_node}
    for key, charge in partition.charges.items():
        if charge.spec.foreign:
            yield "foreign pod", key, {"node": charge.spec.node, "resources": charge.spec.resources}


def _pod_fields(pod: Pod) -> Fields:
    return {
        "app": pod.app.id,
        "node": pod.node,
        "resources": pod.spec.resources,
        "placeholder": pod.spec.placeholder or None,
        "replacing": pod.partner if pod.phase == "replacing" else None,
        "releasing": pod.releasing,
    }
