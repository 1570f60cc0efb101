"""What Kubernetes says really runs: `kubectl get pods -A -o json`, and the shim's cache in a dump."""

from collections.abc import Iterable
from datetime import datetime

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import RealPod, SawPodList, Tally
from hindcast.core.model.resources import MAX_QUANTITY, SECOND_NS
from hindcast.core.yunikorn.wire import ListedPod, ListedSpec, ListedStatus, ShimCache


def _real_pod(name: str, spec: ListedSpec, status: ListedStatus | None, created: str | None) -> RealPod:
    status = status or ListedStatus()
    stamps = [created, status.start_time, *(c.last_transition_time for c in status.conditions or ())]
    newest_ns = max(map(_stamp_ns, stamps))
    return RealPod(name, spec.node_name, status.phase, spec.scheduler_name == "yunikorn", newest_ns)


def _stamp_ns(stamp: str | None) -> int:
    try:
        moment = datetime.fromisoformat(stamp or "")
        at_ns = int(moment.timestamp()) * SECOND_NS if moment.tzinfo else 0
    except ValueError:
        return 0
    return at_ns if 0 < at_ns <= MAX_QUANTITY else 0


def cached_pods(cache: ShimCache) -> dict[str, RealPod]:
    return {
        pod.uid: _real_pod(
            name, ListedSpec(pod.node_name, pod.scheduler_name), pod.status, pod.creation_timestamp
        )
        for name, pod in (cache.pods or {}).items()
        if pod.uid
    }


def read_pod_list(pods: Iterable[ListedPod], origin: str, tally: Tally) -> list[SawPodList]:
    """A list has no stamp, so it is placed at its newest timestamp: it was taken then or later."""
    found = {}
    for pod in pods:
        about = pod.metadata
        name = f"{about.namespace}/{about.name}"
        found[about.uid] = _real_pod(name, pod.spec or ListedSpec(), pod.status, about.creation_timestamp)
        tally.used += 1
    at_ns = max((pod.changed_ns for pod in found.values()), default=0)
    if not at_ns:
        raise InputError(f"{origin}: no pod has a timestamp; expected `kubectl get pods -A -o json`.")
    return [SawPodList(at_ns, origin, f"a list of {len(found)} pods", found)]
