"""What is shown about one finding: its events, who held its allocation at each, and its books over time."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from hindcast.core.forensics.findings import Finding
from hindcast.core.model.resources import COUNT, Quantities
from hindcast.core.text.book_names import book_name
from hindcast.core.text.wording import figure
from hindcast.store.forensics.details import FindingDetails, finding_details
from hindcast.store.log.reader import EventRow, Log
from hindcast.store.overview.axis import axis_between
from hindcast.store.overview.series import resource_order
from hindcast.store.report.charts import Chart, Lane, Mark, layers, percent, ticks
from hindcast.store.report.trace import BookSample, Custody, TracedBook, book_of, trace

_MOST_CHARTS = 2
_CYCLE_EVENTS = {
    *("proposed", "node_charged", "node_refunded", "allocated", "proposal_dropped", "commit_failed"),
    *("reserved", "unreserved", "swap_started", "releasing", "preemption_tried", "slot_taken"),
}


class FindingEvidence(NamedTuple):
    details: FindingDetails
    charts: list[Chart]
    custody: dict[int, Custody]  # by event


def evidence_for(log: Log, finding: Finding) -> FindingEvidence:
    details = finding_details(log, finding)
    books = _books_to_chart(finding)
    traced = trace(log, list(books), details)
    charts = [_chart(log, book, name, traced.samples[book], details.event) for book, name in books.items()]
    return FindingEvidence(details, charts, traced.custody)


def in_cycle(event: EventRow) -> bool:
    return event.type in _CYCLE_EVENTS


def _books_to_chart(finding: Finding) -> dict[TracedBook, str]:
    """The narrowest wrong book and the next of another kind, each with a resource that is wrong."""
    chosen = [next(alike) for _, alike in groupby(finding.books, attrgetter("book"))][:_MOST_CHARTS]
    return {book_of(v): _main_resource(v.excess or {}) for v in chosen}


def _main_resource(quantities: Quantities) -> str:
    return min(sorted(quantities), key=resource_order)


def _chart(
    log: Log, book: TracedBook, resource: str, samples: Sequence[BookSample], blamed: EventRow
) -> Chart:
    axis = axis_between(log, samples[0].idx, samples[-1].idx)
    shares = [axis.share(sample.idx, sample.at_ns) for sample in samples]
    recounted = [sample.recounted.get(resource, 0) for sample in samples]
    recorded = [None if sample.recorded is None else sample.recorded.get(resource, 0) for sample in samples]
    excess = [None if says is None else says - truth for says, truth in zip(recorded, recounted, strict=True)]
    says, truth, off_by = (list(zip(shares, values, strict=True)) for values in (recorded, recounted, excess))
    largest = max(value or 0 for value in (*recorded, *recounted))
    worst = max((value or 0 for value in excess), key=abs)
    lanes = [
        Lane(
            "Count" if resource == COUNT else resource,
            f"up to {figure(resource, largest)}",
            layers(("recorded", says), ("recounted", truth)),
            tall=True,
        ),
        Lane("Off by", f"up to {figure(resource, worst)}", layers(("recorded", off_by))),
    ]
    caption = book_name(book.kind, book.owner, book.level)
    if (readings := len(samples) - recorded.count(None)) < len(samples) / 10:
        caption += ", reported only at the dots" if readings else ", which no source reports here"
    place = percent(axis.share(blamed.idx, blamed.at_ns))
    return Chart(
        caption, lanes, ticks(axis), [Mark("cause", place, place, f"Event {blamed.idx}", blamed.idx)]
    )
