"""A state dump's totals against its own lists, and those lists against each other."""

from collections import defaultdict

from hindcast.core.importers.timeline.disputes import dispute
from hindcast.core.importers.timeline.endings import refute_orphan
from hindcast.core.importers.timeline.living_pods import counts_foreign_pods
from hindcast.core.importers.timeline.memory import Orphan
from hindcast.core.importers.timeline.readings import BookReadings
from hindcast.core.importers.timeline.state import DUMP, SETTLE_NS, ImportState
from hindcast.core.importers.yunikorn.dump_reconciler import nonzero
from hindcast.core.importers.yunikorn.dumps import DumpView, SawDump
from hindcast.core.model.books import Book, levels
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.observations import Gap, PodDisputed
from hindcast.core.model.resources import COUNT, Amount, Quantities
from hindcast.core.model.state import FINISHED, RUNNING
from hindcast.core.yunikorn.wire import DumpAllocation


class _PreviousDump:
    stamp_ns = 0
    differences: frozenset[tuple[object, ...]] = frozenset()


def lists_foreign_pods(importer: ImportState, view: DumpView) -> bool:
    return counts_foreign_pods(importer) or any(node.foreign_allocations for node in view.nodes.values())


class DumpAudit:
    def __init__(self, importer: ImportState, seen: SawDump, busy: set[str], covered: bool) -> None:
        self._importer, self._seen, self._covered = importer, seen, covered
        self._view = seen.view
        self._partition, self._units = importer.partition, importer.state.units
        self._busy = self._with_owners(busy)
        self._books = BookReadings(importer, seen)
        self._suspicions: set[tuple[object, ...]] = set()

    def _with_owners(self, names: set[str]) -> set[str]:
        view, partition, busy = self._view, self._partition, set(names)
        for name in names:
            if pod := partition.pods.get(name):
                busy.update((pod.app.id, pod.node or ""))
            for held in (
                view.allocations.get(name),
                view.asks.get(name),
                view.listed.get(name, ("", None))[1],
            ):
                if held:
                    busy.update((held.application_id, held.node_id))
        apps = {name: app.queue for name, app in partition.apps.items() if name in busy}
        apps |= {name: queue for name, queue in self._importer.departed.apps.items() if name in busy}
        apps |= {name: app.queue_name for name, app in (view.finished | view.apps).items() if name in busy}
        for queue in (*apps.values(), *(name for name in names if name in view.queues)):
            busy.update(levels(queue) if queue else view.queues)
        return busy | {"root"} if names else busy

    def _certain(self, *difference: object) -> bool:
        """With no source to say that it was at rest, it takes a second dump that shows the same."""
        self._suspicions.add(difference)
        previous = self._importer.part(_PreviousDump)
        return self._covered or (
            difference in previous.differences and previous.stamp_ns < self._view.stamp_ns - SETTLE_NS
        )

    def refute_orphans(self) -> int:
        view, refuted = self._view, 0
        for key, orphan in list(self._importer.orphans.on_nodes.items()):
            listed = key in view.listed or self._importer.aliases.keys.get(key) in view.listed
            if not listed and key not in self._busy and (event := refute_orphan(self._importer, orphan.key)):
                self._importer.write(self._seen, event)
                refuted += 1
        return refuted

    def write(self) -> None:
        importer, seen = self._importer, self._seen
        self._nodes()
        self._occupied()
        self._apps_and_queues()
        self._slots()
        previous = importer.part(_PreviousDump)
        previous.stamp_ns, previous.differences = self._view.stamp_ns, frozenset(self._suspicions)
        self._books.write(DUMP, self._view.stamp_ns)
        if self._books.has_uncertain("node"):
            importer.write(seen, Gap("no source says whether the scheduler was at rest"))

    def _pack(self, quantities: Quantities | None) -> Amount:
        return self._units.pack(quantities or {})

    def _read(self, book: Book, excess: Amount, certain: bool | None = None) -> None:
        """The dump's total exceeds the dump's own recount by this much."""
        if certain is None:
            certain = not excess or self._certain(book.key, excess)
        self._books.read(book, excess, certain)

    def _nodes(self) -> None:
        importer, view = self._importer, self._view
        unlisted = self._unlisted()
        for name, dumped in view.nodes.items():
            node = self._partition.nodes.get(name)
            if node is None:
                continue
            excess, certainties = self._pack(dumped.allocated), []
            # An allocation that its node does not list is judged apart, and may be in the total.
            if excess - sum(self._pack(held.resource) for held in dumped.allocations or ()):
                excess -= sum(self._pack(held.resource) for held in unlisted.get(name, ()))
            for held in dumped.allocations or ():
                excess -= self._pack(held.resource)
                if self._is_orphan(held):
                    certainties.append(
                        self._certain(name, held.allocation_key) or self._long_empty(held.application_id)
                    )
                    self._add_orphan(name, held, certainties[-1])
            if excess:
                certainties.append(self._certain(name, excess))
            if name not in self._busy:
                orphaned = sum(
                    self._pack(o.size) for o in importer.orphans.on_nodes.values() if o.node == name
                )
                self._read(node.allocated, excess + orphaned, all(certainties))

    def _unlisted(self) -> dict[str, list[DumpAllocation]]:
        """The allocations that applications hold and their nodes do not list, by node."""
        importer, found = self._importer, defaultdict(list)
        for key, held in self._view.allocations.items():
            pod, node = self._partition.pods.get(key), held.node_id
            if key in self._view.listed or not node or not pod or {key, node} & self._busy:
                continue
            found[node].append(held)
            if key not in importer.second_holders.apps and not importer.second_holders.stands_in(pod.spec):
                problem = f"{pod.app.id} holds {key} on {node}, which does not list it"
                certain, older = self._certain(node, key), held.allocation_time < importer.trust.late_ns
                event = PodDisputed(
                    key, problem, pod.app.id, node, certain, pod.placed_idx, "unlisted", older
                )
                dispute(importer, self._seen, event)
        return found

    def _occupied(self) -> None:
        for name, dumped in (
            self._view.nodes.items() if lists_foreign_pods(self._importer, self._view) else ()
        ):
            if name not in self._busy and (node := self._partition.nodes.get(name)):
                listed = sum(self._pack(held.resource) for held in dumped.foreign_allocations or ())
                self._read(node.occupied, self._pack(dumped.occupied) - listed)

    def _long_empty(self, app_id: str) -> bool:
        """Whether the application's own record rules out a release that was under way."""
        since_ns = self._view.empty_since_ns(app_id)
        return since_ns is not None and since_ns <= self._view.stamp_ns - SETTLE_NS

    def _is_orphan(self, held: DumpAllocation) -> bool:
        key, view = held.allocation_key, self._view
        pod = self._partition.pods.get(key)
        accounted = (
            key in view.allocations or key in self._partition.charges or (pod and pod.phase == "allocated")
        )
        return not (
            accounted or key in self._busy or held.application_id in self._busy or view.in_flight(held)
        )

    def _add_orphan(self, node: str, held: DumpAllocation, certain: bool) -> None:
        importer, key, app_id = self._importer, held.allocation_key, held.application_id
        if key in importer.orphans.on_nodes:
            return
        app = self._view.apps.get(app_id) or self._view.finished.get(app_id)
        size, queue = nonzero(held.resource), app.queue_name if app else importer.departed.apps.get(app_id)
        older = key not in importer.departed.pods and held.allocation_time < importer.trust.late_ns
        importer.orphans.add(Orphan(key, app_id, node, size, queue, older=older))
        self._books.post(
            Posting("node", node, "allocated", size, key=key, app=app_id, node=node), certain, older
        )

    def _apps_and_queues(self) -> None:
        view, partition = self._view, self._partition
        recount: defaultdict[tuple[str, str], Amount] = defaultdict(int)
        for name, dumped in view.apps.items():
            held = dumped.allocations or ()
            real = sum(self._pack(pod.resource) for pod in held if not pod.placeholder)
            shares = {
                "allocated": sum(self._pack(pod.resource) for pod in held),
                "preempting": sum(self._pack(pod.resource) for pod in held if pod.preempted),
                "pending": sum(self._pack(ask.resource) for ask in dumped.requests or ()),
                "running": int(dumped.application_state in RUNNING),
            }
            for level in levels(dumped.queue_name):
                for book, share in shares.items():
                    recount[level, book] += share
            if name not in self._busy and (app := partition.apps.get(name)):
                self._read(app.allocated, self._pack(dumped.used_resource) - real)
                self._read(app.pending, self._pack(dumped.pending_resource) - shares["pending"])
        for path, queue in view.queues.items():
            if path in self._busy or (known := partition.queues.get(path)) is None:
                continue
            excess = self._pack(queue.allocated_resource) - recount[path, "allocated"]
            self._blame_orphans(known.allocated, excess)
            self._read(known.pending, self._pack(queue.pending_resource) - recount[path, "pending"])
            if view.marks_preempted or not queue.preempting_resource:
                self._read(
                    known.preempting, self._pack(queue.preempting_resource) - recount[path, "preempting"]
                )
            # The count is clamped at the queue's limit, so only too high a one is wrong.
            if (excess := queue.running_apps - recount[path, "running"]) >= 0:
                self._read(known.running, excess)
        if view.count is not None and "root" not in self._busy:
            self._blame_orphans(partition.allocations, view.count - len(view.allocations))

    def _blame_orphans(self, book: Book, excess: Amount) -> None:
        """A release that misses its node also misses its queues. A removal miscounts the partition."""
        units, rest = self._units, excess - book.drift
        certain = not excess or self._certain(book.key, excess)
        orphans = [
            o
            for o in self._importer.orphans.ever.values()
            if (book.key, o.key) not in self._importer.orphans.blamed
        ]
        # Orphans whose queue is unknown are blamed only if together they are the whole difference.
        all_unplaced = rest == sum(self._pack(orphan.size) for orphan in orphans if orphan.queue is None)
        for orphan in orphans:
            if book.scope == "partition":
                share = -1
                explains = rest < 0 and (orphan.with_app or orphan.idx is None)
            else:
                share = self._pack(orphan.size)
                below = book.name in levels(orphan.queue or "root") or (orphan.queue is None and all_unplaced)
                explains = below and not orphan.with_app and not units.positive(share - rest)
            if explains:
                rest -= share
                self._importer.orphans.blamed.add((book.key, orphan.key))
                amount = units.unpack(share)
                behind = orphan.key, orphan.app, orphan.node, orphan.idx
                self._books.post(
                    Posting(book.scope, book.name, book.book, amount, None, *behind), certain, orphan.older
                )
        self._read(book, excess, certain)

    def _slots(self) -> None:
        """A live application's slot is never a leak; a finished or absent one's is."""
        view, partition = self._view, self._partition
        for path, queue in view.queues.items():
            book, listed = partition.book("queue", path, "slots"), queue.allocating_accepted_apps or ()
            leaked = [name for name in listed if self._has_ended(name)]
            certainties = []
            for name in leaked:
                end = self._importer.departed.app_ends.get(name)
                ended_long_ago = end is not None and end.at_ns <= view.stamp_ns - SETTLE_NS
                certainties.append(certain := self._certain(book.key, name) or ended_long_ago)
                if name not in book.entries:
                    slot = Posting(
                        "queue", path, "slots", {COUNT: 1}, app=name, cause_idx=(end and end.idx) or None
                    )
                    self._books.post(slot, certain, self._importer.trust.is_older(end))
            for name in book.entries:
                if name not in listed and self._has_ended(name):
                    self._books.post(Posting("queue", path, "slots", {COUNT: -1}, app=name), True, False)
            if path not in self._busy and all(certainties):
                self._read(book, len(leaked), True)

    def _has_ended(self, name: str) -> bool:
        app = self._partition.apps.get(name)
        return (
            name not in self._busy and name not in self._view.apps and (app is None or app.state in FINISHED)
        )
