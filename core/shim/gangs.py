"""How far each gang has come, and the placeholder pods that it still lacks.

A gang's members are held back until every placeholder is bound. The stage is worked out from the
scheduler's state and the cluster's each time, so a restart finds a running gang running.
"""

from collections import Counter
from enum import Enum, auto
from itertools import count, islice
from operator import attrgetter
from typing import NamedTuple

from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.sizes import PODS
from hindcast.core.model.state import FINISHED, App
from hindcast.core.shim.cache import LivePod, ObjectCache
from hindcast.core.shim.configuration import ShimConfig
from hindcast.core.shim.pending_writes import PendingWrites
from hindcast.core.shim.task_groups import placeholder_manifest, placeholder_name, read_task_groups
from hindcast.core.shim.writes import CreatePlaceholder, PodName


class GangStage(Enum):
    RESERVING = auto()  # its placeholders are being created and placed
    BINDING = auto()  # all are placed, and some are not bound yet
    OPEN = auto()  # its members may be sent; so is every application that is no gang
    DISBANDING = auto()  # it has given up, and its members run singly once the placeholders have gone
    FAILING = auto()


class _GangProgress(NamedTuple):
    stage: GangStage = GangStage.OPEN
    short_groups: frozenset[str] = frozenset()
    keeps_placeholders: bool = False


_NO_GANG = _GangProgress()


class Gangs:
    def __init__(self, cache: ObjectCache, writes: PendingWrites) -> None:
        self._cache, self._writes = cache, writes
        self.config = ShimConfig()
        self._progress: dict[str, _GangProgress] = {}
        self._given_up: dict[str, App] = {}
        self._creating: dict[str, set[str]] = {}  # the subjects of each gang's writes

    def stage(self, app_id: str) -> GangStage:
        return self._progress.get(app_id, _NO_GANG).stage

    def keeps_placeholders(self, app_id: str) -> bool:
        return self._progress.get(app_id, _NO_GANG).keeps_placeholders

    def wants_placeholder(self, app: App | None, pod: LivePod) -> bool:
        """Whether a placeholder pod that the scheduler does not have should be sent to it."""
        if app is None or not (self.keeps_placeholders(app.id) and pod.seen.task_group):
            return False
        if app.state == "Completing":  # an ask would make it run
            return False
        return not pod.seen.terminating if pod.seen.node else self.stage(app.id) is GangStage.RESERVING

    def task_group_of(self, pod: LivePod) -> str | None:
        """None for a member that would wait for a placeholder that will never come.

        As in YuniKorn, the scheduler goes on counting a placeholder that was deleted before it was placed.
        """
        is_short = (
            not pod.seen.placeholder
            and pod.seen.task_group in self._progress.get(pod.app, _NO_GANG).short_groups
        )
        return None if is_short else pod.seen.task_group

    def must_begin_again(self, app: App) -> bool:
        """Its last placeholder was deleted, which the scheduler took for the end of its work."""
        return app.state == "Completing" and self.stage(app.id) is GangStage.RESERVING

    def give_up(self, app: App) -> None:
        self._given_up[app.id] = app
        self._cache.stale.apps.add(app.id)

    def review(self, app_id: str, app: App | None) -> None:
        before = self._progress.pop(app_id, None)
        if self._given_up.get(app_id) is not app:
            self._given_up.pop(app_id, None)
        wanted: list[CreatePlaceholder] = []
        if app and app.spec.placeholder_ask and app.state not in FINISHED:
            members = (pod for pod in self._cache.in_app.of(app_id).values() if not pod.seen.placeholder)
            originator = min(members, key=attrgetter("arrival"), default=None)
            stage = self._stage_now(app, originator)
            # Once members may run, only the gang's timer would ever end a placeholder that none replaces.
            is_timed = ("gang", app_id) in app.partition.timers and app_id not in self._given_up
            keeps = is_timed or stage in (GangStage.RESERVING, GangStage.BINDING)
            self._progress[app_id] = _GangProgress(stage, _short_groups(app), keeps)
            if originator and stage is GangStage.RESERVING:
                wanted = self._missing_placeholders(app, originator)
        if self._progress.get(app_id) != before:
            self._cache.stale.pods.update(self._cache.in_app.of(app_id))
        self._create(app_id, wanted)

    def _stage_now(self, app: App, originator: LivePod | None) -> GangStage:
        if app.state == "Failing":
            return GangStage.FAILING
        has_members = any(not pod.spec.placeholder for pod in app.pods.values())
        is_starting = app.state in ("New", "Accepted") and not has_members
        if app.state == "Resuming" or (is_starting and originator is None):
            self._given_up[app.id] = app
        if app.id in self._given_up:
            return (
                GangStage.DISBANDING
                if app.state == "Resuming" or (app.pods and not has_members)
                else GangStage.OPEN
            )
        if has_members:
            return GangStage.OPEN
        placed = [self._cache.pods.get(key) for key, pod in app.pods.items() if pod.phase == "allocated"]
        # They are counted, because a LimitRange or a sidecar can make their sum differ from the gang's size.
        if is_starting and len(placed) < (app.spec.placeholder_ask or {}).get(PODS, 0):
            return GangStage.RESERVING
        return GangStage.BINDING if any(pod and not pod.seen.node for pod in placed) else GangStage.OPEN

    def _missing_placeholders(self, app: App, originator: LivePod) -> list[CreatePlaceholder]:
        existing = [pod.seen for pod in self._cache.in_app.of(app.id).values() if pod.seen.placeholder]
        taken, counts = {seen.pod for seen in existing}, Counter(seen.task_group for seen in existing)
        namespace, scheduler, missing = originator.object.metadata.namespace, self._cache.scheduler_name, []
        for group in read_task_groups(app.spec.tags.get(names.TASK_GROUPS, "[]")):
            free = (
                name
                for number in count()
                if (name := placeholder_name(originator, group, number)) not in taken
            )
            for name in islice(free, max(0, group.min_member - counts[group.name])):
                manifest = placeholder_manifest(
                    name, originator, group, app.queue or "", scheduler, self.config
                )
                missing.append(CreatePlaceholder(PodName(namespace, name, ""), app.id, manifest))
        return missing

    def _create(self, app_id: str, wanted: list[CreatePlaceholder]) -> None:
        subjects = {write.subject for write in wanted}
        for subject in self._creating.pop(app_id, set()) - subjects:
            self._writes.want(subject, None)
        for write in wanted:
            self._writes.want(write.subject, write)
        if subjects:
            self._creating[app_id] = subjects


def _short_groups(app: App) -> frozenset[str]:
    """The task groups that have no placeholder left, though the scheduler's count says that they do."""
    present = {pod.spec.task_group for pod in app.pods.values() if pod.spec.placeholder}
    counted = (
        name for name, group in app.task_groups.items() if group.received > group.replaced + group.timed_out
    )
    return frozenset(name for name in counted if name not in present)
