"""Our events as YuniKorn's event records.

An application's records follow the facts. A node's and a user's follow their books, so a half-applied
change comes out one-sided, as it does from YuniKorn, and importing the records finds the same leak.
"""

from collections.abc import Iterator

from hindcast.core.history import History
from hindcast.core.model.books import Book
from hindcast.core.model.events import Event, Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.observations import Gap
from hindcast.core.model.resources import Amount, Quantities
from hindcast.core.model.state import FINISHED, Partition
from hindcast.core.yunikorn.event_codes import (
    ADD,
    APP,
    NODE,
    NONE,
    QUEUE,
    REMOVE,
    REQUEST,
    SET,
    STATES,
    USER,
)
from hindcast.core.yunikorn.rest.fields import Json, present, stamp_ns

_STATE_DETAILS = {state: detail for detail, state in STATES.items()} | {"Rejected": 202}
_RELEASE_DETAILS = {
    "STOPPED_BY_RM": 500,
    "UNKNOWN_TERMINATION_TYPE": 500,
    "PREEMPTED_BY_SCHEDULER": 501,
    "TIMEOUT": 502,
    "PLACEHOLDER_REPLACED": 503,
}
_ASK_CANCELLED, _ASK_TIMED_OUT = 100, 102
_ALLOCATION, _ASK, _NEW_APP = 200, 201, 203
_DECOMMISSION, _SCHEDULABLE, _ON_NODE, _CAPACITY, _RESERVATION = 300, 302, 303, 304, 306
_DYNAMIC, _MAXIMUM, _GUARANTEE, _IN_QUEUE = 401, 403, 404, 405
_NODE_GONE, _USER_RESOURCE = 504, 603


class Translator:
    """Carries a history on, a step at a time, and tells each step in YuniKorn's terms."""

    def __init__(self, history: History) -> None:
        self.history, self._state = history, history.state
        self._at_ns = 0
        self._leaving: set[str] = set()  # the nodes that the step removes
        # The books as the records so far have told them.
        self._listed: dict[tuple[Book, str], Amount] = {}
        self._charged: dict[Book, Amount] = {}
        for partition in self._state.partitions.values():
            for book in partition.books.values():
                if book.kind == "node.allocated":
                    self._listed |= {(book, key): entry.amount for key, entry in book.entries.items()}
                elif book.kind == "user.allocated" and book.recorded:
                    self._charged[book] = book.recorded

    def step(self, records: list[Record]) -> list[Json]:
        touched, events = self.history.touched, [record.event for record in records]
        self._leaving = {event.node for event in events if isinstance(event, d.NodeRemoved)}
        unreported = _swapped_in_place(events)
        told: list[Json] = []
        credits: list[Json] = []  # a node is credited last
        for record in records:
            event, self._at_ns = record.event, record.at_ns
            own = list(self._tell(event))
            entries, books = len(touched.entries), len(touched.books)
            self.history.record(record.at_ns, event)
            listings = [
                r for r in self._listings(touched.entries[entries:]) if r["referenceID"] not in unreported
            ]
            charges = list(self._charges(touched.books[books:]))
            if not isinstance(event, d.Started | d.PartitionRemoved | Gap):  # which forget, and free nothing
                credits += [r for r in listings if r["eventChangeType"] == REMOVE]
                told += [*(r for r in listings if r["eventChangeType"] == ADD), *charges, *own]
        self.history.end_step()
        return told + [credit for credit in credits if credit["objectID"] not in self._leaving]

    def _record(
        self,
        kind: int,
        change: int,
        detail: int,
        name: str,
        reference: str | None = None,
        size: Quantities | None = None,
        message: str | None = None,
    ) -> Json:
        wire = {resource: present(value=amount) for resource, amount in (size or {}).items()}
        return present(
            type=kind,
            objectID=name,
            message=message,
            timestampNano=stamp_ns(self._at_ns),
            eventChangeType=change,
            eventChangeDetail=detail,
            referenceID=reference,
        ) | {"resource": present(resources=wire)}

    def _listings(self, entries: list[tuple[Book, str]]) -> Iterator[Json]:
        unpack = self._state.units.unpack
        for book, key in entries:
            if book.scope != "node" or not key:
                continue
            before, entry = self._listed.pop((book, key), None), book.entries.get(key)
            if entry is not None:
                self._listed[book, key] = entry.amount
                if before is None:
                    yield self._record(NODE, ADD, _ON_NODE, book.name, key, unpack(entry.amount))
            elif before is not None:
                yield self._record(NODE, REMOVE, _ON_NODE, book.name, key, unpack(before))

    def _charges(self, books: list[Book]) -> Iterator[Json]:
        units, reported = self._state.units, list[tuple[str, str]]()
        users = (book for book in books if book.kind == "user.allocated")
        for book in sorted(users, key=lambda book: -len(book.queue or "")):
            change = book.recorded - self._charged.pop(book, 0)
            if book.recorded:
                self._charged[book] = book.recorded
            # Only the leaf is reported; the levels above it are implied.
            if change and not any(u == book.name and q.startswith(f"{book.queue}.") for u, q in reported):
                reported.append((book.name, book.queue or ""))
                for direction, sign in ((REMOVE, -1), (ADD, 1)):
                    if size := {name: n for name, n in units.unpack(sign * change).items() if n > 0}:
                        yield self._record(USER, direction, _USER_RESOURCE, book.name, book.queue, size)

    def _tell(self, event: Event) -> Iterator[Json]:
        """The event's own records, from the state before it."""
        if event.kind == "decision":
            partition = self._state.partitions.get(event.partition)
            partition = partition or Partition(event.partition, self._state.units, self._at_ns)
            about = self._of_pod if hasattr(event, "key") else self._of_app if hasattr(event, "app") else None
            yield from (about or self._of_cluster)(partition, event)

    def _of_cluster(self, partition: Partition, event: Event) -> Iterator[Json]:
        record = self._record
        match event:
            case d.NodeAdded(node=node) | d.NodeChanged(node=node):
                added = isinstance(event, d.NodeAdded)
                if added:
                    yield record(NODE, ADD, 0, node, size=event.capacity)
                elif event.capacity is not None:
                    yield record(NODE, SET, _CAPACITY, node, size=event.capacity)
                if event.schedulable is not None and not (added and event.schedulable):
                    yield record(
                        NODE, SET, _SCHEDULABLE, node, message=f"schedulable: {event.schedulable}".lower()
                    )
            case d.NodeRemoved():
                yield record(NODE, REMOVE, _DECOMMISSION, event.node)
            case d.QueueSet(queue=path, spec=spec):
                before = partition.queues.get(path)
                # Readers take the arrival of root for the scheduler's start.
                if before is None and (path != "root" or self._state.unbroken):
                    yield record(QUEUE, ADD, _DYNAMIC * spec.dynamic, path)
                if spec.max_resources != (before and before.spec.max_resources):
                    yield record(QUEUE, SET, _MAXIMUM, path, size=spec.max_resources)
                if spec.guaranteed != (before and before.spec.guaranteed):
                    yield record(QUEUE, SET, _GUARANTEE, path, size=spec.guaranteed)
            case d.QueueRemoved(queue=path) if path in partition.queues:
                yield record(QUEUE, REMOVE, _DYNAMIC * partition.queues[path].spec.dynamic, path)

    def _of_app(self, partition: Partition, event: Event) -> Iterator[Json]:
        record, app = self._record, partition.apps.get(getattr(event, "app", ""))
        if isinstance(event, d.AppAdded):
            yield record(APP, ADD, _NEW_APP, event.app)
            if event.queue:
                yield record(QUEUE, ADD, _IN_QUEUE, event.queue, event.app)
        elif app is None:
            return
        elif isinstance(event, d.AppChanged):
            if event.queue and event.queue != app.queue:
                yield record(QUEUE, ADD, _IN_QUEUE, event.queue, app.id)
        elif isinstance(event, d.AppRemoved | d.AppStateChanged):
            ends = isinstance(event, d.AppRemoved) or event.state in ("Completed", "Failed")
            if ends and app.state not in FINISHED:
                if app.queue:
                    yield record(QUEUE, REMOVE, _IN_QUEUE, app.queue, app.id)
                yield record(APP, REMOVE, 0, app.id)
            if isinstance(event, d.AppRemoved):
                for pod in app.pods.values():
                    detail = _RELEASE_DETAILS["STOPPED_BY_RM"] if pod.phase == "allocated" else _ASK_CANCELLED
                    yield record(APP, REMOVE, detail, app.id, pod.key, pod.spec.resources)
            elif event.state in _STATE_DETAILS:
                yield record(APP, SET, _STATE_DETAILS[event.state], app.id, message=event.reason)

    def _of_pod(self, partition: Partition, event: Event) -> Iterator[Json]:
        record, key = self._record, getattr(event, "key", None) or ""
        pod, charge = partition.pods.get(key), partition.charges.get(key)
        size = pod.spec.resources if pod else getattr(event, "resources", None)
        if (
            pod
            and pod.reserved_node
            and isinstance(event, d.Allocated | d.AskRemoved | d.Unreserved | d.SwapStarted)
        ):
            yield record(NODE, REMOVE, _RESERVATION, pod.reserved_node, key, size)
        match event:
            case d.AskAdded():
                yield record(APP, ADD, _ASK, event.app, key, size)
            case d.AskRemoved():
                detail = _ASK_TIMED_OUT if event.reason == "TIMEOUT" else _ASK_CANCELLED
                yield record(APP, REMOVE, detail, event.app, key, size)
            case d.Allocated():
                yield record(APP, ADD, _ALLOCATION, event.app, key, size)
            case d.Released():
                node = partition.nodes.get(event.node or "")
                evicted = node is not None and (node.id in self._leaving or node.removing_idx is not None)
                detail = _NODE_GONE if evicted else _RELEASE_DETAILS.get(event.reason, 0)
                yield record(APP, REMOVE, detail, event.app, key, size)
            case d.RolledBack():
                yield record(APP, REMOVE, 0, event.app, key, size)
            case d.Releasing(reason="PREEMPTED_BY_SCHEDULER"):
                winner = partition.pods.get(event.for_key or "")
                cause = f"{winner.key} from application {winner.app.id}" if winner else "the scheduler"
                yield record(REQUEST, NONE, 0, key, event.app, size, f"Preempted by {cause}")
            case d.Reserved():
                yield record(NODE, ADD, _RESERVATION, event.node, key, size)
            case d.NodeCharged(foreign=True) if charge is None:
                yield record(NODE, ADD, _ON_NODE, event.node, key, event.resources)
            case d.NodeRefunded() if charge is not None and charge.spec.foreign:
                yield record(NODE, REMOVE, _ON_NODE, event.node, key, charge.spec.resources)


def _swapped_in_place(events: list[Event]) -> set[str]:
    """The keys of a placeholder and its replacement on the same node, of which a node reports nothing."""
    left = {e.node: e.key for e in events if isinstance(e, d.Released) and e.reason == "PLACEHOLDER_REPLACED"}
    arrivals = (e for e in events if isinstance(e, d.Allocated) and e.how == "replacement" and e.node in left)
    return {key for arrival in arrivals for key in (arrival.key, left[arrival.node])}
