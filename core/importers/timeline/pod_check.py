"""Holding the scheduler's allocations against the pods that really run.

A bind is slow to fail and a pod slow to go, so outside evidence only makes an allocation a suspect.
It is reported as proven if the scheduler still holds it minutes later.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from hindcast.core.importers.source_events import RealPod, SawPodList, SawSnapshot, SawTask, SourceEvent
from hindcast.core.importers.timeline.state import SETTLE_NS, ImportState, handles
from hindcast.core.model.events.decisions import PodChanged
from hindcast.core.model.events.observations import REAL_PODS, Observed, PodDisputed
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Pod

POD_SETTLE_NS = 300 * SECOND_NS
_WORTH_A_MENTION_NS = 10 * SETTLE_NS  # a release follows its task's end within milliseconds
_ENDED_TASKS = frozenset({"Completed", "Failed", "Killed", "Rejected"})
_ENDED_PODS = frozenset({"Succeeded", "Failed"})


class SuspectPod(NamedTuple):
    """An allocation whose pod, by outside evidence, does not run."""

    seen: SourceEvent
    pod: Pod
    evidence: str
    since_ns: int
    certain: bool


@dataclass
class PodMemory:
    suspects: dict[str, SuspectPod] = field(default_factory=dict)
    in_dump: set[str] = field(default_factory=set)  # the allocations of the latest state dump


def _note_evidence(importer: ImportState, seen: SourceEvent) -> None:
    """So that the log can tell pods that agreed from pods that were never compared."""
    if not importer.pods_compared:
        importer.pods_compared = True
        importer.write(seen, Observed(REAL_PODS))


def name_pod(importer: ImportState, seen: SourceEvent, pod: Pod, name: str) -> None:
    namespace, _, bare = name.rpartition("/")
    if bare and (pod.spec.pod is None or (namespace and pod.spec.namespace is None)):
        importer.write(seen, PodChanged(pod.key, pod.app.id, namespace=namespace or None, pod=bare))


@handles(SawTask)
def pod_reported(importer: ImportState, seen: SawTask) -> None:
    pod, ended = importer.partition.pods.get(seen.key), seen.state in _ENDED_TASKS
    _note_evidence(importer, seen)
    if pod:
        name_pod(importer, seen, pod, seen.name)
    elif "/" in seen.name and not ended:
        importer.pod_names.put(seen.key, seen.name)
    if not ended:
        if seen.state:
            importer.part(PodMemory).suspects.pop(seen.key, None)
    elif pod:
        _suspect(importer, seen, pod, f"the shim's task for it is {seen.state}", seen.at_ns)


def _suspect(
    importer: ImportState, seen: SourceEvent, pod: Pod, evidence: str, since_ns: int, certain: bool = True
) -> None:
    if pod.key not in importer.part(PodMemory).suspects:
        importer.part(PodMemory).suspects[pod.key] = SuspectPod(seen, pod, evidence, since_ns, certain)
        importer.deadlines.add(since_ns + POD_SETTLE_NS, partial(_review, importer, pod.key))


def _review(importer: ImportState, key: str, last_chance: bool = False) -> None:
    suspect = importer.part(PodMemory).suspects.get(key)
    if suspect is None:
        return
    pod = suspect.pod
    age_ns = importer.heard_ns - max(suspect.since_ns, pod.placed_ns)
    settled = age_ns >= POD_SETTLE_NS
    if not (pod.gone or settled or last_chance):
        return
    del importer.part(PodMemory).suspects[key]
    too_early = isinstance(suspect.seen, SawTask) and age_ns < _WORTH_A_MENTION_NS
    if not pod.gone and pod.phase == "allocated" and not too_early:
        certain = (
            settled
            and suspect.certain
            and (pod.idx > importer.trust.doubtful_idx or key in importer.part(PodMemory).in_dump)
        )
        problem = f"{pod.app.id} holds {key} on {pod.node or 'a node'}, but {suspect.evidence}"
        importer.write(suspect.seen, PodDisputed(key, problem, pod.app.id, pod.node, certain, pod.placed_idx))


def _contradiction(pod: Pod, real: RealPod | None, where: str) -> str | None:
    if real is None:
        return f"{where} has no such pod"
    if real.phase in _ENDED_PODS:
        return f"{where} shows that {real.name} has {real.phase}"
    if real.node and pod.node and real.node != pod.node:
        return f"{where} shows {real.name} on {real.node}"
    return None


def _unheld(importer: ImportState, seen: SourceEvent, pods: dict[str, RealPod], where: str) -> None:
    """Pods that run on the scheduler's nodes without its knowing. It may have let them go on purpose."""
    partition = importer.partition
    for key, real in pods.items():
        unknown = (
            key not in partition.pods and key not in partition.charges and key not in importer.departed.pods
        )
        long_running = real.phase == "Running" and real.changed_ns < seen.at_ns - POD_SETTLE_NS
        if (
            unknown
            and long_running
            and real.ours
            and real.node in partition.nodes
            and key not in importer.aliases.keys
        ):
            problem = f"{where} shows {real.name} running on {real.node}, but no application holds it"
            importer.write(seen, PodDisputed(key, problem, node=real.node, certain=False))


def check_shim_cache(importer: ImportState, seen: SourceEvent, pods: dict[str, RealPod]) -> None:
    """A dump's `rmDiagnostics`, once the history has been brought in line with that dump."""
    for key, suspect in list(importer.part(PodMemory).suspects.items()):
        if (
            isinstance(suspect.seen, SawSnapshot)
            and not isinstance(suspect.seen, SawPodList)
            and not _contradiction(suspect.pod, pods.get(key), "")
        ):
            del importer.part(PodMemory).suspects[key]
        _review(importer, key)
    if not any(key in pods for key in importer.partition.pods):
        return  # no shim, or one whose cache has another shape
    _note_evidence(importer, seen)
    for pod in list(importer.partition.pods.values()):
        real = pods.get(pod.key)
        if real:
            name_pod(importer, seen, pod, real.name)
        if pod.key in importer.part(PodMemory).in_dump and (
            evidence := _contradiction(pod, real, "the shim's cache")
        ):
            _suspect(importer, seen, pod, evidence, seen.at_ns)
    _unheld(importer, seen, pods, "the shim's cache")


def _check_pod_list(importer: ImportState, seen: SawPodList) -> None:
    """The list was taken at `seen.at_ns` or later, so what it lacks may have ended after the capture."""
    pods = seen.pods
    ours = list(importer.partition.pods.values())
    if not any(pod.key in pods for pod in ours):
        return  # another cluster's list, or another time's
    _note_evidence(importer, seen)
    namespaces = {real.name.partition("/")[0] for real in pods.values()}
    # It was taken before the release of any pod that it shows running on a live node.
    running = (
        key for key, real in pods.items() if real.phase == "Running" and real.node in importer.partition.nodes
    )
    released = [importer.departed.pods[key][1] for key in running if key in importer.departed.pods]
    taken_by_ns = min((at_ns for at_ns in released if at_ns >= seen.at_ns), default=None)
    for pod in ours:
        real = pods.get(pod.key)
        if real:
            name_pod(importer, seen, pod, real.name)
        elif pod.created_ns > seen.at_ns or (len(namespaces) == 1 and pod.spec.namespace not in namespaces):
            continue
        elif pod.spec.recovered and pod.spec.pod is None:
            continue  # its key may be a stand-in
        if pod.phase == "allocated" and (evidence := _contradiction(pod, real, "the pod list")):
            since_ns = real.changed_ns if real else taken_by_ns or seen.at_ns
            _suspect(importer, seen, pod, evidence, since_ns, certain=bool(real or taken_by_ns))
    if importer.state.unbroken and seen.at_ns <= importer.heard_ns <= seen.at_ns + POD_SETTLE_NS:
        _unheld(importer, seen, pods, "the pod list")


def conclude_pod_check(importer: ImportState) -> None:
    """Nothing more will be heard of these allocations."""
    for seen in importer.pod_lists:
        _check_pod_list(importer, seen)
    importer.pod_lists.clear()
    for key in list(importer.part(PodMemory).suspects):
        _review(importer, key, last_chance=True)
