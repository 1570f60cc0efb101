"""YuniKorn's trackers of users and groups, from `/ws/v1/partition/default/usage/users` and `/groups`.

A reply has no time, and is taken to be from within seconds after the dump beside it. That an
application is counted long after it ended does not depend on those seconds, so it is proven. A wrong
sum among running applications does, so it is only suspected, and only where nothing changed meanwhile.
"""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from hindcast.core.importers.source_events import SawReply
from hindcast.core.importers.timeline.memory import LogPosition
from hindcast.core.importers.timeline.objects import ensure_queue
from hindcast.core.importers.timeline.readings import BookReadings
from hindcast.core.importers.timeline.state import REPLY_NS, SETTLE_NS, ImportState, handles
from hindcast.core.model.books import Book
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import AppChanged
from hindcast.core.model.resources import COUNT, SECOND_NS, Amount
from hindcast.core.model.state import FINISHED, App
from hindcast.core.yunikorn.wire import QueueUsage, UsageTracker

_AT_REST_NS = 60 * SECOND_NS


class SawUsage(SawReply):
    scope: Literal["user", "group"]
    trackers: list[UsageTracker]


@handles(SawUsage)
def usage_replied(importer: ImportState, seen: SawUsage) -> None:
    importer.deadlines.add(seen.at_ns + REPLY_NS, partial(_judge, importer, seen))


def _judge(importer: ImportState, seen: SawUsage) -> None:
    _learn_owners(importer, seen)
    if (busy := importer.recent.names_since(seen.at_ns - SETTLE_NS)) is None:
        return
    audit, books = _UsageAudit(importer, seen, busy), BookReadings(importer, seen)
    for tracker in seen.trackers:
        for usage in _descend(tracker.queues):
            audit.compare(books, tracker.group_name if seen.scope == "group" else tracker.user_name, usage)
    books.write(f"{seen.scope} usage")


def _descend(usage: QueueUsage | None) -> Iterator[QueueUsage]:
    if usage:
        yield usage
        for child in usage.children or ():
            yield from _descend(child)


def _learn_owners(importer: ImportState, seen: SawUsage) -> None:
    """No other source says which group an application counts against."""
    for tracker in seen.trackers:
        for usage in _descend(tracker.queues):
            for name in usage.running_applications or ():
                app = importer.partition.apps.get(name)
                if app is None or app.state in FINISHED:
                    continue
                group = tracker.group_name or (tracker.groups or {}).get(name)
                user = tracker.user_name if app.user is None else None
                queue = (
                    None if app.queue or usage.children else ensure_queue(importer, seen, usage.queue_path)
                )
                if user or queue or (group and group != app.group):
                    importer.write(seen, AppChanged(name, queue, user or None, group or None))


class _UsageAudit:
    def __init__(self, importer: ImportState, seen: SawUsage, busy: set[str]) -> None:
        self._importer, self._scope, self._at_ns, self._busy = importer, seen.scope, seen.at_ns, busy
        self._is_covered = importer.heard_ns >= seen.at_ns + REPLY_NS // 2
        self._is_whole = importer.state.unbroken or bool(importer.trust.dumped_ns)
        open_violations = (v for v in importer.history.checker.violations if v.healed_idx is None)
        self._blamed = {(v.book, v.book_owner, v.queue, v.app_id) for v in open_violations}

    def compare(self, books: BookReadings, owner: str, usage: QueueUsage) -> None:
        importer, partition = self._importer, self._importer.partition
        running = partition.book(self._scope, owner, "running", usage.queue_path)
        allocated = partition.book(self._scope, owner, "allocated", usage.queue_path)
        listed = usage.running_applications or []
        live = [app for name in listed if (app := partition.apps.get(name)) and app.state not in FINISHED]
        others = [name for name in listed if name not in self._busy and all(app.id != name for app in live)]
        used = partition.units.pack(usage.used)
        excess = used - allocated.recounted
        # An application that the log does not know may be new, but would then be using something.
        leaked = [
            name for name in others if self._end_of(name) or not used or (self._is_whole and not excess)
        ]
        for name in leaked:
            end = self._end_of(name)
            if (running.kind, owner, usage.queue_path, name) not in self._blamed:
                slot = Posting(
                    self._scope,
                    owner,
                    "running",
                    {COUNT: 1},
                    usage.queue_path,
                    app=name,
                    cause_idx=(end and end.idx) or None,
                )
                books.post(slot, certain=bool(end), older=importer.trust.is_older(end))
        certain = all(map(self._end_of, leaked))
        if len(leaked) == len(others):
            books.read(running, len(leaked), certain)
        if len(live) + len(leaked) == len(listed) and self._is_comparable(live, running, excess):
            books.read(allocated, excess, certain and not (excess and live))

    def _end_of(self, app_id: str) -> LogPosition | None:
        end = self._importer.departed.app_ends.get(app_id)
        return end if end and end.at_ns <= self._at_ns - SETTLE_NS else None

    def _is_comparable(self, live: list[App], running: Book, excess: Amount) -> bool:
        """Whether the reply and the history have the same applications, and those were left alone."""
        if sum(app.counted for app in live) != running.recounted or any(app.id in self._busy for app in live):
            return False
        if live and not self._is_whole:
            return False
        if self._is_covered or not excess:
            return True
        newest_ns = max((pod.created_ns for app in live for pod in app.pods.values()), default=0)
        return newest_ns < self._at_ns - _AT_REST_NS and not self._importer.state.units.positive(-excess)
