"""`totals`: every book equals its recount.

A book's drift is kept as *parts*, one for each event that moved it, so that two leaks in one queue
are two violations, each with its own cause. A part that a later one cancels within the settling
time was only an update under way.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from hindcast.core.fold import Touched
from hindcast.core.invariants.evidence import discredit
from hindcast.core.invariants.violations import Violation, ViolationTracker
from hindcast.core.model.books import Book
from hindcast.core.model.events import subjects
from hindcast.core.model.events.observations import Observed
from hindcast.core.model.resources import Amount, Quantities
from hindcast.core.text.wording import quantity


class Part(Struct, array_like=True):
    amount: Amount
    idx: int
    since_ns: int
    app: str | None
    node: str | None
    key: str | None
    violation_id: int = 0

    def shares_subject(self, other: "Part") -> bool:
        return self.key == other.key if self.key and other.key else bool(self.app) and self.app == other.app


class Filed:
    """The parts of one book's drift that are violations. There can be thousands, so they go by amount."""

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self.by_amount: dict[Amount, list[Part]] = {}
        self.total = 0
        for part in parts:
            self.add(part)

    def __iter__(self) -> Iterator[Part]:
        parts = (part for alike in self.by_amount.values() for part in alike)
        return iter(sorted(parts, key=attrgetter("violation_id")))

    def add(self, part: Part) -> None:
        self.by_amount.setdefault(part.amount, []).append(part)
        self.total += part.amount

    def remove(self, part: Part) -> None:
        self.by_amount[part.amount].remove(part)
        self.total -= part.amount
        if not self.by_amount[part.amount]:
            del self.by_amount[part.amount]

    def undone_by(self, part: Part) -> Part | None:
        """The one of the opposite amount that is about the same pod or application."""
        return next((old for old in self.by_amount.get(-part.amount, ()) if old.shares_subject(part)), None)


class Totals:
    def __init__(self, tracker: ViolationTracker) -> None:
        self._tracker, self._state = tracker, tracker.state
        self.settling: dict[Book, list[Part]] = {}
        self.filed: dict[Book, Filed] = {}
        self.moved: list[Book] = []  # the books whose drift the current step changed

    def check(self, touched: Touched) -> None:
        cause = touched.cause
        if type(cause) is Observed:
            return self._weigh(cause, touched)
        for book in touched.books:
            if (book.recorded != book.recounted or book.drift) and (change := self._measure(book)):
                assert cause is not None
                self._add(book, Part(change, touched.cause_idx, self._state.now_ns, *subjects(cause)))

    def settle(self) -> None:
        old_enough_ns = self._state.now_ns - self._state.settle_ns
        for book in [book for book, parts in self.settling.items() if parts[0].since_ns <= old_enough_ns]:
            while (parts := self.settling.get(book)) and parts[0].since_ns <= old_enough_ns:
                self._file(book, self._take_oldest(book), certain=self._state.knows(book))

    def doubt(self, affected: Callable[[str | None], bool]) -> None:
        for book in [book for book in self.settling if affected(book.kind)]:
            while book in self.settling:
                self._file(book, self._take_oldest(book), certain=False)

    def provisional(self) -> list[Violation]:
        return [self._draft(book, part) for book, parts in self.settling.items() for part in parts]

    def _measure(self, book: Book) -> Amount:
        drift = book.recorded - book.recounted
        if change := drift - book.drift:
            book.drift = drift
            self.moved.append(book)
        return change

    def _add(self, book: Book, part: Part) -> None:
        if book.gone:
            self.settling.pop(book, None)
            return self._heal(book, list(self.filed.get(book, ())))
        opposites = [other for other in self.settling.get(book, ()) if other.amount == -part.amount]
        if not opposites and book in self.filed and (undone := self.filed[book].undone_by(part)):
            return self._heal(book, [undone])
        parts = self.settling.setdefault(book, [])
        if opposites:
            # Without a shared name, the latest is the likeliest other half.
            parts.remove(next((other for other in opposites if other.shares_subject(part)), opposites[-1]))
        else:
            parts.append(part)
        total = 0
        for position in reversed(range(len(parts))):
            if not (total := total + parts[position].amount):
                del parts[position:]
        if not parts:
            del self.settling[book]

    def _take_oldest(self, book: Book) -> Part:
        """The oldest settling part, less what later events gave back for the same application."""
        oldest, *later = self.settling.pop(book)
        units = self._state.units
        remaining = []
        for part in later:
            left = oldest.amount + part.amount
            same_app = part.app is not None and part.app == oldest.app and not oldest.key
            if same_app and not units.positive(part.amount) and not units.positive(-left):
                oldest.amount = left
            else:
                remaining.append(part)
        if remaining:
            self.settling[book] = remaining
        return oldest

    def _file(self, book: Book, part: Part, certain: bool) -> None:
        filed = self.filed.get(book) or Filed()
        if filed.total == -part.amount:
            self._heal(book, list(filed))
        elif opposites := filed.by_amount.get(-part.amount):
            self._heal(book, [filed.undone_by(part) or opposites[0]])
        elif part.amount:
            part.violation_id = self._tracker.file(self._draft(book, part), certain).id
            self.filed.setdefault(book, filed).add(part)

    def _heal(self, book: Book, parts: list[Part]) -> None:
        for part in parts:
            self._tracker.heal(self._tracker.by_id(part.violation_id))
            self.filed[book].remove(part)
        if parts and not self.filed[book].by_amount:
            del self.filed[book]

    def _weigh(self, observation: Observed, touched: Touched) -> None:
        """An observation settles at once what it shows, and confirms or refutes what was known."""
        state, named = self._state, dict[Book, list[Part]]()
        partition = state.partitions[observation.partition]
        if observation.lost_after_idx is not None:
            discredit(self._tracker, observation.lost_after_idx)
        for posting in observation.postings:
            book = partition.book(posting.scope, posting.name, posting.book, posting.queue)
            amount, idx = state.units.pack(posting.amount), posting.cause_idx or touched.cause_idx
            part = Part(amount, idx, state.now_ns, posting.app, posting.node, posting.key)
            named.setdefault(book, []).append(part)
        for book in dict.fromkeys(touched.books):
            parts = named.get(book, [])
            if rest := self._measure(book) - sum(part.amount for part in parts):
                parts.append(Part(rest, touched.cause_idx, state.now_ns, None, observation.node, None))
            for part in parts:
                self._add(book, part)
            agrees = not parts and observation.certain
            while book in self.settling:
                self._file(book, self._take_oldest(book), observation.certain)
            for part in self.filed.get(book, ()) if agrees else ():
                self._tracker.judge(self._tracker.by_id(part.violation_id), "proven")

    def _draft(self, book: Book, part: Part) -> Violation:
        unpack = self._state.units.unpack
        excess = unpack(part.amount)
        owner = f"{book.scope} {book.name}" + (f" in {book.queue}" if book.queue else "")
        behind = f", because of {part.key or part.app}" if part.key or part.app else ""
        return Violation(
            invariant="totals",
            rule="drift",
            idx=part.idx,
            message=f"{owner}: `{book.book}` is off by {_signed(excess)}{behind}",
            partition=book.partition,
            app_id=book.name if book.scope == "app" else part.app,
            node_id=book.name if book.scope == "node" else part.node,
            alloc_key=part.key,
            queue=book.name if book.scope == "queue" else book.queue,
            user=book.name if book.scope == "user" else None,
            book=book.kind,
            book_owner=book.name,
            excess=excess,
            recorded=unpack(book.recorded),
            recounted=unpack(book.recounted),
        )


def _signed(quantities: Quantities) -> str:
    return ", ".join(("+" if n > 0 else "") + quantity(name, n) for name, n in quantities.items())
