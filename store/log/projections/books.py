"""What views need beyond the facts to give `books`: each book's drift, and which books are unknown.

No total is stored. A view recounts the facts, and the recorded total is that recount plus the drift.
"""

from hindcast.core.history import History
from hindcast.core.model.books import KINDS, Book
from hindcast.store.log.database import Database
from hindcast.store.log.database.statements import Statements
from hindcast.store.log.projections.lookups import Shapes
from hindcast.store.log.projections.spans import Key, Spans

_BOOK = "partition_name scope name book queue"


def _key(book: Book) -> Key:
    return book.partition, book.scope, book.name, book.book, book.queue or ""


class Books:
    def __init__(self, database: Database, history: History, shapes: Shapes) -> None:
        self._history, self._shapes = history, shapes
        self._drift = Spans(database, "drift_spans", _BOOK, "shape_id")
        self.observed = Spans(database, "observed_spans", _BOOK)
        self._uncovered = Spans(database, "uncovered_spans", "scope book")
        self.tables = (self._drift, self.observed, self._uncovered)

    def project_drift(self, step: int, drifted: list[Book]) -> None:
        for book in drifted:
            if book.drift and not book.gone:
                self._drift.set(step, _key(book), [self._shapes[book.drift]])
            else:
                self._drift.end(step, _key(book))

    def project_coverage(self, step: int) -> None:
        for kind in KINDS:
            if kind in self._history.state.covered:
                self._uncovered.end(step, tuple(kind.split(".")))
            else:
                self._uncovered.set(step, tuple(kind.split(".")), [])

    def project_observed(self, step: int, books: list[Book]) -> None:
        # By name, since a closed book may be listed after the one that took its place.
        partitions = self._history.state.partitions
        for book in books:
            if book.observed:
                self.observed.set(step, _key(book), [])
            elif self.observed.open:
                current = (
                    partitions[book.partition].books.get(book.key) if book.partition in partitions else None
                )
                if current is None or not current.observed:
                    self.observed.end(step, _key(book))

    def write(self, statements: Statements) -> None:
        for spans in self.tables:
            spans.write(statements)
