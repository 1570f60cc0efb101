"""The totals that the CapacityScheduler's queues print, against the containers known to be in them.

A queue counts more than those containers: reservations, containers that have only just ended, and any
that were placed before the log began. So a printed total is allowed a range, from the known containers
to those plus all that may be there too, and only what falls outside is a difference. A difference is
suspected at first, and proven when it is still exact a moment later. A negative total is proven at once.
"""

from dataclasses import dataclass, field
from functools import partial

from hindcast.core.config.names import ROOT
from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.objects import ensure_app, ensure_queue
from hindcast.core.importers.timeline.state import SETTLE_NS, ImportState, handles
from hindcast.core.importers.yarn.overdue import when_overdue
from hindcast.core.importers.yarn.source_events import SawAppMoved, SawQueueTotal, SawReserving
from hindcast.core.model.books import Book, levels
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import AppChanged
from hindcast.core.model.events.observations import Observed, Reading
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import FINISHED, App, Pod

_SOURCE = "queue totals"
_ANY_QUEUE = ""  # stands for that of an application whose arrival was not captured


@dataclass
class QueueMemory:
    after_idx: int = -1  # what follows holds from this event on
    has_stale_containers: bool = False  # known ones from before that, which may have ended unseen
    # By queue.
    hidden: dict[str, Amount] = field(default_factory=dict)  # the most that earlier containers can come to
    leaving: dict[str, Amount] = field(default_factory=dict)
    differs_since_ns: dict[str, int] = field(default_factory=dict)  # and is not proven yet
    suspect_moves: dict[str, tuple[str, int]] = field(default_factory=dict)  # the application and the event
    # By the name that lines use, and the number of queues then known.
    paths: dict[tuple[str, int], list[str]] = field(default_factory=dict)
    # By application.
    reserving: dict[str, SawReserving] = field(default_factory=dict)
    without_queue: set[App] = field(default_factory=set)


def note_placement(importer: ImportState, pod: Pod) -> None:
    if pod.app.queue is None:
        importer.part(QueueMemory).without_queue.add(pod.app)


def note_end(importer: ImportState, seen: SourceEvent, pod: Pod) -> None:
    """Its queues let go of it a moment after its end is logged."""
    leaving, size = importer.part(QueueMemory).leaving, pod.size
    paths = list(levels(pod.app.queue)) or [_ANY_QUEUE]

    def count(sign: int, went_on: bool = True) -> None:
        for path in paths:
            leaving[path] = leaving.get(path, 0) + sign * size

    count(1)
    when_overdue(importer, seen, partial(count, -1))


@handles(SawReserving)
def reserving(importer: ImportState, seen: SawReserving) -> None:
    by_app = importer.part(QueueMemory).reserving

    def forget(went_on: bool) -> None:
        if by_app.get(seen.app) is seen:
            del by_app[seen.app]

    if seen.holds_some or seen.app in by_app:
        by_app[seen.app] = seen
        if not seen.holds_some:
            when_overdue(importer, seen, forget)


@handles(SawAppMoved)
def moved(importer: ImportState, seen: SawAppMoved) -> None:
    app = ensure_app(importer, seen, seen.app)
    if app is None or app.state in FINISHED or app.queue == seen.queue:
        return
    memory, queue = importer.part(QueueMemory), ensure_queue(importer, seen, seen.queue)
    if queue == app.queue:
        return
    changed = set(levels(queue)) ^ set(levels(app.queue or ROOT))
    importer.write(seen, AppChanged(app.id, queue))
    for path in changed:
        memory.hidden.pop(path, None)  # it may bring containers from before the log began
        if app.id in memory.reserving:  # some versions leave a reservation in the old queue's total
            memory.suspect_moves[path] = app.id, importer.state.idx


@handles(SawQueueTotal)
def total(importer: ImportState, seen: SawQueueTotal) -> None:
    memory, units = _memory(importer), importer.state.units
    is_negative = any(amount < 0 for amount in seen.used.values())
    if (path := _path(importer, memory, seen.queue, is_negative or seen.queue == ROOT, seen)) is None:
        return
    book, used = importer.partition.book("queue", path, "allocated"), units.pack(seen.used)
    memory.without_queue = {app for app in memory.without_queue if app.queue is None and not app.gone}
    anywhere = sum(app.allocated.recounted for app in memory.without_queue)
    known, perhaps = (book.recounted + anywhere, 0) if path == ROOT else (book.recounted, anywhere)
    difference, surplus = book.recorded - book.recounted, used - known
    comparable = seen.comparable and not memory.has_stale_containers
    least = 0 if comparable else -known
    most = _most_besides(importer, memory, path) if comparable else None

    def beyond(rest: Amount) -> Amount:
        above = 0 if most is None else units.larger(rest - most - perhaps, 0)
        return above - units.larger(least - rest, 0)

    change = beyond(surplus - difference)
    if change and not beyond(surplus):
        change = -difference
    if change:
        _write_change(importer, seen, book, change, certain=is_negative and bool(difference + change))
    elif since_ns := memory.differs_since_ns.get(path):
        is_exact = comparable and importer.state.unbroken and surplus == difference
        if is_negative or (is_exact and seen.at_ns - since_ns >= SETTLE_NS and (difference < 0 or most == 0)):
            del memory.differs_since_ns[path]
            _write_reading(importer, seen, book)
    elif comparable and importer.state.unbroken and not book.observed:
        _write_reading(importer, seen, book)  # so that the log says that this book is checked
    if comparable and not importer.state.unbroken:
        rest = surplus - difference - change
        memory.hidden[path] = -units.larger(-rest, -memory.hidden.get(path, rest))


def _memory(importer: ImportState) -> QueueMemory:
    memory, doubtful_idx = importer.part(QueueMemory), importer.trust.doubtful_idx
    if memory.after_idx != doubtful_idx:
        pods = importer.partition.pods.values()
        memory.has_stale_containers = any(0 < pod.placed_idx <= doubtful_idx for pod in pods)
        memory.after_idx, memory.hidden = doubtful_idx, {}
    return memory


def _path(
    importer: ImportState, memory: QueueMemory, name: str, needed: bool, seen: SourceEvent
) -> str | None:
    """Before Hadoop 3.3, most lines give only a queue's own name, which two parents may share."""
    queues = importer.partition.queues
    if name in queues:
        return name
    if (name, len(queues)) not in memory.paths:
        memory.paths[name, len(queues)] = [path for path in queues if path.endswith(f".{name}")]
    if not (found := memory.paths[name, len(queues)]) and needed:
        return ensure_queue(importer, seen, name)
    return found[0] if len(found) == 1 else None


def _most_besides(importer: ImportState, memory: QueueMemory, path: str) -> Amount | None:
    """What the queue may rightly count besides its known containers. None if there is no telling."""
    hidden, apps = 0 if importer.state.unbroken else memory.hidden.get(path), importer.partition.apps
    for name in memory.reserving:
        if name not in apps or apps[name].queue is None or path in levels(apps[name].queue):
            return None
    if hidden is None:
        return None
    return hidden + memory.leaving.get(path, 0) + memory.leaving.get(_ANY_QUEUE, 0)


def _write_change(
    importer: ImportState, seen: SawQueueTotal, book: Book, change: Amount, certain: bool
) -> None:
    memory = importer.part(QueueMemory)
    app, cause_idx = memory.suspect_moves.pop(book.name, (None, None))
    amount = importer.state.units.unpack(change)
    posting = Posting("queue", book.name, "allocated", amount, app=app, cause_idx=cause_idx)
    importer.write(seen, Observed(_SOURCE, postings=(posting,), certain=certain))
    if certain or book.recorded == book.recounted:
        memory.differs_since_ns.pop(book.name, None)
    else:
        memory.differs_since_ns[book.name] = seen.at_ns


def _write_reading(importer: ImportState, seen: SawQueueTotal, book: Book) -> None:
    """The total as it stands, which confirms any difference in it."""
    reading = Reading("queue", book.name, "allocated", importer.state.units.unpack(book.recorded))
    importer.write(seen, Observed(_SOURCE, (reading,), momentary=True))
