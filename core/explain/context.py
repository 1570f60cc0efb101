"""The state being explained, and a way to let the scheduler act on a copy of it."""

from collections.abc import Iterable
from functools import cache, cached_property, lru_cache

from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import Book
from hindcast.core.model.events.base import Decision
from hindcast.core.model.state import Partition, Pod
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.nodes import SortedNodes


class DryRun(DecisionContext):
    """Its decisions are folded as usual, but into a copy of the state, which is then thrown away."""

    def __init__(self, snapshot: bytes) -> None:
        super().__init__(History.restore(snapshot), ())
        self.decisions: list[Decision] = []

    def copy_of(self, pod: Pod) -> Pod:
        return self.state.partitions[pod.app.partition.name].pods[pod.key]

    def decide(self, decision: Decision) -> None:
        self.decisions.append(decision)
        super().decide(decision)


class ExplainContext:
    def __init__(
        self, history: History, violations: list[Violation], later: Iterable[Violation] = ()
    ) -> None:
        """`violations` are established by now; `later` may hold those that the rest of the log establishes."""
        self.history, self.state, self.violations = history, history.state, violations
        self._unproven = [v for v in later if v.idx <= self.state.idx < v.detected_idx]
        self.nodes = cache(SortedNodes)

    @cached_property
    def _snapshot(self) -> bytes:
        return self.history.snapshot()

    def dry_run(self) -> DryRun:
        return DryRun(self._snapshot)

    def violations_in(self, books: Iterable[Book]) -> list[Violation]:
        """The open ones that account for the books' drift."""
        return [v for v in _about(books, self.violations) if v.healed_idx is None]

    def hindsight(self, books: Iterable[Book]) -> str | None:
        """Whether the books are wrong already, although nothing shows it yet."""
        if not (found := _about(books, self._unproven)):
            return None
        v = found[0]
        return f"Only event {v.detected_idx} will show it ({v.certainty}): {v.message}, since event {v.idx}."


def _about(books: Iterable[Book], violations: list[Violation]) -> list[Violation]:
    wanted = {(book.partition, book.kind, book.name, book.queue) for book in books}
    return [
        v
        for v in violations
        if (
            v.partition,
            v.book,
            v.book_owner,
            v.queue if (v.book or "").startswith(("user.", "group.")) else None,
        )
        in wanted
    ]


def sizes_are_known(partition: Partition) -> bool:
    """An imported log may name a node and never give its capacity."""
    return _sizes_are_known(partition, partition.capacity, len(partition.nodes))


@lru_cache(maxsize=1)
def _sizes_are_known(partition: Partition, *changes_with: int) -> bool:
    return all(node.capacity is not None for node in partition.nodes.values())
