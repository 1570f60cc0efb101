"""Whether limits let an ask through, as pure functions of whichever books are read.

The scheduler reads the recorded books, and `explain` the recounted ones too.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Literal, NamedTuple

from hindcast.core.model.books import Book, levels
from hindcast.core.model.config import Limit
from hindcast.core.model.resources import Amount, Mask, to_ns
from hindcast.core.model.state import App, Bound, Node, Partition, Pod, Queue, State

Read = Callable[[Book], Amount]
recorded: Read = attrgetter("recorded")
recounted: Read = attrgetter("recounted")


class Cap(NamedTuple):
    """One limit on one book."""

    book: Book
    limit: Amount
    lanes: Mask
    slots: Book | None = None  # for a queue's `maxapplications`, which covers two books

    @property
    def setting(self) -> str:
        """Its key in queues.yaml."""
        if self.book.scope == "queue":
            return "maxapplications" if self.slots else "resources.max"
        return "limits.maxapplications" if self.book.book == "running" else "limits.maxresources"

    @property
    def queue(self) -> str:
        return self.book.queue or self.book.name

    def __str__(self) -> str:
        who = "" if self.book.scope == "queue" else f" for {self.book.scope} {self.book.name}"
        return f"{self.setting} of {self.queue}{who}"


def path_of(app: App) -> list[Queue]:
    """From its leaf up to root."""
    queues = app.partition.queues
    return [queues[path] for path in levels(app.queue) if path in queues]


def maximum_of(queue: Queue) -> Bound | None:
    if queue.path != "root":
        return queue.maximum
    capacity = queue.partition.capacity
    return Bound(capacity, queue.partition.units.positive(capacity))


def choose_group(app: App) -> str:
    """The one group that the application is charged to, or "" for none."""
    return configured_group(app) if app.group is None else app.group


def configured_group(app: App) -> str:
    """The group that the queues' limits would give the application now."""
    for queue in path_of(app):
        named = [group for limit in queue.spec.limits for group in limit.groups]
        for group in named:
            if group in app.spec.groups:
                return group
        if "*" in named and app.spec.groups:
            return "*"
    return ""


def limit_for(queue: Queue, scope: Literal["user", "group"], name: str) -> Limit | None:
    limits = queue.spec.limits
    if scope == "group":
        return next((limit for limit in limits if name in limit.groups), None)
    return next((limit for wanted in (name, "*") for limit in limits if wanted in limit.users), None)


class Caps(NamedTuple):
    """Every limit on one application, but for root's maximum, which changes with the nodes."""

    app_counts: tuple[Cap, ...]
    owners: tuple[Cap, ...]
    queues: tuple[Cap, ...]


def caps_on(app: App) -> Caps:
    partition = app.partition
    key = (app.queue, app.user, app.spec.groups if app.group is None else app.group)
    found = partition.memo.get(key)
    if not isinstance(found, Caps):
        found = partition.memo[key] = _find_caps(partition, app)
    return found


def _find_caps(partition: Partition, app: App) -> Caps:
    counts, owners, queues = [], [], []
    group = choose_group(app)
    for queue in path_of(app):
        if queue.spec.max_applications:
            counts.append(Cap(queue.running, queue.spec.max_applications, 0, queue.slots))
        if queue.maximum and queue.path != "root":
            queues.append(Cap(queue.allocated, *queue.maximum))
        for scope, name in (("user", app.user), ("group", group)):
            if name and (limit := limit_for(queue, scope, name)):  # type: ignore[arg-type]
                if limit.max_applications:
                    running = partition.book(scope, name, "running", queue.path)  # type: ignore[arg-type]
                    counts.append(Cap(running, limit.max_applications, 0))
                if bound := partition.bound(limit.max_resources):
                    owners.append(Cap(partition.book(scope, name, "allocated", queue.path), *bound))  # type: ignore[arg-type]
    return Caps(tuple(counts), tuple(owners), tuple(queues))


def is_reached(cap: Cap, partition: Partition, size: Amount, read: Read) -> bool:
    """Whether one more application, or `size` more resources, would exceed the cap."""
    if cap.slots is not None:
        # The gate goes by YuniKorn's clamped count, so a leak is only the difference from the book.
        running = partition.queues[cap.book.name].admitted + read(cap.book) - cap.book.recorded
        return running + read(cap.slots) >= cap.limit
    if not cap.lanes:
        return read(cap.book) >= cap.limit
    units = partition.units
    return not units.fits(size, cap.limit - read(cap.book), cap.lanes & units.positive(size))


def app_count_blocker(app: App, read: Read) -> Cap | None:
    """The `maxapplications` that keeps an Accepted application from starting."""
    if app.state != "Accepted":
        return None
    for cap in caps_on(app).app_counts:
        if cap.slots is None:
            inside = app.counted
        else:
            inside = app.id in cap.slots.entries if read is recorded else app.holds_slot
        if not inside and is_reached(cap, app.partition, 0, read):
            return cap
    return None


def headroom_blocker(pod: Pod, read: Read) -> Cap | None:
    """The user, group or queue maximum that the ask would exceed, in that order."""
    partition, size = pod.app.partition, pod.size
    caps = caps_on(pod.app)
    for cap in caps.owners + caps.queues:
        if is_reached(cap, partition, size, read):
            return cap
    return cluster_cap(partition, size, read)


def cluster_cap(partition: Partition, size: Amount, read: Read) -> Cap | None:
    """Root's maximum, if `size` more would exceed it."""
    root, units, capacity = partition.queues.get("root"), partition.units, partition.capacity
    if root is None or units.has_room(size, free := capacity - read(root.allocated)):
        return None
    lanes = units.positive(capacity)  # a type that no node has fails later, at the nodes
    return (
        None if units.fits(size, free, lanes & units.positive(size)) else Cap(root.allocated, capacity, lanes)
    )


def is_cluster_size(cap: Cap) -> bool:
    return cap.book.key == ("queue", "root", "allocated", None)


def blocker(pod: Pod, read: Read) -> Cap | None:
    return app_count_blocker(pod.app, read) or headroom_blocker(pod, read)


def waits_for_placeholder(pod: Pod) -> bool:
    """While its task group has placeholders outstanding, a real ask can only replace one."""
    spec = pod.spec
    if spec.task_group is None or spec.placeholder:
        return False
    group = pod.app.task_groups.get(spec.task_group)
    return group is not None and (group.withdrawn > 0 or spec.task_group in pod.app.unreplaced.entries)


def is_reachable(app: App) -> bool:
    """Whether the passes come to the application: they descend through parents only, to a leaf."""
    path = path_of(app)
    return bool(path) and path[0].spec.leaf and not any(queue.spec.leaf for queue in path[1:])


def is_winding_down(app: App) -> bool:
    """After a gang's timeout, nothing new is placed until all that it held has gone."""
    return app.state in ("Failing", "Resuming")


def is_backed_off(app: App) -> bool:
    return ("backoff", app.id) in app.partition.timers


def reserving_age_ns(state: State, pod: Pod) -> int:
    """The first instant at which the ask is old enough to reserve a node."""
    return pod.created_ns + to_ns(state.settings.reservation_delay_s) + 1


def reservation_expiry_ns(state: State, pod: Pod) -> int:
    """From this instant on, the ask loses its reservation if it fails headroom."""
    return pod.reserved_ns + to_ns(state.settings.reservation_timeout_s) + 1


def stale_age_ns(state: State, pod: Pod) -> int:
    """From this instant on, a preempting ask of higher priority cancels this one's reservation."""
    return reserving_age_ns(state, pod) + to_ns(state.settings.reservation_timeout_s)


def room(node: Node, read: Read) -> Amount:
    return node.size - read(node.allocated) - read(node.occupied)
