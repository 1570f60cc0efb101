"""Comparing one pod with what the scheduler has of it. The cluster is right about what is bound."""

from collections.abc import Generator, Iterator

from msgspec.structs import replace

from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.describe import MAX_DETAIL_CHARS
from hindcast.core.model.cluster import news_in
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import DEFAULT_PARTITION, Request
from hindcast.core.model.events.cluster import Hold, PodDeleted, PodSeen
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import FINISHED, App, Partition, Pod, State
from hindcast.core.shim import asks
from hindcast.core.shim.applications import application_of
from hindcast.core.shim.binding import Binder, GiveBack
from hindcast.core.shim.cache import NAMESPACES, LivePod, ObjectCache
from hindcast.core.shim.gangs import Gangs, GangStage
from hindcast.core.shim.notices import Notices
from hindcast.core.shim.pending_writes import PendingWrites
from hindcast.core.shim.task_groups import as_gang
from hindcast.core.shim.volumes import Held, volume_needs
from hindcast.core.shim.writes import DeletePod, FailPod, PodName, Write

Correction = Request | PodSeen | PodDeleted
Corrections = Generator[Correction, None, Write | None]  # and then the write that is wanted

_GANG_HOLDS = {
    GangStage.RESERVING: "its gang's placeholders are not all placed yet",
    GangStage.BINDING: "its gang's placeholders are not all bound yet",
    GangStage.DISBANDING: "its gang has given up, and the placeholders are being removed",
}


class PodReconciler:
    """Each correction is applied before the next is worked out, so the state is read as it is then."""

    def __init__(
        self,
        state: State,
        cache: ObjectCache,
        writes: PendingWrites,
        gangs: Gangs,
        binder: Binder,
        notices: Notices,
    ) -> None:
        self._state, self._cache, self._writes = state, cache, writes
        self._gangs, self._binder, self._notices = gangs, binder, notices
        self.now_ns = 0
        self.rejections: dict[str, str] = {}  # the reason for each application rejected in this batch

    @property
    def _partition(self) -> Partition:
        return self._state.partitions[DEFAULT_PARTITION]

    def corrections(self, key: str) -> Iterator[Correction]:
        pod, write = self._cache.pods.get(key), None
        if pod is None:
            yield from self._gone(key)
        elif not pod.ours:
            yield from self._foreign(pod)
        elif pod.seen.node:
            write = yield from self._bound(pod, pod.seen.node)
        else:
            write = yield from self._unbound(pod)
        self._writes.want(key, write)

    def _gone(self, key: str) -> Iterator[Correction]:
        partition = self._partition
        if known := partition.pods.get(key):
            yield r.Release(known.app.id, key, known.releasing or "STOPPED_BY_RM")
        elif key in partition.charges:
            yield r.Release(key=key)
        if key in self._state.cluster.pods:
            yield PodDeleted(key)
        self._binder.forget(key)
        self._notices.forget(key)

    def _foreign(self, pod: LivePod) -> Iterator[Correction]:
        """It only takes room. One whose node is unknown is looked at again when that node comes."""
        partition, node = self._partition, pod.seen.node or ""
        size, known = self._size_of(pod), partition.charges.get(pod.key)
        if mistaken := partition.pods.get(pod.key):  # the log was written under another scheduler name
            yield r.Release(mistaken.app.id, pod.key)
        if (
            node in partition.nodes
            and size
            and not (known and asks.is_current(known.spec, pod, size, pod.seen.constraints))
        ):
            yield asks.foreign_for(pod, node, size)

    def _bound(self, pod: LivePod, node: str) -> Corrections:
        partition = self._partition
        self._binder.forget(pod.key)
        self._notices.forget(pod.key)
        known = partition.pods.get(pod.key)
        if known and (known.phase != "allocated" or known.node != node):
            yield r.Release(known.app.id, pod.key)
            known = None
        yield from self._observe(pod)
        if known:
            yield from self._update_allocated(pod, known)
        elif node in partition.nodes:
            if self._size_of(pod) and pod.key not in partition.charges:
                yield from self._recover(pod)
            if pod.key not in partition.pods:  # no application can have it, but it still takes room
                yield from self._foreign(pod)
        return self._deletion(pod, partition.pods.get(pod.key))

    def _update_allocated(self, pod: LivePod, known: Pod) -> Iterator[Correction]:
        size, constraints = self._size_of(pod), known.spec.constraints
        if not asks.is_current(known.spec, pod, size, constraints):
            yield asks.ask_for(self._cache, pod, known.app.id, size, constraints, False)

    def _size_of(self, pod: LivePod) -> Quantities:
        """Of a pod that has its node, and so takes room there whatever else it asks for."""
        size, types = pod.seen.resources or {}, self._state.units.shifts
        return size if size.keys() <= types.keys() else {name: size[name] for name in size if name in types}

    def _recover(self, pod: LivePod) -> Iterator[Correction]:
        app, is_first = self._active_app(pod), False
        if pod.seen.placeholder:
            if not self._gangs.wants_placeholder(app, pod):
                return
        elif app is None:
            app, is_first = (yield from self._add_app(pod)), True
        if app and app.state != "Failing":
            yield asks.ask_for(self._cache, pod, app.id, self._size_of(pod), pod.seen.constraints, is_first)

    def _unbound(self, pod: LivePod) -> Corrections:
        known, recorded = self._partition.pods.get(pod.key), self._state.cluster.pods.get(pod.key)
        if recorded and recorded.seen.hold == "rejected":
            reason, _, message = (recorded.seen.detail or "").partition(": ")
            return FailPod(PodName.of(about := pod.object.metadata), about.resource_version, reason, message)
        if known and (deletion := self._deletion(pod, known)):
            return deletion
        if known and known.phase != "pending":
            return (yield from self._placed(pod, known))
        try:
            yield from self._ask(pod, known)
        except Held as held:
            if known:
                yield r.Release(known.app.id, pod.key)
                self._cache.mark_rivals_of(pod)
            yield from self._observe(pod, held.hold, held.detail[:MAX_DETAIL_CHARS])
            self._hold_back(pod, held)
            return None
        self._notices.waits(pod.key, self.now_ns)
        return self._deletion(pod, self._partition.pods.get(pod.key))

    def _hold_back(self, pod: LivePod, held: Held) -> None:
        if held.hold == "rejected":
            self._cache.stale.pods.add(pod.key)  # it is failed once that is in the log
        elif held.hold in ("", "unsupported"):
            self._cache.held_back.add(pod.key)
        self._notices.waits(pod.key, self.now_ns, needs_new_node=isinstance(held, asks.NoSuchResource))

    def _placed(self, pod: LivePod, known: Pod) -> Corrections:
        node, write = self._partition.nodes.get(known.node or ""), None
        if known.phase == "allocated" and node:
            try:
                write = self._binder.next_write(pod, known, node, self.now_ns)
            except GiveBack:
                yield r.Release(known.app.id, pod.key, "SCHEDULING_FAILED_ON_RM")
            else:
                yield from self._update_allocated(pod, known)
        yield from self._observe(pod, *self._binder.status(pod.key))
        return write

    def _ask(self, pod: LivePod, known: Pod | None) -> Iterator[Correction]:
        """Raises `Held`."""
        partition, app = self._partition, known.app if known else self._active_app(pod)
        if pod.seen.placeholder and not (known or self._gangs.wants_placeholder(app, pod)):
            return
        asks.check_supported(pod, partition.units)
        volumes = volume_needs(self._cache, partition, pod)
        is_first = app is None
        if app is None:
            app = yield from self._begin_app(pod)
        if not (known or pod.seen.placeholder):
            self._check_gang(pod, app)
        constraints = asks.constraints_with(pod, volumes, self._binder.avoided_nodes(pod.key, self.now_ns))
        yield from self._observe(pod, *self._binder.status(pod.key))
        size, task_group = pod.seen.resources or {}, self._gangs.task_group_of(pod)
        if known and known.spec.task_group and not task_group:  # which no request can change
            yield r.Release(app.id, pod.key)
        elif known and asks.is_current(known.spec, pod, size, constraints):
            return
        ask = asks.ask_for(
            self._cache, pod, app.id, size, constraints, is_first or self._begins_gang(pod, app)
        )
        yield ask if task_group == ask.task_group else replace(ask, task_group=task_group)

    def _begin_app(self, pod: LivePod) -> Generator[Correction, None, App]:
        """Raises `Held`."""
        if self._cache.get(NAMESPACES, pod.seen.namespace or "") is None:
            raise Held("", "")  # its namespace's quota is on another watch, which is a moment behind
        if (app := (yield from self._add_app(pod))) is None:
            raise Held("rejected", f"{names.APPLICATION_REJECTED}: {self.rejections.get(pod.app, '')}")
        return app

    def _add_app(self, pod: LivePod) -> Generator[Correction, None, App | None]:
        if pod.app in self.rejections and not pod.seen.node:
            return None
        units, notes = self._partition.units, pod.object.metadata.annotations
        request = application_of(pod, self._cache.get(NAMESPACES, pod.seen.namespace or ""), units)
        if names.TASK_GROUPS in notes and self._gangs.config.gangs and not self._has_started(pod.app):
            try:
                request = as_gang(request, notes)
            except ValueError as error:
                self._notices.warn(
                    pod,
                    "GangScheduling",
                    f"It runs without a gang, because its task groups are not valid: {error}.",
                    self.now_ns,
                )
            asks.check_offered(request.placeholder_ask or {}, units)
        yield request
        self._gangs.review(pod.app, app := self._active_app(pod))
        return app

    def _check_gang(self, pod: LivePod, app: App) -> None:
        stage = self._gangs.stage(app.id)
        if stage is GangStage.FAILING:
            raise Held("rejected", f"{names.GANG_TIMED_OUT}: the gang {app.id} was not placed in time")
        if stage is not GangStage.OPEN:
            raise Held("gang", _GANG_HOLDS[stage])

    def _begins_gang(self, pod: LivePod, app: App) -> bool:
        """A gang's first pod is sent long after it made the application, and owns the placeholders."""
        if pod.seen.placeholder or not app.spec.placeholder_ask:
            return False
        placeholder = self._cache.pods.get(next(iter(app.pods), ""))
        owners = (
            placeholder.object.metadata.owner_references
            if placeholder and placeholder.seen.placeholder
            else ()
        )
        return any(owner.uid == pod.key for owner in owners)

    def _has_started(self, app_id: str) -> bool:
        return any(
            pod.seen.node and not pod.seen.placeholder for pod in self._cache.in_app.of(app_id).values()
        )

    def _active_app(self, pod: LivePod) -> App | None:
        app = self._partition.apps.get(pod.app)
        return app if app and app.state not in FINISHED else None

    def _deletion(self, pod: LivePod, known: Pod | None) -> Write | None:
        unwanted = pod.seen.placeholder and not (known and self._gangs.keeps_placeholders(pod.app))
        if (unwanted or (known and known.releasing)) and not pod.seen.terminating:
            return DeletePod(PodName.of(pod.object.metadata))
        return None

    def _observe(self, pod: LivePod, hold: Hold = "", detail: str = "") -> Iterator[Correction]:
        """The log says that the pod exists, what holds it, and when it was bound. Its ask has the rest."""
        seen, recorded = pod.seen, self._state.cluster.pods.get(pod.key)
        was_held = recorded is not None and bool(recorded.seen.hold)
        now = PodSeen(
            pod.key,
            seen.namespace,
            seen.pod,
            seen.created_ns,
            seen.scheduler,
            pod.app,
            seen.queue,
            resources=seen.resources,
            node=seen.node,
            phase=seen.phase,
            hold=hold if hold or was_held else None,
            detail=detail if hold or was_held else None,
        )
        if news := news_in(now, recorded.seen) if recorded else now:
            yield news
