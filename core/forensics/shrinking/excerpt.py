"""The fewest recorded events that still show a violation. It needs no model, so it suits any bug.

Leaving out a record can itself look like a leak. So an excerpt must blame the same event as the whole
log, and may show no violation that the whole log does not.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.forensics.shrinking.minimise import Minimiser
from hindcast.core.forensics.shrinking.sameness import is_same, shows, to_keep
from hindcast.core.forensics.shrinking.slicing import Slice, owner_of
from hindcast.core.history import History
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Event, Record, subjects
from hindcast.core.model.events.decisions import QueueSet
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted, Observed, PodDisputed
from hindcast.core.model.events.runs import Rested

_BUDGET = 1_000_000  # events folded
_BLAME_MAY_MOVE = ("idle", "starved")  # to whichever remaining event last made the ask eligible


class Excerpt(Struct, frozen=True):
    records: list[Record]  # with their indexes in the whole log
    end_ns: int | None  # how far the clock must run on for a difference to settle
    minimal: bool  # False if the search ran out of budget

    def as_log(self) -> Iterator[Record]:
        """Numbered from 1."""
        moved = {record.idx: idx for idx, record in enumerate(self.records, 1)}
        step, old_step = 0, 0
        for idx, record in enumerate(self.records, 1):
            if record.step != old_step:
                step, old_step = idx, record.step
            yield replace(record, idx=idx, step=step, event=_renumbered(record.event, moved))
        if self.end_ns is not None:
            last = len(self.records) + 1
            yield Record(
                last, last, self.end_ns, Noted(Topic.EXCERPT.value, "the whole log had gone on until now")
            )


def excerpt(log_slice: Slice, known: list[Violation]) -> Excerpt:
    """`known` are the violations of the whole log."""
    target, end_ns = log_slice.violation, log_slice.end_ns if log_slice.imported else None
    wanted = [target]

    def fold(records: list[Record]) -> list[Violation] | None:
        history = History()
        history.feed(Excerpt(records, end_ns, False).as_log())
        found = history.violations()
        faithful = history.state.imported == log_slice.imported and all(
            any(is_same(original, v) for original in known) for v in found
        )
        blamed = {records[v.idx - 1].idx for v in found if is_same(target, v) and v.idx <= len(records)}
        same_cause = target.idx in blamed or target.invariant in _BLAME_MAY_MOVE
        return found if faithful and same_cause and shows(wanted, found) else None

    for records in _candidates(log_slice):
        if found := fold(records):
            wanted = to_keep(log_slice.finding, target, found)
            break
    else:  # pruning took some of what it needs
        return Excerpt(next(_candidates(log_slice)), end_ns, False)
    search = Minimiser(records, lambda candidate: fold(candidate) is not None, _BUDGET)
    search.remove((_of_app, _of_node, _of_pod, _of_step))
    return Excerpt(search.items, end_ns, search.finished)


def _candidates(log_slice: Slice) -> Iterator[list[Record]]:
    for keys in (log_slice.keys, None) if log_slice.keys else (None,):
        yield list(_trimmed(log_slice, filter(_concerning(log_slice.nodes(keys), keys), log_slice.records)))
    yield list(_trimmed(log_slice, filter(_living(log_slice), log_slice.everything())))
    yield list(log_slice.everything())


def _concerning(nodes: set[str], keys: set[str] | None) -> Callable[[Record], bool]:
    def concerns(record: Record) -> bool:
        app, node, key = subjects(record.event)
        return (keys is None or key is None or key in keys) if app else node is None or node in nodes

    return concerns


def _living(log_slice: Slice) -> Callable[[Record], bool]:
    """Whether a record is part of the story, or about something that was alive when it began."""
    partitions, start = log_slice.before.partitions, log_slice.opening.step

    def is_kept(record: Record) -> bool:
        partition, (_, _, key) = partitions.get(record.event.partition), subjects(record.event)
        if record.idx >= start:
            return True
        if partition and key:
            return key in partition.pods or key in partition.charges
        if partition and (app := owner_of(record.event)):
            return app in partition.apps
        return not isinstance(record.event, Rested)

    return is_kept


def _trimmed(log_slice: Slice, records: Iterable[Record]) -> Iterator[Record]:
    """A dump's totals count pods that are being left out, so only what it says of the finding stays."""
    target, violations = log_slice.violation, log_slice.finding.violations
    owners = {(v.app_id, v.alloc_key) for v in violations if v.app_id or v.alloc_key}
    for record in records:
        if not isinstance(event := record.event, Observed):
            yield record
            continue
        postings = tuple(posting for posting in event.postings if (posting.app, posting.key) in owners)
        readings = tuple(
            reading
            for reading in event.readings
            if not postings
            and record.idx in (target.idx, target.detected_idx)
            and (f"{reading.scope}.{reading.book}", reading.name) == (target.book, target.book_owner)
        )
        if postings or readings:
            yield replace(record, event=replace(event, postings=postings, readings=readings))


def _renumbered(event: Event, moved: dict[int, int]) -> Event:
    if isinstance(event, PodDisputed):
        return replace(event, cause_idx=moved.get(event.cause_idx or 0))
    if isinstance(event, Observed):
        postings = tuple(replace(p, cause_idx=moved.get(p.cause_idx or 0)) for p in event.postings)
        lost_after = event.lost_after_idx and sum(idx <= event.lost_after_idx for idx in moved)
        return replace(event, postings=postings, lost_after_idx=lost_after)
    return event


def _of_app(record: Record) -> Hashable:
    return owner_of(record.event)


def _of_node(record: Record) -> Hashable:
    return subjects(record.event)[1]


def _of_pod(record: Record) -> Hashable:
    return subjects(record.event)[2]


def _of_step(record: Record) -> Hashable:
    """A request stays with its decisions, but a configuration need not keep all its queues."""
    return -record.idx if isinstance(record.event, QueueSet) else record.step
