"""The state being explained, and a way to let the scheduler act on a copy of it."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache, cached_property, lru_cache
from heapq import merge

from msgspec.structs import replace

from hindcast.core.explain.answers import Reason, WaitingReason, Why
from hindcast.core.faults import find_faults
from hindcast.core.forensics.findings import what_is_wrong
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import Book
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.constraints import Constraints, Toleration
from hindcast.core.model.events import Record, subjects
from hindcast.core.model.events.base import Decision
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import App, Node, Partition, Pod
from hindcast.core.rules.limits import recorded, room
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.nodes import SortedNodes

_UNCONSTRAINED = Constraints(tolerations=(Toleration(),))
_NO_SUCH_POD = ("disputed", "unbound")  # the rules by which an allocation has no running pod


class DryRun(DecisionContext):
    """Its decisions are folded as usual, but into a copy of the state, which is then thrown away."""

    def __init__(self, snapshot: bytes) -> None:
        history = History.restore(snapshot)
        super().__init__(history, find_faults(history.state.faults))
        self.decisions: list[Decision] = []

    def copy_of(self, pod: Pod) -> Pod:
        return self.state.partitions[pod.app.partition.name].pods[pod.key]

    def decide(self, decision: Decision) -> None:
        self.decisions.append(decision)
        super().decide(decision)


class ExplainContext:
    """It remembers what it has worked out, so it is good only until the history moves on."""

    def __init__(
        self,
        history: History,
        violations: list[Violation],
        later: Iterable[Violation] = (),
        read_notes: Callable[[], Iterable[Record]] = tuple,
        is_yarn: bool = False,
    ) -> None:
        """`violations` are established by now; `later` may hold those that the rest of the log establishes.
        `read_notes` gives an import's `noted` events, newest first."""
        self.history, self.state, self.violations = history, history.state, violations
        self._unproven = [v for v in later if v.idx <= self.state.idx < v.detected_idx]
        self._read_notes, self.is_yarn = read_notes, is_yarn
        self.verdicts: dict[Hashable, Why] = {}  # of the nodes, on each kind of ask
        self.unplaced_masters: dict[Hashable, tuple[WaitingReason, Reason]] = {}  # YARN's, by queue and note
        self.nodes = cache(SortedNodes)
        self.node_sizes = cache(_node_sizes)
        self.reserved_nodes = cache(_reserved_nodes)
        self.leaking_nodes = cache(self._leaking_nodes)
        self._labels_are_known = cache(self._every_node_is_described)

    def ask_for(self, key: str) -> Pod | None:
        return next((each.pods[key] for each in self.state.partitions.values() if key in each.pods), None)

    def app_of(self, real: ClusterPod) -> App | None:
        partition = self.state.partitions.get(real.seen.partition)
        return partition.apps.get(real.seen.app or "") if partition else None

    def notes_on(self, app: str, key: str | None = None) -> Iterable[Record]:
        """Newest first: those on the application as a whole, and those on the pod."""
        own = self._notes.get(("", key), ()) if key else ()
        return merge(self._notes.get((app, None), ()), own, key=lambda record: -record.idx)

    @cached_property
    def _notes(self) -> dict[tuple[str, str | None], list[Record]]:
        notes = defaultdict[tuple[str, str | None], list[Record]](list)
        for record in self._read_notes() if self.state.imported else ():
            app, _, key = subjects(record.event)
            notes[("", key) if key else (app or "", None)].append(record)
            if key and isinstance(record.event, Noted) and record.event.topic == Topic.ORIGINATOR:
                notes[app or "", None].append(record)
        return notes

    def knows_constraints(self, pod: Pod) -> bool:
        """In an import, that takes Kubernetes' objects for the pod and for every node."""
        if not self.state.imported:
            return True
        return pod.spec.constraints is not None and self._labels_are_known(pod.app.partition)

    def as_judged(self, pod: Pod) -> Pod:
        """The ask, or a copy that no constraint holds if only one side of them is known."""
        if self.knows_constraints(pod) or not (self.state.cluster.nodes or pod.spec.constraints):
            return pod
        spec = replace(pod.spec, node_selector=None, labels=None, constraints=_UNCONSTRAINED)
        return dataclasses.replace(pod, spec=spec)

    def _every_node_is_described(self, partition: Partition) -> bool:
        described = self.state.cluster.nodes
        return all(name in described and described[name].labels is not None for name in partition.nodes)

    @cached_property
    def _snapshot(self) -> bytes:
        return self.history.snapshot()

    def dry_run(self) -> DryRun:
        return DryRun(self._snapshot)

    def without_leaks(self, book: Book) -> Amount:
        """Its recount, less what is held for pods that do not run."""
        return book.recounted - sum(amount for _, amount in self._held_in_vain.get(book, ()))

    def leaks_in(self, books: Iterable[Book]) -> tuple[Violation, ...]:
        """The open violations that make the books differ from `without_leaks`."""
        found = {}
        for book in books:
            in_vain = (violation for violation, _ in self._held_in_vain.get(book, ()))
            found.update({v.id: v for v in (*self._open_by_book.get(_name_of(book), ()), *in_vain)})
        return tuple(found.values())

    @cached_property
    def _open(self) -> list[Violation]:
        return [v for v in self.violations if v.healed_idx is None]

    @cached_property
    def _open_by_book(self) -> dict[Hashable, list[Violation]]:
        by_book = defaultdict[Hashable, list[Violation]](list)
        for violation in self._open:
            by_book[_book_of(violation)].append(violation)
        return by_book

    @cached_property
    def disputed_keys(self) -> dict[str, Violation]:
        """The allocations whose pods, by outside evidence, do not run."""
        return {v.alloc_key: v for v in self._open if v.rule in _NO_SUCH_POD and v.alloc_key}

    @cached_property
    def _held_in_vain(self) -> dict[Book, list[tuple[Violation, Amount]]]:
        held = defaultdict[Book, list[tuple[Violation, Amount]]](list)
        for key, violation in self.disputed_keys.items():
            if (pod := self.ask_for(key)) and pod.phase == "allocated":
                node = pod.app.partition.nodes.get(pod.node or "")
                for book in (*pod.app.real_books, *([node.allocated] if node else [])):
                    held[book].append((violation, pod.size))
        for violation in self._open:
            partition = self.state.partitions.get(violation.partition)
            app = partition and partition.apps.get(violation.app_id or "")
            if app and app.holds_slot and violation.rule == "empty-holds-slot":
                for book in app.queue_books("slots"):
                    held[book].append((violation, 1))
        return held

    def _leaking_nodes(self, partition: Partition) -> list[Node]:
        nodes = partition.nodes.values()
        return [node for node in nodes if room(node, self.without_leaks) != room(node, recorded)]

    def hindsight(self, books: Iterable[Book]) -> str | None:
        """Whether the books are wrong already, although nothing shows it yet."""
        names = set(map(_name_of, books))
        if (v := next((v for v in self._unproven if _book_of(v) in names), None)) is None:
            return None
        return f"Only event {v.detected_idx} will show it ({v.certainty}): {what_is_wrong(v)}, since event {v.idx}."


def _name_of(book: Book) -> Hashable:
    return book.partition, book.kind, book.name, book.queue


def _book_of(v: Violation) -> Hashable:
    level = v.queue if (v.book or "").startswith(("user.", "group.")) else None
    return v.partition, v.book, v.book_owner, level


def _node_sizes(partition: Partition) -> set[Amount]:
    return {node.size for node in partition.nodes.values()}


def _reserved_nodes(partition: Partition) -> list[Node]:
    return [node for node in partition.nodes.values() if node.reservations]


def sizes_are_known(partition: Partition) -> bool:
    """An imported log may name a node and never give its capacity."""
    return _sizes_are_known(partition, partition.capacity, len(partition.nodes))


@lru_cache(maxsize=1)
def _sizes_are_known(partition: Partition, *changes_with: int) -> bool:
    return all(node.capacity is not None for node in partition.nodes.values())
