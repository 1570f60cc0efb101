"""State and the checker's memory as bytes. Raise VERSION with any change.

Most snapshots are a cache, and those of another version are dropped. But a pruned log begins with one
(`store/log/log_base.py`), so every released version from 2 on must stay readable.

It is plain JSON and never a pickle, because logs get attached to tickets and opened by strangers.
Each object is saved as the values of its constructor's fields, less the link to its owner.
"""

import dataclasses
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache
from hashlib import sha256
from operator import attrgetter
from types import GenericAlias
from typing import Any, get_type_hints

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr

from hindcast.core.invariants.checker import Checker
from hindcast.core.invariants.liveness import SavedGroup
from hindcast.core.invariants.totals import Filed, Part
from hindcast.core.invariants.violations import Subject, Unsettled, Violation
from hindcast.core.model.books import Book, BookKey, Entry
from hindcast.core.model.config import PartitionSpec
from hindcast.core.model.constraints import Labels
from hindcast.core.model.events.decisions import Proposed, TimerKind
from hindcast.core.model.resources import Amount, Units
from hindcast.core.model.state import App, Charge, Node, Partition, Pod, Queue, State, Timer

VERSION = 2

_LINKS = {"partition", "app", "units", "partitions"}
Buffer = bytes | bytearray
Piece = bytes | memoryview
BookParts = list[tuple[str, BookKey, list[Part]]]


class SavedPartition(Struct):
    name: str
    created_ns: int
    spec: PartitionSpec
    capacity: Amount
    proposal: Proposed | None
    namespaces: dict[str, Labels]
    timers: list[tuple[TimerKind, str, Timer]]
    books: list[tuple[BookKey, Amount, bool, dict[str, Entry]]]
    nodes: msgspec.Raw
    queues: msgspec.Raw
    apps: msgspec.Raw
    pods: msgspec.Raw
    pod_owners: list[str]
    charges: msgspec.Raw


class Saved(Struct):
    units: list[str]
    state: msgspec.Raw
    partitions: list[SavedPartition]
    violations: list[Violation]
    last_violation_id: int
    open: list[tuple[Subject, int]]
    unsettled: list[tuple[Subject, Unsettled]]
    settling: BookParts
    filed: BookParts
    waiting: list[SavedGroup]


def saved_fields(kind: type) -> list[str]:
    """Those of an object's row, in order."""
    return [field.name for field in dataclasses.fields(kind) if field.init and field.name not in _LINKS]


@cache
def _layout(kind: type) -> tuple[Callable[[Any], Any], msgspec.json.Decoder[Any]]:
    names, hints = saved_fields(kind), get_type_hints(kind)
    row = GenericAlias(tuple, tuple(hints[name] for name in names))
    return attrgetter(*names), msgspec.json.Decoder(GenericAlias(list, (row,)))


def _save(kind: type, objects: Iterable[object]) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(list(map(_layout(kind)[0], objects))))


def _load(kind: type, data: msgspec.Raw) -> Any:
    return _layout(kind)[1].decode(data)


def _save_partition(partition: Partition) -> SavedPartition:
    in_use = (book for book in partition.books.values() if book.recorded or book.observed or book.entries)
    return SavedPartition(
        name=partition.name,
        created_ns=partition.created_ns,
        spec=partition.spec,
        capacity=partition.capacity,
        proposal=partition.proposal,
        namespaces=partition.namespaces,
        timers=[(*key, timer) for key, timer in partition.timers.items()],
        books=[(book.key, book.recorded, book.observed, book.entries) for book in in_use],
        nodes=_save(Node, partition.nodes.values()),
        queues=_save(Queue, partition.queues.values()),
        apps=_save(App, partition.apps.values()),
        pods=_save(Pod, partition.pods.values()),
        pod_owners=[pod.app.id for pod in partition.pods.values()],
        charges=_save(Charge, partition.charges.values()),
    )


def encode(state: State, checker: Checker) -> bytes:
    return b"".join(encode_in_pieces(state, checker))


def encode_in_pieces(state: State, checker: Checker) -> Iterator[Piece]:
    """For a caller that need not hold a large snapshot twice."""

    def by_name(parts: Mapping[Book, Iterable[Part]]) -> BookParts:
        return [(book.partition, book.key, list(its)) for book, its in parts.items()]

    tracker = checker.tracker
    saved = Saved(
        units=list(state.units.shifts),
        state=_save(State, [state]),
        partitions=[_save_partition(partition) for partition in state.partitions.values()],
        violations=tracker.violations,
        last_violation_id=tracker.last_id,
        open=[(subject, violation.id) for subject, violation in tracker.open.items()],
        unsettled=list(tracker.unsettled.items()),
        settling=by_name(checker.totals.settling),
        filed=by_name(checker.totals.filed),
        waiting=checker.liveness.save(),
    )
    return _pieces(saved)


def _pieces(value: object) -> Iterator[Piece]:
    """Its JSON, in which the large parts that are encoded already are not copied."""
    if isinstance(value, Saved | SavedPartition):
        yield from _object_pieces(msgspec.structs.asdict(value))
    elif isinstance(value, list) and value and isinstance(value[0], SavedPartition):
        for number, item in enumerate(value):
            yield b"," if number else b"["
            yield from _pieces(item)
        yield b"]"
    else:
        yield memoryview(value) if isinstance(value, msgspec.Raw) else msgspec.json.encode(value)


def _object_pieces(fields: Mapping[str, object]) -> Iterator[Piece]:
    for number, (name, value) in enumerate(fields.items()):
        yield f'{"," if number else "{"}"{name}":'.encode()
        yield from _pieces(value)
    yield b"}"


def with_only_violations(data: Buffer, ids: Container[int]) -> Iterator[Piece]:
    """A snapshot without the other violations, which must have healed. No state is built."""
    fields = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    violations = msgspec.json.decode(fields["violations"], type=list[Violation])
    return _object_pieces(fields | {"violations": [each for each in violations if each.id in ids]})


decode = msgspec.json.Decoder(Saved).decode


def digest(data: bytes) -> bytes:
    """Equal for two snapshots of the same history, if its resource types were met in the same order."""
    saved = msgspec.json.decode(data)
    saved["state"] = msgspec.json.encode(
        _load(State, decode(data).state), order="sorted"
    ).decode()  # it has a set
    for partition in saved["partitions"]:
        partition["books"].sort(key=lambda book: str(book[0]))  # they are opened as they are first needed
    return sha256(msgspec.json.encode(saved, order="sorted")).digest()


def _restore_partition(saved: SavedPartition, units: Units) -> Partition:
    partition = Partition(saved.name, units, saved.created_ns, saved.spec, saved.capacity, saved.proposal)
    partition.namespaces = saved.namespaces
    partition.timers = {(kind, name): timer for kind, name, timer in saved.timers}
    for key, recorded, observed, entries in saved.books:
        book = partition.book(*key)
        book.recorded, book.observed, book.entries = recorded, observed, entries
    partition.nodes = {row[0]: Node(partition, *row) for row in _load(Node, saved.nodes)}
    partition.queues = {row[0]: Queue(partition, *row) for row in _load(Queue, saved.queues)}
    partition.apps = {row[0].app: App(partition, *row) for row in _load(App, saved.apps)}
    partition.charges = {row[0].key: Charge(partition, *row) for row in _load(Charge, saved.charges)}
    for owner, row in zip(saved.pod_owners, _load(Pod, saved.pods), strict=True):
        pod = Pod(partition.apps[owner], *row)
        partition.pods[pod.key] = pod.app.pods[pod.key] = pod
    for pod in sorted(partition.pods.values(), key=attrgetter("placed_idx", "reserved_idx")):
        if pod.phase == "allocated" and pod.node is not None:
            partition.placed.setdefault(pod.node, {})[pod.key] = pod
        if pod.reserved_node is not None:
            partition.nodes[pod.reserved_node].reservations[pod.key] = pod
    return partition


def restore_state(saved: Saved) -> State:
    """JSON repeats what pods have in common, and what Kubernetes and the scheduler both say of one pod.

    One copy of each halves the memory of a large cluster, and changes no value. The first kind of
    copies goes before the partitions are built, which can then reuse their memory.
    """
    state = State(Units(saved.units), {}, *_load(State, saved.state)[0])
    _share_between_pods(state)
    restored = (_restore_partition(partition, state.units) for partition in saved.partitions)
    state.partitions = {partition.name: partition for partition in restored}
    _share_with_the_scheduler(state)
    return state


def _share_between_pods(state: State) -> None:
    alike: dict[object, object] = {}
    for seen in (real.seen for real in state.cluster.pods.values()):
        for name in ("constraints", "namespace", "scheduler", "app", "queue", "user", "node"):
            force_setattr(seen, name, alike.setdefault(value := getattr(seen, name), value))
        if seen.resources:
            force_setattr(seen, "resources", alike.setdefault(tuple(seen.resources.items()), seen.resources))
        if seen.node_selector == {}:
            force_setattr(seen, "node_selector", alike.setdefault(dict, seen.node_selector))


def _share_with_the_scheduler(state: State) -> None:
    for seen in (real.seen for real in state.cluster.pods.values()):
        for partition in state.partitions.values():
            if held := partition.pods.get(seen.key) or partition.charges.get(seen.key):
                for name in ("key", "app", "resources", "namespace", "pod", "labels", "constraints"):
                    if _is_same(getattr(held.spec, name), getattr(seen, name)):
                        force_setattr(held.spec, name, getattr(seen, name))


def _is_same(one: object, other: object) -> bool:
    """A mapping's order counts too, since it decides the bytes that are written."""
    return one == other and not (isinstance(one, dict) and isinstance(other, dict) and [*one] != [*other])


def restore_checker(saved: Saved, state: State, checker: Checker) -> None:
    def by_book(parts: BookParts) -> dict[Book, list[Part]]:
        return {state.partitions[partition].book(*key): its for partition, key, its in parts}

    tracker = checker.tracker
    tracker.violations, tracker.last_id = saved.violations, saved.last_violation_id
    tracker.open = {subject: tracker.by_id(number) for subject, number in saved.open}
    tracker.unsettled = dict(saved.unsettled)
    checker.totals.settling = by_book(saved.settling)
    checker.totals.filed = {book: Filed(parts) for book, parts in by_book(saved.filed).items()}
    checker.liveness.restore(saved.waiting)
    for partition in state.partitions.values():
        for book in partition.books.values():
            book.drift = book.recorded - book.recounted
