"""Applications, asks and allocations for a cluster of which only Kubernetes' objects are known.

Whoever placed the pods, they are written as YuniKorn would have named them, so that every view and
`whatif` work. There are no books here that could be wrong: a pod waits from its creation, and is on
its node from its bind until it ends, whether or not that node exists.
"""

from typing import Literal

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.objects import ensure_node, ensure_queue
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Pod
from hindcast.core.model.tags import NAMED_QUEUE
from hindcast.core.scheduler.placement import Placed, place


class Placements:
    def __init__(self, importer: ImportState) -> None:
        self._importer = importer

    def follow_pod(self, seen: SourceEvent, real: ClusterPod, is_new: bool) -> None:
        importer, about = self._importer, real.seen
        pod = importer.partition.pods.get(real.key)
        if pod is None:
            if about.app and about.resources and not real.has_ended and about.hold != "scheduling_gate":
                self._ask(seen, real, about.app, is_new)
            return
        if about.resources and about.resources != pod.spec.resources:
            importer.write(seen, d.PodChanged(pod.key, pod.app.id, about.resources))
        if about.node and pod.phase == "pending":
            importer.write_step(seen, *self._allocation(seen, pod.key, pod.app.id, about.node, "scheduled"))
        if real.has_ended:
            self._end(seen, pod)

    def follow_node(self, seen: SourceEvent, about: NodeSeen) -> None:
        importer, schedulable = self._importer, not about.cordoned
        importer.departed.nodes.pop(about.node, None)
        node = importer.partition.nodes.get(about.node)
        if node is None:
            importer.write(seen, d.NodeAdded(about.node, about.capacity, schedulable=schedulable))
        elif (node.capacity, node.schedulable) != (about.capacity, schedulable):
            importer.write(seen, d.NodeChanged(about.node, about.capacity, schedulable))

    def remove_node(self, seen: SourceEvent, name: str) -> None:
        self._importer.departed.nodes.put(name, None)
        if name in self._importer.partition.nodes:
            self._importer.write(seen, d.NodeRemoved(name))

    def _ask(self, seen: SourceEvent, real: ClusterPod, app: str, is_new: bool) -> None:
        importer, about = self._importer, real.seen
        if app not in importer.partition.apps:
            self._add_app(seen, app, about)
        # A pod's own time is in whole seconds, so the record's is better unless the pod is older.
        is_older = is_new and real.created_ns <= importer.state.now_ns - SECOND_NS
        ask = d.AskAdded(
            real.key,
            app,
            about.resources or {},
            task_group=about.task_group,
            placeholder=bool(about.placeholder),
            created_ns=real.created_ns if is_older else None,
            recovered=bool(about.node),
        )
        # One that is met on its node is placed in the same step, because how long it waited is unknown.
        placed = self._allocation(seen, real.key, app, about.node, "recovered") if about.node else []
        importer.write_step(seen, ask, *placed)

    def _add_app(self, seen: SourceEvent, app: str, about: PodSeen) -> None:
        importer, tags = self._importer, {"namespace": about.namespace or "", NAMED_QUEUE: about.queue or ""}
        partition, user, groups = importer.partition, about.user or "", about.groups or ()
        placed = None
        if importer.state.config is not None:
            placed = place(partition.spec.rules, partition.queues, about.queue or "", user, groups, tags)
        if isinstance(placed, Placed):
            for path, spec in placed.queues.items():
                importer.write(seen, d.QueueSet(path, spec))
            queue = placed.path
        else:
            queue = ensure_queue(importer, seen, (about.queue or about.namespace or "default").lower(), True)
        added = d.AppAdded(app, queue, about.user, groups, tags=tags)
        importer.write_step(seen, added, d.AppStateChanged(app, "Accepted"))

    def _allocation(
        self, seen: SourceEvent, key: str, app: str, node: str, how: Literal["recovered", "scheduled"]
    ) -> list[Event]:
        ensure_node(self._importer, seen, node)
        runs = self._importer.partition.apps[app].state == "Running"
        return [d.Allocated(key, app, node, how), *([] if runs else [d.AppStateChanged(app, "Running")])]

    def _end(self, seen: SourceEvent, pod: Pod) -> None:
        importer, app = self._importer, pod.app
        placed = pod.phase == "allocated"
        importer.write(
            seen, d.Released(pod.key, app.id, pod.node) if placed else d.AskRemoved(pod.key, app.id)
        )
        if not app.pods:
            importer.write_step(seen, d.AppStateChanged(app.id, "Completed"), d.AppRemoved(app.id))
