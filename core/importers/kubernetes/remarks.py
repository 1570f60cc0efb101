"""What Kubernetes' events say about why a pod waits. YuniKorn and kube-scheduler both write them."""

from hindcast.core.importers.kubernetes.cluster_events import SawPodRemark
from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.describe import MAX_DETAIL_CHARS, hold_in, stamp_ns
from hindcast.core.kubernetes.objects import EventObject
from hindcast.core.model.events.cluster import Hold, PodSeen

_HOLDS: dict[str, Hold] = {
    "PodBindFailure": "bind_failed",
    "PodVolumesBindFailure": "volume",
    "TaskRejected": "rejected",
}
_BLOCKED = ("Unschedulable request", "does not fit in queue", "exceeds the available")
_UNBLOCKED = ("has become schedulable", "fits in the available")


def saw_event(at_ns: int, origin: str, event: EventObject) -> SawPodRemark | None:
    """None for an event that is about something else."""
    about, message = (
        event.regarding or event.involved_object,
        (event.note or event.message)[:MAX_DETAIL_CHARS],
    )
    if (
        about is None
        or about.kind != "Pod"
        or not about.uid
        or not (meant := _meaning(event.reason, message))
    ):
        return None
    pod = PodSeen(about.uid, about.namespace, about.name)
    return SawPodRemark(at_ns, origin, f"{event.reason}: {message}", pod, *meant)


def event_times_ns(event: EventObject) -> list[int]:
    """When it first happened and, if it was repeated, when it last did."""
    first = event.event_time or event.metadata.creation_timestamp
    last = event.series.last_observed_time if event.series else None
    stamps = (first, last or event.last_timestamp or event.deprecated_last_timestamp)
    return sorted(set(filter(None, map(stamp_ns, stamps))))


def _meaning(reason: str, message: str) -> tuple[Hold | None, str | None] | None:
    if reason in _HOLDS:
        return _HOLDS[reason], message
    if reason == "FailedScheduling":
        return hold_in(message) or "", message
    if reason == "ApplicationFailed" and names.APPLICATION_REJECTED in message:
        return "rejected", message
    if reason == "Scheduling" and message.startswith("waiting for scheduling gates"):
        return "scheduling_gate", message
    if reason == "Scheduling" and message.endswith("waiting for allocation"):
        return "", None
    if reason == "Informational" and any(words in message for words in _BLOCKED):
        return None, message
    if reason == "Informational" and any(words in message for words in _UNBLOCKED):
        return None, ""
    return None
