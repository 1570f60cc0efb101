"""What a dump or a reply shows about the books, gathered and then written as observations."""

from collections import defaultdict

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.state import SETTLE_NS, ImportState
from hindcast.core.model.books import Book
from hindcast.core.model.events.base import Posting, Scope
from hindcast.core.model.events.observations import Observed, Reading
from hindcast.core.model.resources import Amount


class BookReadings:
    def __init__(self, importer: ImportState, seen: SourceEvent) -> None:
        self._importer, self._seen = importer, seen
        self._begins_log = seen.at_ns <= importer.trust.late_ns + SETTLE_NS
        # By whether they are certain, and whether they are older than the log.
        self._postings: defaultdict[tuple[bool, bool], list[Posting]] = defaultdict(list)
        self._readings: defaultdict[tuple[bool, bool], list[Reading]] = defaultdict(list)

    def post(self, posting: Posting, certain: bool, older: bool) -> None:
        """Say who is behind a part of a book's excess."""
        self._postings[certain, older or self._begins_log].append(posting)

    def read(self, book: Book, excess: Amount, certain: bool) -> None:
        """The scheduler's total exceeds the recount by this much."""
        state = self._importer.state
        if excess or book.drift or not state.knows(book):
            amount = state.units.unpack(book.recounted + excess)
            reading = Reading(book.scope, book.name, book.book, amount, book.queue)
            self._readings[certain, self._begins_log].append(reading)

    def has_uncertain(self, scope: Scope) -> bool:
        return any(p.scope == scope for older in (True, False) for p in self._postings[False, older])

    def write(self, source: str, taken_ns: int | None = None) -> None:
        """A reading replaces its book's total, so it goes with or after the postings that are part of it."""
        for kind in ((True, True), (False, True), (True, False), (False, False)):
            readings, postings = tuple(self._readings[kind]), tuple(self._postings[kind])
            if readings or postings or (taken_ns and kind == (True, self._begins_log)):
                certain, older = kind
                event = Observed(source, readings, postings, certain, taken_ns=taken_ns, older=older)
                self._importer.write(self._seen, event)
