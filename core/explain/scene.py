"""The moment being explained, and a way to put questions to the scheduler without changing it."""

from collections.abc import Iterable
from functools import cache, lru_cache

from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import Book
from hindcast.core.model.events.base import Decision
from hindcast.core.model.state import Partition
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.index.partition_index import PartitionIndex
from hindcast.core.scheduler.index.pool import Pool


class Rehearsal(DecisionContext):
    """A context whose decisions are only collected."""

    def __init__(self, history: History) -> None:
        super().__init__(history, ())
        self.decisions: list[Decision] = []

    def decide(self, decision: Decision) -> None:
        self.decisions.append(decision)


class Scene:
    def __init__(
        self, history: History, violations: list[Violation], later: Iterable[Violation] = ()
    ) -> None:
        """`violations` are established by now; `later` may hold those that the rest of the log establishes."""
        self._history, self.state, self.violations = history, history.state, violations
        self._unproven = [v for v in later if v.idx <= self.state.idx < v.detected_idx]
        self.pool = cache(Pool)
        self.index = cache(self._index)

    def _index(self, partition: Partition) -> PartitionIndex:
        return PartitionIndex(self.state, partition)

    def rehearsal(self) -> Rehearsal:
        return Rehearsal(self._history)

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
