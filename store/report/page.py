"""Fills `page.html`. Every part has a limit, so the page of a day's log is as small as a minute's."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from hindcast.core.forensics import findings, narration
from hindcast.core.forensics.findings import Finding
from hindcast.core.model.books import Book, levels
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import State
from hindcast.core.text import wording
from hindcast.core.text.shell import command_line
from hindcast.core.workloads.scenario.writer import request_line
from hindcast.store.execution.progress import Progress
from hindcast.store.forensics.details import FindingDetails, coverage_of, finding_details, next_steps
from hindcast.store.forensics.diagnosis import diagnose_findings
from hindcast.store.log.reader import EventRow, Log
from hindcast.store.report.charts import seldom_reported, usage_chart
from hindcast.store.report.trace import SAMPLES, BookId, Trace, book_of, trace

_MOST_DETAILED = 3
_MOST_ROWS = 100
_MOST_PARTITIONS = 2

LANES = ("Requests and state changes", "Scheduling cycle", "Observations")
_CYCLE_EVENTS = {
    *("proposed", "node_charged", "node_refunded", "allocated", "proposal_dropped", "commit_failed"),
    *("reserved", "unreserved", "swap_started", "releasing", "preemption_tried", "slot_taken"),
}


class Chart(NamedTuple):
    caption: str
    image: str


class QueueRow(NamedTuple):
    partition: str
    path: str
    depth: int
    reported: bool
    recounted: Quantities
    maximum: Quantities | None
    max_applications: int
    wrong: list[tuple[str, Quantities]]  # the books that differ, and by how much


def render(log: Log, found: Sequence[Finding], progress: Progress, scheduler_version: str | None) -> str:
    state = log.history_at().state
    detailed = [finding_details(log, finding) for finding in found[:_MOST_DETAILED]]
    roots = [BookId(name, "queue.allocated", "root") for name in list(state.partitions)[:_MOST_PARTITIONS]]
    charted = [_books_to_chart(details) for details in detailed]
    traced = trace(log, [*roots, *(book for books in charted for book in books)], detailed, progress)
    queues = sorted(_queues(state), key=lambda row: (row.partition, row.path.split(".")))
    name = os.path.basename(log.name) if "://" not in log.name else log.name
    diagnosis = diagnose_findings(
        log, found, scheduler_version=scheduler_version, most_experiments=_MOST_DETAILED, progress=progress
    )
    template = _environment().get_template("page.html")
    return template.render(
        name=name,
        events=log.last_idx,
        span=(log.event(1), log.event(log.last_idx)) if log.last_idx else None,
        state=state,
        found=found,
        verdict=findings.verdict(found, log.last_idx, state.imported),
        leak=findings.describe_leak(v for finding in found for v in finding.violations),
        detailed=[
            (details, _finding_charts(details, books, traced))
            for details, books in zip(detailed, charted, strict=True)
        ],
        custody=traced.custody,
        overview=[] if detailed else [chart for root in roots for chart in _overview(root, traced)],
        queues=[row for n, row in enumerate(queues) if n < _MOST_ROWS or row.wrong][: 2 * _MOST_ROWS],
        queue_count=len(queues),
        matches=diagnosis.matches,
        unknown=diagnosis.unknown,
        commands=next_steps(name, detailed[0]) if detailed else [],
        coverage=coverage_of(log, log.last_idx),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hindcast.store.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Escaping leaves control characters alone, and they can reorder what a reader sees.
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.globals |= {
        "most_rows": _MOST_ROWS,
        "samples": SAMPLES,
        "lanes": LANES,
        "command_line": command_line,
        "book_columns": findings.BOOK_COLUMNS,
    }
    for function in (
        *(wording.duration, wording.plural, wording.quantities, narration.abbreviate, narration.narrate),
        *(findings.book_rows, findings.describe_leak, os.path.basename, lane, request_line),
    ):
        environment.filters[function.__name__] = function
    return environment


def lane(event: EventRow) -> str:
    if event.type in _CYCLE_EVENTS:
        return LANES[1]
    return LANES[2] if event.kind == "observation" else LANES[0]


def _books_to_chart(details: FindingDetails) -> dict[BookId, str]:
    """The narrowest wrong book and the next of another kind, each with a resource that is wrong."""
    by_kind = {}
    for violation in reversed(details.finding.books):
        by_kind[violation.book] = violation
    chosen = [v for v in details.finding.books if by_kind[v.book] is v][:2]
    books = {book_of(v): _main_resource(v.excess or {}) for v in chosen}
    return books or {BookId(details.finding.violation.partition, "queue.allocated", "root"): ""}


def _main_resource(quantities: Quantities) -> str:
    return "vcore" if "vcore" in quantities else min(quantities, default="vcore")


def _resources(book: BookId, traced: Trace) -> Quantities:
    return {name: amount for sample in traced.samples[book] for name, amount in sample.recounted.items()}


def _chart(book: BookId, resource: str, traced: Trace, blamed: EventRow | None = None) -> Chart:
    samples = traced.samples[book]
    caption = f"{findings.book_name(book.kind, book.owner, book.level)} ({resource})"
    if all(sample.recorded is None for sample in samples):
        caption += ". No source reports this book, so only the recount is drawn"
    elif seldom_reported(samples):
        caption += ". Reported only at the dots"
    return Chart(caption, usage_chart(samples, resource, blamed))


def _finding_charts(details: FindingDetails, books: dict[BookId, str], traced: Trace) -> list[Chart]:
    return [
        _chart(book, resource or _main_resource(_resources(book, traced)), traced, details.event)
        for book, resource in books.items()
    ]


def _overview(root: BookId, traced: Trace) -> list[Chart]:
    used = sorted(_resources(root, traced), key=lambda name: (name != "vcore", name != "memory", name))
    return [_chart(root, resource, traced) for resource in used[:2]]


def _queues(state: State) -> Iterator[QueueRow]:
    unpack = state.units.unpack
    for partition in state.partitions.values():
        books: dict[str, list[Book]] = {}
        for book in partition.books.values():
            if book.scope == "queue" and (book.recorded or book.recounted):
                books.setdefault(book.name, []).append(book)
        # A late start can hide a queue's creation, but not its usage.
        for path in {level for name in (*partition.queues, *books) for level in levels(name)}:
            queue, usage = partition.queues.get(path), partition.book("queue", path, "allocated")
            spec = queue.spec if queue else QueueSpec()
            yield QueueRow(
                partition.name,
                path,
                path.count("."),
                state.knows(usage),
                unpack(usage.recounted),
                unpack(partition.capacity) if path == "root" else spec.max_resources,
                spec.max_applications,
                [(book.book, unpack(book.drift)) for book in books.get(path, ()) if book.drift],
            )
