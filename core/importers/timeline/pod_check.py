"""Holding what the scheduler counts against the pods that really run, in both directions.

The evidence is a pod list, a watch, a dump's copy of the shim's cache, or the end of a shim's task.
The scheduler hears of every change late, by most of a minute when the API server is in trouble, so a
disagreement is worth a mention only once it has lasted, and is proven only after minutes.

The two directions age differently. A pod that has ended stays ended, so the case against its
allocation grows for as long as the scheduler is heard to hold it. That a pod runs, or is not bound, is
known only up to the time of the evidence, so only the time until then counts.
"""

import re
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from hindcast.core.importers.source_events import NODE_BOOK, RealPod, SawAlive, SawPodList, SourceEvent
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.invariants.evidence import subject_of
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events.cluster import ENDED_PHASES, PodSeen
from hindcast.core.model.events.decisions import PodChanged
from hindcast.core.model.events.observations import REAL_PODS, DisputeRule, Observed, PodDisputed
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.model.state import Charge, Pod
from hindcast.core.text.wording import quantities

POD_SETTLE_NS = 300 * SECOND_NS
WORTH_A_MENTION_NS = 10 * SECOND_NS  # a release follows its pod's end within milliseconds
_SLOW_NS = 30 * SECOND_NS  # for a bind, or for news of a pod to reach the core
_VOLUMES_NS = 600 * SECOND_NS  # how long the shim waits for volumes, by default
_SWEEP_NS = 60 * SECOND_NS
_FIRST_WITH_FOREIGN_PODS = (1, 7)


class PodEvidence(NamedTuple):
    """The real pods, as they were at one time or somewhat later."""

    seen: SourceEvent
    pods: Mapping[str, RealPod]  # by UID
    where: str


class _Suspect(NamedTuple):
    """An allocation or a foreign pod that, by outside evidence, does not run."""

    seen: SourceEvent
    held: Pod | Charge
    evidence: str
    since_ns: int
    certain: bool
    least_age_ns: int


@dataclass
class PodMemory:
    suspects: dict[str, _Suspect] = field(default_factory=dict)
    in_dump: dict[str, int] = field(default_factory=dict)  # the latest dump's allocations, with their times
    cached: set[str] = field(default_factory=set)  # the pods in its copy of the shim's cache
    occupied: dict[str, Quantities] = field(default_factory=dict)  # by node, if it has only that sum
    occupied_ns: int = 0
    last_watched: SourceEvent | None = None
    is_sweep_due: bool = False
    compared: bool = False


def dispute(importer: ImportState, seen: SourceEvent, event: PodDisputed) -> None:
    """Write it, unless the log already says as much."""
    known = importer.history.checker.tracker.open.get(subject_of(event))
    if known is None or (event.certain and known.certainty != "proven"):
        importer.write(seen, event)


def withdraw(importer: ImportState, seen: SourceEvent, rule: DisputeRule, standing: Container[str]) -> None:
    """Later evidence shows that of the disputes under this rule, only those of these keys still stand."""
    for subject, violation in list(importer.history.checker.tracker.open.items()):
        if violation.rule == rule and violation.alloc_key and violation.alloc_key not in standing:
            event = PodDisputed(violation.alloc_key, "that is no longer so", rule=rule, withdrawn=True)
            if subject == subject_of(event):
                importer.write(seen, event)


def _note_comparison(importer: ImportState, seen: SourceEvent) -> None:
    """So that the log can tell pods that agreed from pods that were never compared."""
    if not (memory := importer.part(PodMemory)).compared:
        memory.compared = True
        importer.write(seen, Observed(REAL_PODS))


def name_pod(importer: ImportState, seen: SourceEvent, pod: Pod, name: str) -> None:
    namespace, _, bare = name.rpartition("/")
    if bare and (pod.spec.pod is None or (namespace and pod.spec.namespace is None)):
        importer.write(seen, PodChanged(pod.key, pod.app.id, namespace=namespace or None, pod=bare))


# What the scheduler holds, and Kubernetes does not run


def _held(importer: ImportState, key: str) -> Pod | Charge | None:
    """What takes room on a node under this key."""
    pod, charge = importer.partition.pods.get(key), importer.partition.charges.get(key)
    return pod if pod and pod.phase == "allocated" else charge if charge and charge.spec.foreign else None


def _node_of(held: Pod | Charge) -> str | None:
    return held.node if isinstance(held, Pod) else held.spec.node


def suspect(
    importer: ImportState,
    seen: SourceEvent,
    key: str,
    evidence: str,
    since_ns: int,
    *,
    certain: bool = True,
    least_age_ns: int = WORTH_A_MENTION_NS,
) -> None:
    """The pod has not run since then. That matters if the scheduler goes on holding room for it."""
    suspects = importer.part(PodMemory).suspects
    if (held := _held(importer, key)) and (key not in suspects or suspects[key].held is not held):
        suspects[key] = _Suspect(seen, held, evidence, since_ns, certain, least_age_ns)
        importer.deadlines.add(since_ns + POD_SETTLE_NS, partial(_review, importer, key))


def acquit(importer: ImportState, key: str) -> None:
    importer.part(PodMemory).suspects.pop(key, None)


def _review(importer: ImportState, key: str, last_chance: bool = False) -> None:
    memory = importer.part(PodMemory)
    if (case := memory.suspects.get(key)) is None:
        return
    held, node = case.held, _node_of(case.held)
    if _held(importer, key) is not held:
        return acquit(importer, key)
    age_ns = importer.heard_ns - max(case.since_ns, held.placed_ns if isinstance(held, Pod) else 0)
    if age_ns < POD_SETTLE_NS and not last_chance:
        return
    acquit(importer, key)
    if age_ns < case.least_age_ns:
        return
    certain, older = case.certain and age_ns >= POD_SETTLE_NS, case.since_ns < importer.trust.late_ns
    if isinstance(held, Pod):
        certain &= held.idx > importer.trust.doubtful_idx or key in memory.in_dump
        problem = f"{held.app.id} holds {key} on {node or 'a node'}, but {case.evidence}"
        event = PodDisputed(key, problem, held.app.id, node, certain, held.placed_idx, older=older)
    else:
        certain &= importer.state.unbroken and NODE_BOOK in importer.state.covered
        problem = f"{node} counts another scheduler's pod {key}, but {case.evidence}"
        event = PodDisputed(key, problem, None, node, certain, older=older)
    dispute(importer, case.seen, event)


def _contradiction(held: Pod | Charge, real: RealPod | None, where: str) -> str | None:
    if real is None:
        return f"{where} has no such pod"
    if real.phase in ENDED_PHASES:
        return f"{where} shows that {real.name} has {real.phase}"
    if real.node and _node_of(held) not in (real.node, None):
        return f"{where} shows {real.name} on {real.node}"
    return None


# What Kubernetes runs, or has not bound, and the scheduler thinks otherwise


def _check_living(importer: ImportState, evidence: PodEvidence, only_proven: bool = False) -> None:
    counts_foreign = counts_foreign_pods(importer)
    for key, real in evidence.pods.items():
        event, held = None, _held(importer, key)
        if held is None and real.phase == "Running" and (real.ours or counts_foreign):
            event = _uncounted(importer, evidence, key, real)
        elif isinstance(held, Pod) and real.phase == "Pending" and not real.node:
            event = _unbound(importer, evidence, held, real)
        if event and (event.certain or not only_proven):
            dispute(importer, evidence.seen, event)


def counts_foreign_pods(importer: ImportState) -> bool:
    """Earlier versions hear only of the sum of other schedulers' pods on each node."""
    if version := re.match(r"v?(\d{1,4})\.(\d{1,4})", importer.state.version or ""):
        return (int(version[1]), int(version[2])) >= _FIRST_WITH_FOREIGN_PODS
    return any(charge.spec.foreign for charge in importer.partition.charges.values())


def _is_over(
    importer: ImportState, evidence: PodEvidence, real: RealPod, described: ClusterPod | None
) -> bool:
    """Whether newer evidence shows that the pod has ended, or is about to."""
    if described:
        return described.has_ended or bool(described.seen.terminating)
    return isinstance(evidence.seen, SawPodList) or real.name.partition("/")[0] in importer.watched_namespaces


def _may_be_counted(importer: ImportState, evidence: PodEvidence, key: str, real: RealPod) -> bool:
    """Whether the log's lacking this pod shows nothing about the scheduler."""
    partition, trust, at_ns = importer.partition, importer.trust, evidence.seen.at_ns
    if real.node not in partition.nodes or not importer.departed.remembers(at_ns):
        return True
    is_since_dump = trust.dumped_ns and (at_ns >= trust.dumped_ns or key in importer.part(PodMemory).cached)
    if real.node not in trust.whole_nodes and not is_since_dump:
        return True  # it may have come, or gone, before the log began
    if key in partition.charges or key in importer.orphans.on_nodes or key in importer.aliases.keys:
        return True
    # YuniKorn 1.4's events may call a pod only by a UUID.
    neighbours = partition.placed.get(real.node, {}).values()
    return any(pod.spec.recovered and not pod.spec.pod and pod.key not in evidence.pods for pod in neighbours)


def _uncounted(importer: ImportState, evidence: PodEvidence, key: str, real: RealPod) -> PodDisputed | None:
    partition, trust, at_ns = importer.partition, importer.trust, evidence.seen.at_ns
    arrival, described = trust.whole_nodes.get(real.node), importer.state.cluster.pods.get(key)
    if _is_over(importer, evidence, real, described) or _may_be_counted(importer, evidence, key, real):
        return None
    departure = importer.departed.pods.get(key) or importer.departed.foreign.get(key)
    if departure and departure.by_dump and departure.at_ns <= at_ns:
        departure = None  # all that is known is that the dump lacks it
    if departure and departure.at_ns > at_ns - WORTH_A_MENTION_NS and not departure.with_node:
        return None
    bound_ns = min(real.changed_ns, (described and described.bound_ns) or real.changed_ns)
    # The last of these is when the scheduler should have begun to count it.
    since_ns, cause_idx = max(
        (bound_ns, 0), (trust.started_ns, 0), *((e.at_ns, e.idx) for e in (departure, arrival) if e)
    )
    if importer.heard_ns - since_ns < _SLOW_NS or at_ns < since_ns:
        return None
    known_ns = min(at_ns, importer.heard_ns) - max(since_ns, 0 if arrival else trust.dumped_ns)
    ask = partition.pods.get(key)
    says = "still has it waiting" if ask else "has no allocation for it" if real.ours else "does not count it"
    whose = "" if real.ours else "another scheduler's pod "
    return PodDisputed(
        key,
        f"{evidence.where} shows {whose}{real.name} running on {real.node}, but the scheduler {says}",
        ask.app.id if ask else departure.ask.app if departure and departure.ask else None,
        real.node,
        certain=known_ns >= POD_SETTLE_NS,
        cause_idx=cause_idx or None,
        rule="uncounted" if real.ours else "uncounted-foreign",
        older=since_ns < trust.late_ns,
    )


def _unbound(importer: ImportState, evidence: PodEvidence, pod: Pod, real: RealPod) -> PodDisputed | None:
    """A bind waits for the pod's volumes to be provisioned, which is no fault."""
    described = importer.state.cluster.pods.get(pod.key)
    about = described.seen if described else PodSeen(pod.key)
    may_wait = about.hold != "bind_failed" and bool(real.may_await_volumes or about.claims or about.hold)
    placed_ns = min(pod.placed_ns, importer.part(PodMemory).in_dump.get(pod.key) or pod.placed_ns)
    at_ns = min(evidence.seen.at_ns, importer.heard_ns)
    if about.node or pod.releasing or at_ns - placed_ns < (_VOLUMES_NS if may_wait else _SLOW_NS):
        return None
    followed = pod.idx > importer.trust.doubtful_idx or pod.key in importer.part(PodMemory).in_dump
    certain = followed and not may_wait and at_ns - pod.placed_ns >= POD_SETTLE_NS
    return never_bound(pod, f"{evidence.where} shows {real.name} on no node", certain)


def never_bound(pod: Pod, evidence: str, certain: bool) -> PodDisputed:
    problem = f"{pod.app.id} holds {pod.key} on {pod.node or 'a node'}, but {evidence}"
    return PodDisputed(pod.key, problem, pod.app.id, pod.node, certain, pod.placed_idx, "unbound")


# The kinds of evidence


def compare_shim_cache(importer: ImportState, seen: SourceEvent, pods: dict[str, RealPod]) -> None:
    """A dump's `rmDiagnostics`, once the history has been brought in line with that dump."""
    memory, where = importer.part(PodMemory), "the shim's cache"
    for key, case in list(memory.suspects.items()):
        if type(case.seen) is type(seen) and not _contradiction(case.held, pods.get(key), where):
            acquit(importer, key)
        _review(importer, key)
    memory.cached = set(pods)
    if not pods or (memory.in_dump and memory.cached.isdisjoint(memory.in_dump)):
        return  # no shim, or one whose cache has another shape
    _note_comparison(importer, seen)
    for pod in list(importer.partition.pods.values()):
        if real := pods.get(pod.key):
            name_pod(importer, seen, pod, real.name)
        if pod.key in memory.in_dump and (evidence := _contradiction(pod, real, where)):
            suspect(importer, seen, pod.key, evidence, seen.at_ns, least_age_ns=0)
    withdraw(importer, seen, "uncounted", standing=pods)
    withdraw(importer, seen, "uncounted-foreign", standing=pods)
    _check_living(importer, PodEvidence(seen, pods, where))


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
        real, held = pods.get(key), _held(importer, key)
        if real and (pod := partition.pods.get(key)):
            name_pod(importer, seen, pod, real.name)
        if held is None or not (real or _should_be_listed(importer, held, seen, namespaces)):
            continue
        if evidence := _contradiction(held, real, where):
            since_ns = real.changed_ns if real else taken_by_ns or seen.at_ns
            suspect(importer, seen, key, evidence, since_ns, certain=bool(real or taken_by_ns))
    _check_living(importer, PodEvidence(seen, pods, where))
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
    units, dumped_ns = importer.state.units, importer.part(PodMemory).occupied_ns
    real: Counter[str] = Counter()
    changing = set()
    for key, pod in seen.pods.items():
        described = importer.state.cluster.pods.get(key)
        if not pod.ours and (described is None or pod.changed_ns > dumped_ns - _SLOW_NS):
            changing.add(pod.node)
        elif described and not pod.ours and pod.phase not in ENDED_PHASES:
            real[pod.node] += units.pack(described.seen.resources or {})
    for node, size in importer.part(PodMemory).occupied.items() if is_whole else ():
        if node in importer.partition.nodes and node not in changing and units.pack(size) != real[node]:
            problem = (
                f"{node} counts {quantities(size) or 'nothing'} as occupied, but the pod list shows "
                f"other schedulers' pods of {quantities(units.unpack(real[node])) or 'no size'} there"
            )
            dispute(importer, seen, PodDisputed("", problem, None, node, certain=False, rule="occupied"))


def compare_watched_pod(importer: ImportState, seen: SourceEvent, real: ClusterPod) -> None:
    """A watch or an audit log has changed what is known of this pod."""
    if held := _held(importer, real.key):
        _note_comparison(importer, seen)
        pod = _as_real(real)
        if evidence := f"{pod.name} was deleted" if real.gone else _contradiction(held, pod, "Kubernetes"):
            suspect(importer, seen, real.key, evidence, seen.at_ns)


def note_watched(importer: ImportState, seen: SourceEvent, pod: PodSeen | None) -> None:
    """A watch or an audit log has been heard up to here, and all the pods are compared now and then."""
    memory = importer.part(PodMemory)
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
    memory = importer.part(PodMemory)
    memory.is_sweep_due = False
    if seen := memory.last_watched:
        known, namespaces = importer.state.cluster.pods.values(), importer.watched_namespaces
        pods = {real.key: _as_real(real) for real in known if real.seen.namespace in namespaces}
        so_far = SawAlive(seen.at_ns, seen.origin, "")
        _check_living(importer, PodEvidence(so_far, pods, "Kubernetes"), only_proven)


def conclude_pod_check(importer: ImportState) -> None:
    """Nothing more will be heard of these allocations."""
    while importer.pod_lists:
        _compare_list(importer, importer.pod_lists.pop(0))
    _sweep(importer, only_proven=False)
    for key in list(importer.part(PodMemory).suspects):
        _review(importer, key, last_chance=True)
