"""Follows a few books and allocations through one fold of a log, keeping a bounded number of samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, cast

from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import Book, BookKey
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import State
from hindcast.store.execution.progress import Progress
from hindcast.store.forensics.details import FindingDetails
from hindcast.store.log.reader import Log

SAMPLES = 500
_STEPS_TO_SETTLE = 30


class BookId(NamedTuple):
    partition: str
    kind: str  # such as `queue.allocated`
    owner: str
    level: str | None = None  # for users and groups


class BookSample(NamedTuple):
    idx: int
    at_ns: int
    recorded: Quantities | None  # None while no source reports the book
    recounted: Quantities


class Custody(NamedTuple):
    """Who has an allocation. The two should start and end together."""

    held: bool  # by its application
    listed: bool | None  # by its node, if a source reports that


@dataclass
class Trace:
    samples: dict[BookId, list[BookSample]]
    custody: dict[tuple[int, int], Custody] = field(default_factory=dict)  # by violation id and event


def book_of(violation: Violation) -> BookId:
    kind = violation.book or ""
    level = violation.queue if kind.startswith(("user.", "group.")) else None
    return BookId(violation.partition, kind, violation.book_owner or "", level)


def trace(log: Log, books: Sequence[BookId], detailed: Sequence[FindingDetails], progress: Progress) -> Trace:
    result, history, last = Trace({book: [] for book in books}), History(), log.last_idx
    state = history.state
    wanted: dict[int, list[tuple[Violation, int]]] = {}
    for details in detailed:
        for row in details.nearby:
            wanted.setdefault(log.resolve(row.idx), []).append((details.finding.violation, row.idx))
    spread = {log.resolve(last * n // SAMPLES) for n in range(SAMPLES + 1)}
    before_blame = {details.event.step - 1 for details in detailed}
    for stop, following in pairwise([*sorted({*spread, *wanted, *before_blame} - {0}), last + 1]):
        log.fold(history, stop)
        progress("Charting", stop, last)
        for violation, idx in wanted.get(stop, ()):
            result.custody[violation.id, idx] = _custody(state, violation)
        # An import's books disagree for a moment at each placement. A chart of that would be all spikes.
        for _ in range(0 if stop in before_blame else _STEPS_TO_SETTLE):
            settling = history.checker.totals.settling
            if state.idx + 1 >= following or not any(_find(state, book) in settling for book in books):
                break
            log.fold(history, log.resolve(state.idx + 1))
        for book, samples in result.samples.items():
            samples.append(_sample(state, book))
    return result


def _find(state: State, book: BookId) -> Book | None:
    partition = state.partitions.get(book.partition)
    scope, _, name = book.kind.partition(".")
    key = cast(BookKey, (scope, book.owner, name, book.level))
    return partition.books.get(key) if partition else None


def _sample(state: State, wanted: BookId) -> BookSample:
    if (book := _find(state, wanted)) is None:
        return BookSample(state.idx, state.now_ns, {} if wanted.kind in state.covered else None, {})
    recorded = state.units.unpack(book.recorded) if state.knows(book) else None
    return BookSample(state.idx, state.now_ns, recorded, state.units.unpack(book.recounted))


def _custody(state: State, violation: Violation) -> Custody:
    partition, key = state.partitions.get(violation.partition), violation.alloc_key or ""
    pod = partition.pods.get(key) if partition else None
    listing = _find(state, BookId(violation.partition, "node.allocated", violation.node_id or ""))
    listed = key in listing.entries if listing and state.knows(listing) else None
    return Custody(pod is not None and pod.phase == "allocated", listed)
