"""The pods that the shim's cache holds, as a state dump shows them."""

from datetime import datetime

from hindcast.core.importers.source_events import RealPod
from hindcast.core.model.resources import MAX_QUANTITY, SECOND_NS
from hindcast.core.yunikorn.wire import CachedPod, CachedStatus, ShimCache


def _real_pod(name: str, pod: CachedPod) -> RealPod:
    status = pod.status or CachedStatus()
    stamps = [
        pod.creation_timestamp,
        status.start_time,
        *(c.last_transition_time for c in status.conditions or ()),
    ]
    newest_ns = max(map(_stamp_ns, stamps))
    return RealPod(name, pod.node_name, status.phase, pod.scheduler_name == "yunikorn", newest_ns)


def _stamp_ns(stamp: str | None) -> int:
    try:
        moment = datetime.fromisoformat(stamp or "")
        at_ns = int(moment.timestamp()) * SECOND_NS if moment.tzinfo else 0
    except ValueError:
        return 0
    return at_ns if 0 < at_ns <= MAX_QUANTITY else 0


def cached_pods(cache: ShimCache) -> dict[str, RealPod]:
    return {pod.uid: _real_pod(name, pod) for name, pod in (cache.pods or {}).items() if pod.uid}
