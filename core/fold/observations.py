"""Folding what an imported source reports about its books, and about itself."""

from hindcast.core.fold.ledger import Ledger, folds
from hindcast.core.fold.partitions import forget_everything
from hindcast.core.model.events.observations import Covered, Gap, Observed, Posted


@folds(Covered)
def covered(ledger: Ledger, event: Covered) -> None:
    state = ledger.state
    state.imported, state.covered, state.settle_ns = True, frozenset(event.books), event.settle_ns


@folds(Gap)
def gap(ledger: Ledger, event: Gap) -> None:
    ledger.state.unbroken &= event.of_cluster
    if event.forget:
        forget_everything(ledger)


@folds(Posted)
def posted(ledger: Ledger, event: Posted) -> None:
    partition = ledger.partition(event)
    for posting in event.postings:
        ledger.post_explicit(partition, posting)


@folds(Observed)
def observed(ledger: Ledger, event: Observed) -> None:
    partition = ledger.partition(event)
    ledger.state.version = event.version or ledger.state.version
    for posting in event.postings:
        ledger.post_explicit(partition, posting).observed = True
    for reading in event.readings:
        book = partition.book(reading.scope, reading.name, reading.book, reading.queue)
        book.recorded, book.observed = partition.units.pack(reading.amount), True
        ledger.touched.books.append(book)
