"""Whether an ask is within the limits in queues.yaml, judged without any of the scheduler's code.

Each queue from the application's leaf up to root can limit three parties: itself, the application's
user, and the one group that the application is charged to. Each party can have a maximum of resources
and a maximum of applications. Root's maximum of resources is the sum of the nodes.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from hindcast.core.invariants.fit import exceeded_type
from hindcast.core.model.books import Book
from hindcast.core.model.config import Limit
from hindcast.core.model.resources import Amount, Quantities
from hindcast.core.model.state import App, Partition, Pod, Queue

Owner = Literal["user", "group"]


class Quota(NamedTuple):
    """One party's maximum at one queue."""

    queue: Queue
    book: Book  # what is counted against it
    maximum: Quantities | int | None  # of resources, or of applications; None for the sum of the nodes

    @property
    def books(self) -> tuple[Book, ...]:
        """A queue's applications are in two books: those that run, and those that are starting."""
        return (self.book, self.queue.slots) if self.book is self.queue.running else (self.book,)

    def __str__(self) -> str:
        counts = isinstance(self.maximum, int)
        if self.book.scope == "queue":
            return f"{'maxapplications' if counts else 'resources.max'} of {self.queue.path}"
        setting = "limits.maxapplications" if counts else "limits.maxresources"
        return f"{setting} of {self.queue.path} for {self.book.scope} {self.book.name}"


class _QueuePath(NamedTuple):
    """The queues from a leaf up to root, and which of them limit what."""

    queues: tuple[Queue, ...]
    counting: tuple[Queue, ...]  # may limit someone's applications
    limiting_owners: tuple[Queue, ...]
    maxima: tuple[Quota, ...]


class Quotas:
    """Reads the configuration as it is now. Call `forget` whenever a queue changes."""

    def __init__(self) -> None:
        self._paths: dict[tuple[Partition, str | None], _QueuePath] = {}
        self._cluster: tuple[Amount, Quantities] = (0, {})  # the last capacity seen, and its types

    def forget(self) -> None:
        self._paths.clear()

    def exceeded(self, pod: Pod) -> Quota | None:
        """The first quota that placing the ask would break."""
        app = pod.app
        path = self._paths.get((app.partition, app.queue)) or self._path(app)
        if path.counting and app.state == "Accepted":  # no other state is held back by a count
            for quota in self._application_quotas(app, path):
                if self.forbids(quota, pod):
                    return quota
        for queue in path.limiting_owners:
            for owner, name, limit in self._owner_limits(app, queue):
                book = app.partition.book(owner, name, "allocated", queue.path)
                if self.forbids(quota := Quota(queue, book, limit.max_resources or {}), pod):
                    return quota
        for quota in path.maxima:
            if self.forbids(quota, pod):
                return quota
        return None

    def forbids(self, quota: Quota, pod: Pod) -> bool:
        queue, book, maximum = quota
        if maximum is None:
            if (capacity := queue.partition.capacity) != self._cluster[0]:
                self._cluster = capacity, queue.partition.units.unpack(capacity)
            maximum = self._cluster[1]
        if not isinstance(maximum, int):
            return exceeded_type(pod, book.recounted, maximum, None) is not None
        if book is not queue.running:
            return book.recounted + 1 > maximum
        # YuniKorn's own count stops at the limit and at 0, so it can rightly be below the recount.
        running = queue.admitted - (book.recorded - book.recounted)
        return running + queue.slots.recounted + 1 > maximum

    def reaches_leaf(self, app: App) -> bool:
        """Whether its queue is a leaf below nothing but parents. A reload can undo that."""
        queues = self._path(app).queues
        return [queue.spec.leaf for queue in queues] == [True] + [False] * (len(queues) - 1)

    def group_due(self, app: App) -> str:
        """The group that the configuration charges it to, or "": the nearest queue's first that it is in."""
        for queue in self._path(app).limiting_owners:
            listed = [group for limit in queue.spec.limits for group in limit.groups]
            if own := [group for group in listed if group in app.spec.groups]:
                return own[0]
            if app.spec.groups and "*" in listed:
                return "*"
        return ""

    def _application_quotas(self, app: App, path: _QueuePath) -> Iterator[Quota]:
        """The counts that do not include the application yet."""
        for queue in path.counting:
            if queue.spec.max_applications and not app.holds_slot:
                yield Quota(queue, queue.running, queue.spec.max_applications)
            for owner, name, limit in () if app.counted else self._owner_limits(app, queue):
                if limit.max_applications:
                    book = app.partition.book(owner, name, "running", queue.path)
                    yield Quota(queue, book, limit.max_applications)

    def _owner_limits(self, app: App, queue: Queue) -> Iterator[tuple[Owner, str, Limit]]:
        """A user's own entry overrides `*`. The group `*` is a group like any other."""
        limits = queue.spec.limits
        named = [limit for limit in limits if app.user in limit.users]
        if app.user and (found := named or [limit for limit in limits if "*" in limit.users]):
            yield "user", app.user, found[0]
        group = self.group_due(app) if app.group is None else app.group
        if found := [limit for limit in limits if group in limit.groups]:
            yield "group", group, found[0]

    def _path(self, app: App) -> _QueuePath:
        key = (app.partition, app.queue)
        if key not in self._paths:
            parts = app.queue.split(".") if app.queue else []
            names = (".".join(parts[:depth]) for depth in range(len(parts), 0, -1))
            queues = tuple(app.partition.queues[name] for name in names if name in app.partition.queues)
            self._paths[key] = _QueuePath(
                queues,
                counting=tuple(queue for queue in queues if queue.spec.max_applications or queue.spec.limits),
                limiting_owners=tuple(queue for queue in queues if queue.spec.limits),
                maxima=tuple(
                    Quota(queue, queue.allocated, None if queue.path == "root" else queue.spec.max_resources)
                    for queue in queues
                    if queue.path == "root" or queue.spec.max_resources
                ),
            )
        return self._paths[key]
