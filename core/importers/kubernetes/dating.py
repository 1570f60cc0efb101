"""When an object was last changed, as far as its own timestamps tell. 0 is unknown.

They are in whole seconds, and some changes leave none. So an object was read at that time or later.
"""

from hindcast.core.kubernetes.describe import scheduled_condition, stamp_ns
from hindcast.core.kubernetes.objects import Metadata, NodeObject, PodObject
from hindcast.core.model.resources import SECOND_NS


def pod_changed_ns(pod: PodObject) -> int:
    status = pod.status
    stamps = [status.start_time, *(each.last_transition_time for each in status.conditions or ())]
    for container in (*(status.container_statuses or ()), *(status.init_container_statuses or ())):
        if (state := container.state) and (times := state.terminated or state.running):
            stamps.append(times.finished_at or times.started_at)
    return max(written_ns(pod.metadata), *map(stamp_ns, stamps))


def pod_bound_ns(pod: PodObject) -> int:
    """A pod that was created with its node has no condition until its kubelet writes one."""
    condition = scheduled_condition(pod)
    bound = condition.last_transition_time if condition and condition.status == "True" else None
    return stamp_ns(bound or pod.metadata.creation_timestamp)


def node_changed_ns(node: NodeObject) -> int:
    stamps = [taint.time_added for taint in node.spec.taints or ()]
    for condition in node.status.conditions or ():
        stamps += (condition.last_heartbeat_time, condition.last_transition_time)
    return max([written_ns(node.metadata), *map(stamp_ns, stamps)])


def written_ns(about: Metadata) -> int:
    # The deletion's timestamp is its deadline, which is the grace period after its request.
    deleted_ns = stamp_ns(about.deletion_timestamp) - (about.deletion_grace_period_seconds or 0) * SECOND_NS
    written = (stamp_ns(manager.time) for manager in about.managed_fields)
    return max(stamp_ns(about.creation_timestamp), deleted_ns, *written)
