"""The pods that the shim's cache holds, as a state dump shows them."""

from datetime import datetime

from hindcast.core.importers.source_events import RealPod
from hindcast.core.kubernetes.describe import app_id, stamp_ns
from hindcast.core.kubernetes.objects import Metadata
from hindcast.core.yunikorn.wire import CachedPod, CachedPodState, CachedStatus, ShimCache


def cached_pods(cache: ShimCache) -> dict[str, RealPod]:
    states = cache.scheduling_state or {}
    return {
        pod.uid: _real_pod(name, pod, states.get(name) or CachedPodState())
        for name, pod in (cache.pods or {}).items()
        if pod.uid
    }


def waiting_applications(cache: ShimCache) -> set[str]:
    """Those that have a pod without a node. The shim may make up a name in either of two ways."""
    return {
        app_id(
            Metadata(
                uid=pod.uid,
                namespace=name.partition("/")[0],
                labels=pod.labels or {},
                annotations=pod.annotations or {},
            ),
            unique,
        )
        for name, pod in (cache.pods or {}).items()
        if not pod.node_name
        for unique in (False, True)
    }


def _real_pod(name: str, pod: CachedPod, state: CachedPodState) -> RealPod:
    status = pod.status or CachedStatus()
    conditions = status.conditions or ()
    stamps = [pod.creation_timestamp, status.start_time, *(c.last_transition_time for c in conditions)]
    # The shim writes the node into its own copy before the bind. Only the API server sets the condition.
    is_bound = any(
        condition.type == "PodScheduled" and condition.status == "True" for condition in conditions
    )
    node = "" if state.assumed and status.phase == "Pending" and not is_bound else pod.node_name
    ours, changed_ns = pod.scheduler_name == "yunikorn", max(map(_time_ns, stamps))
    return RealPod(name, node, status.phase, ours, changed_ns, not state.all_volumes_bound)


def _time_ns(stamp: str | None) -> int:
    try:
        return stamp_ns(datetime.fromisoformat(stamp or ""))
    except ValueError:
        return 0
