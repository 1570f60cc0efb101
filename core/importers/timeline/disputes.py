"""Holding the scheduler's allocations against the pods that really run.

A bind is slow to fail and a pod slow to go, so outside evidence starts a *claim*, and only an
allocation that is still held minutes later is disputed for certain.
"""

from functools import partial

from hindcast.core.importers.kubernetes.pods import RealPod
from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.timeline.scribe import SETTLE_NS, Claim, Scribe, handles
from hindcast.core.model.events.decisions import PodChanged
from hindcast.core.model.events.observations import REAL_PODS, Observed, PodDisputed
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Pod

POD_SETTLE_NS = 300 * SECOND_NS
_WORTH_A_MENTION_NS = 10 * SETTLE_NS  # a release follows its task's end within milliseconds
_ENDED_TASKS = frozenset({"Completed", "Failed", "Killed", "Rejected"})
_ENDED_PODS = frozenset({"Succeeded", "Failed"})


def _note_evidence(scribe: Scribe, s: Sighting) -> None:
    """So that the log can tell pods that agreed from pods that were never compared."""
    if not scribe.pods_weighed:
        scribe.pods_weighed = True
        scribe.write(s, Observed(REAL_PODS))


def name_pod(scribe: Scribe, s: Sighting, pod: Pod, name: str) -> None:
    namespace, _, bare = name.rpartition("/")
    if bare and (pod.spec.pod is None or (namespace and pod.spec.namespace is None)):
        scribe.write(s, PodChanged(pod.key, pod.app.id, namespace=namespace or None, pod=bare))


@handles(Saw.POD)
def pod_reported(scribe: Scribe, s: Sighting) -> None:
    pod, ended = scribe.partition.pods.get(s.key), s.reason in _ENDED_TASKS
    _note_evidence(scribe, s)
    if pod:
        name_pod(scribe, s, pod, s.other)
    elif "/" in s.other and not ended:
        scribe.pod_names.put(s.key, s.other)
    if not ended:
        if s.reason:
            scribe.claims.pop(s.key, None)
    elif pod:
        _claim(scribe, s, pod, f"the shim's task for it is {s.reason}", s.at_ns)


def _claim(scribe: Scribe, s: Sighting, pod: Pod, evidence: str, since_ns: int, certain: bool = True) -> None:
    if pod.key not in scribe.claims:
        scribe.claims[pod.key] = Claim(s, pod, evidence, since_ns, certain)
        scribe.later(since_ns + POD_SETTLE_NS, partial(_review, scribe, pod.key))


def _review(scribe: Scribe, key: str, last_chance: bool = False) -> None:
    claim = scribe.claims.get(key)
    if claim is None:
        return
    pod = claim.pod
    age_ns = scribe.heard_ns - max(claim.since_ns, pod.placed_ns)
    settled = age_ns >= POD_SETTLE_NS
    if not (pod.gone or settled or last_chance):
        return
    del scribe.claims[key]
    too_early = claim.sighting.saw is Saw.POD and age_ns < _WORTH_A_MENTION_NS
    if not pod.gone and pod.phase == "allocated" and not too_early:
        certain = settled and claim.certain and (pod.idx > scribe.doubtful_idx or key in scribe.confirmed)
        problem = f"{pod.app.id} holds {key} on {pod.node or 'a node'}, but {claim.evidence}"
        scribe.write(claim.sighting, PodDisputed(key, problem, pod.app.id, pod.node, certain, pod.placed_idx))


def _contradiction(pod: Pod, real: RealPod | None, where: str) -> str | None:
    if real is None:
        return f"{where} has no such pod"
    if real.phase in _ENDED_PODS:
        return f"{where} shows that {real.name} has {real.phase}"
    if real.node and pod.node and real.node != pod.node:
        return f"{where} shows {real.name} on {real.node}"
    return None


def _unheld(scribe: Scribe, s: Sighting, pods: dict[str, RealPod], where: str) -> None:
    """Pods that run on the scheduler's nodes without its knowing. It may have let them go on purpose."""
    partition = scribe.partition
    for key, real in pods.items():
        unknown = key not in partition.pods and key not in partition.charges and key not in scribe.released
        long_running = real.phase == "Running" and real.changed_ns < s.at_ns - POD_SETTLE_NS
        if (
            unknown
            and long_running
            and real.ours
            and real.node in partition.nodes
            and key not in scribe.aliases
        ):
            problem = f"{where} shows {real.name} running on {real.node}, but no application holds it"
            scribe.write(s, PodDisputed(key, problem, node=real.node, certain=False))


def weigh_shim_cache(scribe: Scribe, s: Sighting, pods: dict[str, RealPod]) -> None:
    """A dump's `rmDiagnostics`, once the history has been brought in line with that dump."""
    for key, claim in list(scribe.claims.items()):
        if claim.sighting.saw is Saw.DUMP and not _contradiction(claim.pod, pods.get(key), ""):
            del scribe.claims[key]
        _review(scribe, key)
    if not any(key in pods for key in scribe.partition.pods):
        return  # no shim, or one whose cache has another shape
    _note_evidence(scribe, s)
    for pod in list(scribe.partition.pods.values()):
        real = pods.get(pod.key)
        if real:
            name_pod(scribe, s, pod, real.name)
        if pod.key in scribe.confirmed and (evidence := _contradiction(pod, real, "the shim's cache")):
            _claim(scribe, s, pod, evidence, s.at_ns)
    _unheld(scribe, s, pods, "the shim's cache")


def _weigh_pod_list(scribe: Scribe, s: Sighting) -> None:
    """The list was taken at `s.at_ns` or later, so what it lacks may have ended after the capture."""
    pods: dict[str, RealPod] = s.detail
    ours = list(scribe.partition.pods.values())
    if not any(pod.key in pods for pod in ours):
        return  # another cluster's list, or another time's
    _note_evidence(scribe, s)
    namespaces = {real.name.partition("/")[0] for real in pods.values()}
    # It was taken before the release of any pod that it shows running on a live node.
    running = (
        key for key, real in pods.items() if real.phase == "Running" and real.node in scribe.partition.nodes
    )
    released = [scribe.released[key][1] for key in running if key in scribe.released]
    taken_by_ns = min((at_ns for at_ns in released if at_ns >= s.at_ns), default=None)
    for pod in ours:
        real = pods.get(pod.key)
        if real:
            name_pod(scribe, s, pod, real.name)
        elif pod.created_ns > s.at_ns or (len(namespaces) == 1 and pod.spec.namespace not in namespaces):
            continue
        elif pod.spec.recovered and pod.spec.pod is None:
            continue  # its key may be a stand-in
        if pod.phase == "allocated" and (evidence := _contradiction(pod, real, "the pod list")):
            since_ns = real.changed_ns if real else taken_by_ns or s.at_ns
            _claim(scribe, s, pod, evidence, since_ns, certain=bool(real or taken_by_ns))
    if scribe.state.unbroken and s.at_ns <= scribe.heard_ns <= s.at_ns + POD_SETTLE_NS:
        _unheld(scribe, s, pods, "the pod list")


def conclude_disputes(scribe: Scribe) -> None:
    """Nothing more will be heard of these allocations."""
    for s in scribe.pod_lists:
        _weigh_pod_list(scribe, s)
    scribe.pod_lists.clear()
    for key in list(scribe.claims):
        _review(scribe, key, last_chance=True)
