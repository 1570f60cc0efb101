"""What lets a search for victims pass over nodes: how large a victim can be, and where there is none."""

from collections.abc import Callable, Iterable
from functools import reduce

from hindcast.core.model.books import Book
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import Node, Partition, Pod
from hindcast.core.scheduler.preemption.guarantees import safe_while

_MOST_LEAVES_TESTED = 16  # beyond that, a looser bound is cheaper


class VictimSizes:
    def __init__(self, partition: Partition) -> None:
        self._units = partition.units
        self._largest: dict[str | None, Amount] = {}  # by leaf: none of its pods is larger in any type
        self._leaves: dict[Amount, set[str | None]] = {}  # the same, the other way round

    def note(self, pod: Pod) -> None:
        leaf, units = pod.app.queue, self._units
        if not units.fits(pod.size, largest := self._largest.get(leaf, 0), units.signs):
            self.forget(leaf)
            largest = self._largest[leaf] = units.larger(largest, pod.size)
            self._leaves.setdefault(largest, set()).add(leaf)

    def forget(self, leaf: str | None) -> None:
        if (largest := self._largest.pop(leaf, None)) is not None:
            self._leaves[largest].remove(leaf)
            if not self._leaves[largest]:
                del self._leaves[largest]

    def largest(self, has_victims: Callable[[str | None], bool]) -> Amount:
        by_size = self._leaves.items()
        sizes = (
            size
            for size, leaves in by_size
            if len(leaves) > _MOST_LEAVES_TESTED or any(map(has_victims, leaves))
        )
        return reduce(self._units.larger, sizes, 0)


class SafeNodes:
    """Nodes whose pods are all within their queues' guarantees, so that nobody can preempt there."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self.nodes: dict[Node, set[Book]] = {}  # each with the books that it is safe by
        self._watchers: dict[Book, set[Node]] = {}

    def examine(self, node: Node) -> None:
        if node in self.nodes:
            return
        books = {node.allocated}
        for leaf in {pod.app.queue for pod in self._partition.placed.get(node.id, {}).values()}:
            if not (its := safe_while(self._partition, leaf or "")):
                return
            books.update(its)
        self.nodes[node] = books
        for book in books:
            self._watchers.setdefault(book, set()).add(node)

    def books_changed(self, books: Iterable[Book]) -> None:
        for node in {node for book in self._watchers.keys() & books for node in self._watchers[book]}:
            for book in self.nodes.pop(node):
                self._watchers[book].remove(node)
                if not self._watchers[book]:
                    del self._watchers[book]
