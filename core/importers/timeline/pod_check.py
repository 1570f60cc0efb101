"""Holding what the scheduler counts against the pods that really run, in both directions.

The evidence is a pod list, a watch, a dump's copy of the shim's cache, or the end of a shim's task.
The scheduler hears of every change late, by most of a minute when the API server is in trouble, so a
disagreement is worth a mention only once it has lasted, and is proven only after minutes.

The two directions age differently, and are in `ended_pods.py` and `living_pods.py`.

A pod list has no stamp. So a pod's mere absence is proven only if the list also shows a pod running that the
log sees released, which bounds when the list was taken. A running pod can be missed only on a node whose
arrival was seen, or after a dump. If the node came back without its pods, they are blamed on that arrival.
"""

from collections import Counter
from functools import partial

from hindcast.core.importers.source_events import RealPod, SawAlive, SawPodList, SourceEvent
from hindcast.core.importers.timeline.disputes import (
    POD_SETTLE_NS,
    SLOW_NS,
    DumpedPods,
    dispute,
    room_held_for,
    withdraw,
)
from hindcast.core.importers.timeline.ended_pods import (
    contradiction,
    review_by_later_evidence,
    review_for_the_last_time,
    suspect,
)
from hindcast.core.importers.timeline.living_pods import PodEvidence, check_living_pods
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events.cluster import ENDED_PHASES, PodSeen
from hindcast.core.model.events.decisions import PodChanged
from hindcast.core.model.events.observations import REAL_PODS, Observed, PodDisputed
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Charge, Pod
from hindcast.core.text.wording import quantities

_SWEEP_NS = 60 * SECOND_NS


class _Comparisons:
    has_compared = False
    last_watched: SourceEvent | None = None
    is_sweep_due = False


def _note_comparison(importer: ImportState, seen: SourceEvent) -> None:
    """So that the log can tell pods that agreed from pods that were never compared."""
    if not (memory := importer.part(_Comparisons)).has_compared:
        memory.has_compared = True
        importer.write(seen, Observed(REAL_PODS))


def name_pod(importer: ImportState, seen: SourceEvent, pod: Pod, name: str) -> None:
    namespace, _, bare = name.rpartition("/")
    if bare and (pod.spec.pod is None or (namespace and pod.spec.namespace is None)):
        importer.write(seen, PodChanged(pod.key, pod.app.id, namespace=namespace or None, pod=bare))


def compare_shim_cache(importer: ImportState, seen: SourceEvent, pods: dict[str, RealPod]) -> None:
    """A dump's `rmDiagnostics`, once the history has been brought in line with that dump."""
    memory, where = importer.part(DumpedPods), "the shim's cache"
    review_by_later_evidence(importer, seen, pods)
    memory.cached = set(pods)
    if not pods or (memory.in_dump and memory.cached.isdisjoint(memory.in_dump)):
        return  # no shim, or one whose cache has another shape
    _note_comparison(importer, seen)
    for pod in list(importer.partition.pods.values()):
        if real := pods.get(pod.key):
            name_pod(importer, seen, pod, real.name)
        if pod.key in memory.in_dump and (evidence := contradiction(pod, real, where)):
            suspect(importer, seen, pod.key, evidence, seen.at_ns, least_age_ns=0)
    withdraw(importer, seen, "uncounted", standing=pods)
    withdraw(importer, seen, "uncounted-foreign", standing=pods)
    check_living_pods(importer, PodEvidence(seen, pods, where))


def compare_pod_list(importer: ImportState, seen: SawPodList) -> None:
    """It is compared when the scheduler has had time to catch up with it, or is heard no more."""
    importer.pod_lists.append(seen)
    importer.deadlines.add(seen.at_ns + POD_SETTLE_NS, partial(_compare_due_list, importer, seen))


def _compare_due_list(importer: ImportState, seen: SawPodList) -> None:
    if importer.heard_ns >= seen.at_ns + POD_SETTLE_NS and any(seen is due for due in importer.pod_lists):
        importer.pod_lists = [other for other in importer.pod_lists if other is not seen]
        _compare_list(importer, seen)


def _compare_list(importer: ImportState, seen: SawPodList) -> None:
    """The list was taken at `seen.at_ns` or later, so what it lacks may have ended after the capture."""
    partition, pods, where = importer.partition, seen.pods, "the pod list"
    if not any(key in partition.pods or key in importer.departed.pods for key in pods):
        return  # another cluster's list, or another time's
    _note_comparison(importer, seen)
    namespaces = {real.name.partition("/")[0] for real in pods.values()}
    # It was taken before the ordinary release of any pod that it shows running.
    ends = (importer.departed.pods.get(key) for key, real in pods.items() if real.phase == "Running")
    taken_by_ns = min(
        (end.at_ns for end in ends if end and end.at_ns >= seen.at_ns and not end.with_node), default=None
    )
    for key in [*partition.pods, *partition.charges]:
        real, held = pods.get(key), room_held_for(importer, key)
        if real and (pod := partition.pods.get(key)):
            name_pod(importer, seen, pod, real.name)
        if held is None or not (real or _should_be_listed(importer, held, seen, namespaces)):
            continue
        if evidence := contradiction(held, real, where):
            since_ns = real.changed_ns if real else taken_by_ns or seen.at_ns
            suspect(importer, seen, key, evidence, since_ns, certain=bool(real or taken_by_ns))
    check_living_pods(importer, PodEvidence(seen, pods, where))
    _compare_occupied(importer, seen, is_whole=len(namespaces) > 1)


def _should_be_listed(
    importer: ImportState, held: Pod | Charge, seen: SawPodList, namespaces: set[str]
) -> bool:
    if len(namespaces) == 1 and held.spec.namespace not in namespaces:
        return False
    if isinstance(held, Charge):
        described = importer.state.cluster.pods.get(held.spec.key)
        return described is not None and described.created_ns < seen.at_ns
    may_be_stand_in = (held.spec.recovered and held.spec.pod is None) or importer.second_holders.stands_in(
        held.spec
    )
    return held.created_ns <= seen.at_ns and not may_be_stand_in


def _compare_occupied(importer: ImportState, seen: SawPodList, is_whole: bool) -> None:
    """Up to 1.6 a dump gives only the room that other schedulers' pods take, so compare that sum."""
    units, dumped_ns = importer.state.units, importer.part(DumpedPods).occupied_ns
    real: Counter[str] = Counter()
    changing = set()
    for key, pod in seen.pods.items():
        described = importer.state.cluster.pods.get(key)
        if not pod.ours and (described is None or pod.changed_ns > dumped_ns - SLOW_NS):
            changing.add(pod.node)
        elif described and not pod.ours and pod.phase not in ENDED_PHASES:
            real[pod.node] += units.pack(described.seen.resources or {})
    for node, size in importer.part(DumpedPods).occupied.items() if is_whole else ():
        if node in importer.partition.nodes and node not in changing and units.pack(size) != real[node]:
            problem = (
                f"{node} counts {quantities(size) or 'nothing'} as occupied, but the pod list shows "
                f"other schedulers' pods of {quantities(units.unpack(real[node])) or 'no size'} there"
            )
            dispute(importer, seen, PodDisputed("", problem, None, node, certain=False, rule="occupied"))


def compare_watched_pod(importer: ImportState, seen: SourceEvent, real: ClusterPod) -> None:
    """A watch or an audit log has changed what is known of this pod."""
    if held := room_held_for(importer, real.key):
        _note_comparison(importer, seen)
        pod = _as_real(real)
        if evidence := f"{pod.name} was deleted" if real.gone else contradiction(held, pod, "Kubernetes"):
            suspect(importer, seen, real.key, evidence, seen.at_ns)


def note_watched(importer: ImportState, seen: SourceEvent, pod: PodSeen | None) -> None:
    """A watch or an audit log has been heard up to here, and all the pods are compared now and then."""
    memory = importer.part(_Comparisons)
    if pod:
        importer.watched_namespaces.add(pod.namespace)
    if not memory.is_sweep_due:
        importer.deadlines.add(seen.at_ns + _SWEEP_NS, partial(_sweep, importer, only_proven=True))
    memory.last_watched, memory.is_sweep_due = seen, True


def _as_real(real: ClusterPod) -> RealPod:
    about = real.seen
    name, ours = f"{about.namespace}/{about.pod}", about.scheduler == "yunikorn"
    return RealPod(name, about.node or "", about.phase or "", ours, real.bound_ns or real.created_ns)


def _sweep(importer: ImportState, only_proven: bool) -> None:
    memory = importer.part(_Comparisons)
    memory.is_sweep_due = False
    if seen := memory.last_watched:
        known, namespaces = importer.state.cluster.pods.values(), importer.watched_namespaces
        pods = {real.key: _as_real(real) for real in known if real.seen.namespace in namespaces}
        so_far = SawAlive(seen.at_ns, seen.origin, "")
        check_living_pods(importer, PodEvidence(so_far, pods, "Kubernetes"), only_proven)


def conclude_pod_check(importer: ImportState) -> None:
    """Nothing more will be heard of these allocations."""
    while importer.pod_lists:
        _compare_list(importer, importer.pod_lists.pop(0))
    _sweep(importer, only_proven=False)
    review_for_the_last_time(importer)
