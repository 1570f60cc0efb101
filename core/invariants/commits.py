"""`commit`: a placement is valid when it is committed, and none fails on half-applied state."""

from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events.decisions import Allocated, CommitFailed
from hindcast.core.model.state import Partition, Pod
from hindcast.core.rules.limits import blocker, recounted


def check_placement(partition: Partition, event: Allocated) -> Violation | None:
    """Judged before the event is folded, by recounted values."""
    pod = partition.pods.get(event.key)
    if pod is None or (problem := _problem(partition, pod, event.node or "")) is None:
        return None
    return Violation(
        invariant="commit",
        rule="invalid",
        message=f"{event.key} was placed on {event.node}, although {problem}",
        partition=partition.name,
        app_id=event.app,
        node_id=event.node,
        alloc_key=event.key,
    )


def _problem(partition: Partition, pod: Pod, node_id: str) -> str | None:
    node, units = partition.nodes.get(node_id), partition.units
    if node is None:
        return "that node does not exist"
    if not node.schedulable and node_id not in (pod.reserved_node, pod.spec.required_node):
        return "that node is drained"
    if not units.has_room(pod.size, node.size - node.allocated.recounted - node.occupied.recounted):
        return "that node has no room for it"
    limit = blocker(pod, recounted)
    return None if limit is None else f"{limit} forbids it"


def failed_commit(partition: Partition, event: CommitFailed) -> Violation:
    """A node's removal is the one change that is known to be left half applied."""
    removing = next((node for node in partition.nodes.values() if node.removing_idx), None)
    queue, why = event.queue or "root", event.reason
    app, node, key, idx = event.app, event.node, event.key, 0
    if removing is not None:  # then the removal is to blame, and not the placement
        why = f"the removal of {removing.id} was half applied"
        app, node, key, idx = None, removing.id, None, removing.removing_idx or 0
    return Violation(
        invariant="commit",
        rule="half-applied",
        idx=idx,
        message=f"queue {queue} refused {event.key or 'a placement'}: {why}",
        partition=partition.name,
        app_id=app,
        node_id=node,
        alloc_key=key,
        queue=queue,
    )
