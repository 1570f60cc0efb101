"""Nodes, queues, applications and pods as rows, written from the objects that a step touched.

When a name is reused within a step, the object that ended is listed before the new one. Flags are
written as 0 and 1: SQLite's driver would pass a `bool` to whatever adapter the host program has set.
"""

from hindcast.core.fold import Touched
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events import encode_event
from hindcast.core.model.state import App, Charge, Node, Pod, Queue, State
from hindcast.store.log.database import Database
from hindcast.store.log.database.statements import Statements
from hindcast.store.log.projections.lookups import Ancestors, Shapes
from hindcast.store.log.projections.spans import Spans

_ASKED_NS, _OUTCOME = -2, -1  # in a row of asks


class Facts:
    def __init__(self, database: Database, state: State, shapes: Shapes) -> None:
        self._state, self._shapes, self._ancestors = state, shapes, Ancestors(database)
        pod = "partition_name alloc_key"
        self._nodes = Spans(
            database, "node_spans", "partition_name node_id", "schedulable capacity_id labels taints"
        )
        self._queues = Spans(
            database,
            "queue_spans",
            "partition_name queue",
            "parent state max_id guaranteed_id max_applications",
        )
        self._apps = Spans(
            database,
            "app_spans",
            "partition_name app_id",
            "queue user_name group_name state holds_slot counted",
        )
        self._asks = Spans(
            database,
            "ask_spans",
            pod,
            "app_id queue shape_id priority placeholder namespace pod asked_ns outcome",
            ending="outcome",
            dated="asked_ns",
        )
        self._allocations = Spans(
            database,
            "allocation_spans",
            pod,
            "app_id node_id queue shape_id placeholder releasing namespace pod",
        )
        self._reservations = Spans(database, "reservation_spans", pod, "app_id node_id")
        self._listings = Spans(
            database, "listing_spans", "partition_name node_id alloc_key", "app_id shape_id"
        )
        self._charges = Spans(database, "charge_spans", pod, "node_id shape_id is_foreign namespace pod")
        self._cluster_pods = Spans(
            database,
            "pod_spans",
            pod,
            "namespace pod app_id queue scheduler shape_id node_id phase hold detail",
        )
        self.tables = (
            *(self._nodes, self._queues, self._apps, self._asks, self._allocations),
            *(self._reservations, self._listings, self._charges, self._cluster_pods),
        )

    def project(self, step: int, touched: Touched) -> None:
        previous = None
        for pod in touched.pods:
            if pod is not previous:
                self._pod(step, previous := pod)
        for book, key in touched.entries:
            if book.scope == "node":
                if (entry := book.entries.get(key)) is None:
                    self._listings.end(step, (book.partition, book.name, key))
                else:
                    self._listings.set(
                        step, (book.partition, book.name, key), [entry.app, self._shapes[entry.amount]]
                    )
        if touched.apps or touched.charges or touched.queues or touched.nodes or touched.cluster_pods:
            self._project_rarer(step, touched)

    def _project_rarer(self, step: int, touched: Touched) -> None:
        for app in touched.apps:
            self._app(step, app)
        for charge in touched.charges:
            self._charge(step, charge)
        for queue in touched.queues:
            self._queue(step, queue)
        for node in touched.nodes:
            self._node(step, node)
        for real in touched.cluster_pods:
            self._cluster_pod(step, real)

    def reload_lookups(self) -> None:
        self._shapes.reload()
        self._ancestors.reload()

    def write(self, statements: Statements) -> None:
        self._ancestors.write(statements)
        for spans in self.tables:
            spans.write(statements)

    def _pod(self, step: int, pod: Pod) -> None:
        spec, app = pod.spec, pod.app
        key = (app.partition.name, spec.key)
        phase = "cancelled" if pod.gone else pod.phase
        if phase == "pending":
            if pod.idx >= step:
                asked_ns = pod.created_ns
            else:  # still waiting, or waiting again after a rollback
                asked_ns = row[_ASKED_NS] if (row := self._asks.open.get(key)) else self._state.now_ns
            shape_id = self._shapes[pod.size]
            self._asks.set(
                step,
                key,
                [
                    app.id,
                    app.queue,
                    shape_id,
                    spec.priority,
                    1 if spec.placeholder else 0,
                    spec.namespace,
                    spec.pod,
                    asked_ns,
                    None,
                ],
            )
        elif key in self._asks.open and (row := self._asks.end(step, key)):
            forgotten = self._state.partitions.get(key[0]) is not app.partition
            row[_OUTCOME] = "forgotten" if forgotten else phase
        if phase == "allocated":
            shape_id = self._shapes[pod.size]
            self._allocations.set(
                step,
                key,
                [
                    app.id,
                    pod.node,
                    app.queue,
                    shape_id,
                    1 if spec.placeholder else 0,
                    pod.releasing,
                    spec.namespace,
                    spec.pod,
                ],
            )
        elif key in self._allocations.open:
            self._allocations.end(step, key)
        if pod.reserved_node is not None:
            self._reservations.set(step, key, [app.id, pod.reserved_node])
        elif self._reservations.open:
            self._reservations.end(step, key)

    def _app(self, step: int, app: App) -> None:
        key = (app.partition.name, app.id)
        if app.gone:
            self._apps.end(step, key)
            return
        if app.queue:
            self._ancestors.note(app.queue)
        self._apps.set(
            step,
            key,
            [
                app.queue,
                app.user or None,
                app.group or None,
                app.state,
                1 if app.holds_slot else 0,
                1 if app.counted else 0,
            ],
        )

    def _charge(self, step: int, charge: Charge) -> None:
        key = (charge.partition.name, charge.spec.key)
        if charge.gone:
            self._charges.end(step, key)
        else:
            spec, shape_id = charge.spec, self._shapes[charge.size]
            self._charges.set(step, key, [spec.node, shape_id, int(spec.foreign), spec.namespace, spec.pod])

    def _cluster_pod(self, step: int, real: ClusterPod) -> None:
        seen = real.seen
        if real.gone:
            self._cluster_pods.end(step, (seen.partition, seen.key))
            return
        names = [seen.namespace, seen.pod, seen.app, seen.queue, seen.scheduler]
        progress = [seen.node, seen.phase, seen.hold or None, seen.detail or None]
        shape_id = self._shapes.named(seen.resources)
        self._cluster_pods.set(step, (seen.partition, seen.key), [*names, shape_id, *progress])

    def _queue(self, step: int, queue: Queue) -> None:
        key, spec, named = (queue.partition.name, queue.path), queue.spec, self._shapes.named
        if queue.gone:
            self._queues.end(step, key)
            return
        max_id = named(spec.max_resources)
        if queue.parent is None and queue.partition.capacity:
            max_id = self._shapes[queue.partition.capacity]
        self._queues.set(
            step,
            key,
            [queue.parent, queue.state, max_id, named(spec.guaranteed), spec.max_applications or None],
        )

    def _node(self, step: int, node: Node) -> None:
        key = (node.partition.name, node.id)
        if node.gone:
            self._nodes.end(step, key)
        else:
            rules = (encode_event(each).decode() if each else None for each in (node.attributes, node.taints))
            self._nodes.set(step, key, [int(node.schedulable), self._shapes.named(node.capacity), *rules])
        # Root's maximum is the sum of the nodes.
        if (root := node.partition.queues.get("root")) is not None and not root.gone:
            self._queue(step, root)
