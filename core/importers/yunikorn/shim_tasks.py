"""The shim's tasks: the names of pods, and what holds a pod back from the core or from its bind.

Most pods pass through the shim in a second or two, and their asks tell their story. Only a pod that is
held up is written as `pod_seen`, which keeps the log of a large cluster small.
"""

from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from hindcast.core.importers.source_events import ExplainingEvent, SawAppRejected, SourceEvent
from hindcast.core.importers.timeline.disputes import WORTH_A_MENTION_NS, dispute
from hindcast.core.importers.timeline.ended_pods import acquit, suspect
from hindcast.core.importers.timeline.living_pods import never_bound
from hindcast.core.importers.timeline.memory import Latest
from hindcast.core.importers.timeline.pod_check import name_pod
from hindcast.core.importers.timeline.state import SETTLE_NS, ImportState, handles
from hindcast.core.kubernetes.describe import MAX_DETAIL_CHARS
from hindcast.core.model.cluster import ClusterPod, news_in
from hindcast.core.model.events.cluster import Hold, PodDeleted, PodSeen
from hindcast.core.model.events.decisions import PodChanged, Rejected
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import Pod

_HELD_UP_NS = 5 * SETTLE_NS  # a new application's first pod takes about three of the shim's ticks
_ENDED_TASKS = frozenset({"Completed", "Failed", "Killed", "Rejected"})
_SHIMS_HOLDS = ("gang", "bind_failed", "rejected")
_VOLUME = "its node is chosen, and its claims are being provisioned and bound"


class SawTask(ExplainingEvent):
    """The shim's task for a pod."""

    name: str = ""  # namespace/name, or the name alone
    state: str = ""


class SawTaskGroup(ExplainingEvent):
    """Names the task group of the application's placeholder that has this pod name."""

    name: str = ""
    task_group: str = ""


class SawTaskAdded(ExplainingEvent):
    """The shim knows the pod, and has not asked the core yet."""


class SawGangReserving(ExplainingEvent):
    """The shim begins to create the application's placeholders."""


class SawVolumesBinding(ExplainingEvent):
    name: str = ""  # of the pod, without its namespace


class SawBindFailed(ExplainingEvent):
    error: str = ""


@dataclass
class _Tasks:
    unsent: dict[str, dict[str, SawTaskAdded]] = field(default_factory=dict)  # by application and key
    app_holds: Latest[tuple[Hold, str]] = field(default_factory=Latest)  # for each of its unsent pods
    allocated: Latest[str] = field(default_factory=Latest)  # keys, by the pod's name alone


def _describe(importer: ImportState, seen: SourceEvent, about: PodSeen) -> None:
    real = importer.state.cluster.pods.get(about.key)
    if real and real.seen.resources is not None:  # Kubernetes' own object says all the rest better
        about = PodSeen(about.key, hold=about.hold, detail=about.detail)
    elif real:
        about = replace(about, created_ns=None)  # it was first seen earlier
    if news := news_in(about, real.seen) if real else about:
        importer.write(seen, news)


def _hold(importer: ImportState, seen: SourceEvent, key: str, hold: Hold, detail: str) -> None:
    real = importer.state.cluster.pods.get(key)
    if real and (real.seen.node or real.has_ended):
        return
    about = PodSeen(key, scheduler="yunikorn", hold=hold, detail=detail[:MAX_DETAIL_CHARS])
    if pod := importer.partition.pods.get(key):
        spec = pod.spec
        about = replace(
            about, namespace=spec.namespace, pod=spec.pod, app=spec.app, created_ns=pod.created_ns
        )
    _describe(importer, seen, about)


def _hold_unsent(importer: ImportState, seen: SourceEvent, task: SawTaskAdded) -> None:
    tasks = importer.part(_Tasks)
    real = importer.state.cluster.pods.get(task.key)
    if task.key not in tasks.unsent.get(task.app, ()) or (real and (real.seen.node or real.has_ended)):
        return
    hold, detail = tasks.app_holds.get(task.app, (None, None))
    about = PodSeen(task.key, created_ns=task.at_ns, scheduler="yunikorn", app=task.app)
    if not (real and real.seen.hold in ("scheduling_gate", "volume", "bind_failed")):
        about = replace(about, hold=hold, detail=detail or None)
    _describe(importer, seen, about)


def hold_application(importer: ImportState, seen: SourceEvent, app_id: str, hold: Hold, detail: str) -> None:
    tasks = importer.part(_Tasks)
    tasks.app_holds.put(app_id, (hold, detail[:MAX_DETAIL_CHARS]))
    for task in tasks.unsent.get(app_id, {}).values():
        _hold_unsent(importer, seen, task)


@handles(SawTaskAdded)
def task_added(importer: ImportState, seen: SawTaskAdded) -> None:
    tasks = importer.part(_Tasks)
    if seen.app in importer.partition.apps and tasks.app_holds.get(seen.app, ("",))[0] == "rejected":
        del tasks.app_holds[seen.app]  # its ID has been accepted since
    tasks.unsent.setdefault(seen.app, {})[seen.key] = seen
    importer.deadlines.add(seen.at_ns + _HELD_UP_NS, partial(_check_still_unsent, importer, seen))


def _check_still_unsent(importer: ImportState, task: SawTaskAdded) -> None:
    if importer.heard_ns >= task.at_ns + _HELD_UP_NS:
        _hold_unsent(importer, task, task)


@handles(SawGangReserving)
def gang_reserving(importer: ImportState, seen: SawGangReserving) -> None:
    importer.write(
        seen, Noted(Topic.GANG.value, "its members wait until every placeholder is placed", seen.app)
    )
    hold_application(importer, seen, seen.app, "gang", "")


@handles(SawAppRejected)
def app_rejected(importer: ImportState, seen: SawAppRejected) -> None:
    importer.write(seen, Rejected(seen.reason, seen.app))
    if seen.app not in importer.partition.apps:  # else it was a duplicate, and the first goes on
        hold_application(importer, seen, seen.app, "rejected", seen.reason)


@handles(SawVolumesBinding)
def volumes_binding(importer: ImportState, seen: SawVolumesBinding) -> None:
    if (key := importer.part(_Tasks).allocated.get(seen.name)) in importer.partition.pods:
        _hold(importer, seen, key, "volume", _VOLUME)


@handles(SawBindFailed)
def bind_failed(importer: ImportState, seen: SawBindFailed) -> None:
    pod = importer.partition.pods.get(seen.key)
    importer.write(
        seen, Noted(Topic.BIND_FAILED.value, seen.error, pod.app.id if pod else None, key=seen.key)
    )
    if pod:
        _hold(importer, seen, seen.key, "bind_failed", seen.error)


@handles(SawTask)
def task_changed(importer: ImportState, seen: SawTask) -> None:
    tasks, pod = importer.part(_Tasks), importer.partition.pods.get(seen.key)
    if (unsent := tasks.unsent.get(seen.app)) and unsent.pop(seen.key, None) and not unsent:
        del tasks.unsent[seen.app]
    if pod:
        name_pod(importer, seen, pod, seen.name)
    if seen.state in _ENDED_TASKS:
        suspect(importer, seen, seen.key, f"the shim's task for it is {seen.state}", seen.at_ns)
    elif seen.state:
        acquit(importer, seen.key)
        if pod is None and "/" in seen.name:
            importer.pod_names.put(seen.key, seen.name)
        elif seen.state == "Allocated":
            tasks.allocated.put(seen.name.rpartition("/")[2], seen.key)
    if real := importer.state.cluster.pods.get(seen.key):
        _follow(importer, seen, real, pod)


def _follow(importer: ImportState, seen: SawTask, real: ClusterPod, pod: Pod | None) -> None:
    """Keep what the log says of a held pod true as its task goes on."""
    known, only_ours = real.seen, real.seen.resources is None
    if seen.state == "Completed" and known.namespace not in importer.watched_namespaces:
        if not real.has_ended:
            importer.write(seen, PodDeleted(seen.key))  # or it has ended; the shim does not say which
        return
    namespace, _, name = seen.name.rpartition("/")
    about = PodSeen(seen.key, namespace or None, name or None)
    if seen.state == "Bound" and only_ours:
        about = replace(about, node=pod.node if pod else None)
    if seen.state == "Pending" and known.hold == "gang":
        importer.part(_Tasks).app_holds.pop(seen.app, None)
    sent = seen.state == "Pending" and known.hold in ("gang", "rejected", "volume")
    if sent or (seen.state == "Bound" and known.hold):
        about = replace(about, hold="", detail="")
    _describe(importer, seen, about)
    if seen.state == "Scheduling" and known.hold == "bind_failed":
        check = partial(_check_sent_again, importer, seen)
        importer.deadlines.add(seen.at_ns + WORTH_A_MENTION_NS, check)


def _check_sent_again(importer: ImportState, seen: SawTask) -> None:
    """After a failed bind the shim may send a pod as already placed. Nothing ever binds it then."""
    pod, real = importer.partition.pods.get(seen.key), importer.state.cluster.pods.get(seen.key)
    if pod and pod.phase == "allocated" and pod.spec.recovered and real and real.seen.hold == "bind_failed":
        # Only suspected, since a bind that seemed to fail may have gone through.
        event = never_bound(pod, "its bind had failed, and it came back as already placed", certain=False)
        dispute(importer, seen, event)


def forget_tasks(importer: ImportState, seen: SourceEvent) -> None:
    """A shim that starts again holds nothing back, and will name the pods that still exist."""
    for real in list(importer.state.cluster.pods.values()):
        if real.seen.resources is None:
            importer.write(seen, PodDeleted(real.key))
        elif real.seen.hold in _SHIMS_HOLDS and not real.has_ended:
            importer.write(seen, PodSeen(real.key, hold="", detail=""))


@handles(SawTaskGroup)
def task_group(importer: ImportState, seen: SawTaskGroup) -> None:
    app = importer.partition.apps.get(seen.app)
    for pod in app.pods.values() if app else ():
        if pod.spec.pod == seen.name.rpartition("/")[2] and pod.spec.task_group is None:
            importer.write(seen, PodChanged(pod.key, seen.app, task_group=seen.task_group, placeholder=True))
