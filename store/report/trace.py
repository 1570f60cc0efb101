"""Follows a finding's books and its allocation through the events around its cause."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, cast

from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import Book, BookKey
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import State
from hindcast.store.forensics.details import FindingDetails
from hindcast.store.log.reader import Log

SAMPLES = 500
_EVENTS_AROUND = 100_000  # on each side, so that a long log costs no more than a short one
_STEPS_TO_SETTLE = 30


class TracedBook(NamedTuple):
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
    samples: dict[TracedBook, list[BookSample]]
    custody: dict[int, Custody] = field(default_factory=dict)  # by event


def book_of(violation: Violation) -> TracedBook:
    kind = violation.book or ""
    level = violation.queue if kind.startswith(("user.", "group.")) else None
    return TracedBook(violation.partition, kind, violation.book_owner or "", level)


def trace(log: Log, books: Sequence[TracedBook], details: FindingDetails) -> Trace:
    violation, blamed = details.finding.violation, details.event
    first = max(blamed.idx - _EVENTS_AROUND, log.first_idx)
    last = min(max(blamed.idx, log.first_idx) + _EVENTS_AROUND, log.last_idx)
    spread = {first + (last - first) * n // SAMPLES for n in range(SAMPLES + 1)} if books else set()
    # A book that only a state dump reports is known at that one step.
    proofs = {v.detected_idx for v in details.finding.books}
    wanted: dict[int, list[int]] = {}
    for row in details.nearby:
        if row.idx >= log.first_idx:
            wanted.setdefault(log.resolve(row.idx), []).append(row.idx)
    stops = {log.resolve(idx) for idx in (*spread, *proofs, blamed.step - 1) if idx >= log.first_idx}
    result, history = Trace({book: [] for book in books}), None
    for stop, following in pairwise([*sorted({*stops, *wanted}), log.last_idx + 1]):
        if history is None or stop - history.state.idx > _EVENTS_AROUND:
            history = log.history_at(stop)
        state = log.fold(history, stop).state
        result.custody |= dict.fromkeys(wanted.get(stop, ()), _custody(state, violation))
        # An import's books disagree for a moment at each placement. A chart of that would be all spikes.
        for _ in range(0 if stop == blamed.step - 1 else _STEPS_TO_SETTLE):
            settling = history.checker.totals.settling
            if state.idx + 1 >= following or not any(_find(state, book) in settling for book in books):
                break
            log.fold(history, log.resolve(state.idx + 1))
        if first <= stop <= log.resolve(last):
            for book, samples in result.samples.items():
                samples.append(_sample(state, book))
    return result


def _find(state: State, book: TracedBook) -> Book | None:
    partition = state.partitions.get(book.partition)
    scope, _, name = book.kind.partition(".")
    key = cast(BookKey, (scope, book.owner, name, book.level))
    return partition.books.get(key) if partition else None


def _sample(state: State, wanted: TracedBook) -> BookSample:
    if (book := _find(state, wanted)) is None:
        return BookSample(state.idx, state.now_ns, {} if wanted.kind in state.covered else None, {})
    recorded = state.units.unpack(book.recorded) if state.knows(book) else None
    return BookSample(state.idx, state.now_ns, recorded, state.units.unpack(book.recounted))


def _custody(state: State, violation: Violation) -> Custody:
    partition, key = state.partitions.get(violation.partition), violation.alloc_key or ""
    pod = partition.pods.get(key) if partition else None
    listing = _find(state, TracedBook(violation.partition, "node.allocated", violation.node_id or ""))
    listed = key in listing.entries if listing and state.knows(listing) else None
    return Custody(pod is not None and pod.phase == "allocated", listed)
