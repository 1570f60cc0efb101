"""Pods that run without the scheduler's counting them, and allocations whose pod is never bound.

Either is known only up to the time of the evidence, so only the time until then counts towards a proof.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hindcast.core.importers.source_events import RealPod, SawPodList, SourceEvent
from hindcast.core.importers.timeline.disputes import (
    POD_SETTLE_NS,
    SLOW_NS,
    WORTH_A_MENTION_NS,
    DumpedPods,
    dispute,
    room_held_for,
)
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events.cluster import PodSeen
from hindcast.core.model.events.observations import PodDisputed
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Pod

_VOLUMES_NS = 600 * SECOND_NS  # how long the shim waits for volumes, by default
_FIRST_WITH_FOREIGN_PODS = (1, 7)


class PodEvidence(NamedTuple):
    """The real pods, as they were at one time or somewhat later."""

    seen: SourceEvent
    pods: Mapping[str, RealPod]  # by UID
    where: str


def check_living_pods(importer: ImportState, evidence: PodEvidence, only_proven: bool = False) -> None:
    counts_foreign = counts_foreign_pods(importer)
    for key, real in evidence.pods.items():
        event, held = None, room_held_for(importer, key)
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
    is_since_dump = trust.dumped_ns and (at_ns >= trust.dumped_ns or key in importer.part(DumpedPods).cached)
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
    if importer.heard_ns - since_ns < SLOW_NS or at_ns < since_ns:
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
    placed_ns = min(pod.placed_ns, importer.part(DumpedPods).in_dump.get(pod.key) or pod.placed_ns)
    at_ns = min(evidence.seen.at_ns, importer.heard_ns)
    if about.node or pod.releasing or at_ns - placed_ns < (_VOLUMES_NS if may_wait else SLOW_NS):
        return None
    followed = pod.idx > importer.trust.doubtful_idx or pod.key in importer.part(DumpedPods).in_dump
    certain = followed and not may_wait and at_ns - pod.placed_ns >= POD_SETTLE_NS
    return never_bound(pod, f"{evidence.where} shows {real.name} on no node", certain)


def never_bound(pod: Pod, evidence: str, certain: bool) -> PodDisputed:
    problem = f"{pod.app.id} holds {pod.key} on {pod.node or 'a node'}, but {evidence}"
    return PodDisputed(pod.key, problem, pod.app.id, pod.node, certain, pod.placed_idx, "unbound")
