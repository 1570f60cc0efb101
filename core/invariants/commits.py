"""`commit`: a placement is valid when it is committed, and none fails on half-applied state.

A placement is judged before its event is folded, and only if our own scheduler chose it. A recovered
pod is already running, so it is accepted whatever it exceeds. A gang member takes over what its
placeholder was granted, so it answers to no quota, but it must not be larger than that placeholder.
"""

from hindcast.core.invariants import fit
from hindcast.core.invariants.constraints import SurroundingsByPartition
from hindcast.core.invariants.quotas import Quotas
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events.decisions import CommitFailed
from hindcast.core.model.state import Node, Partition, Pod


def invalid_placement(pod: Pod, node_id: str | None, problem: str) -> Violation:
    return Violation(
        invariant="commit",
        rule="invalid",
        message=f"{pod.key} was placed on {node_id}, although {problem}",
        partition=pod.app.partition.name,
        app_id=pod.app.id,
        node_id=node_id,
        alloc_key=pod.key,
    )


def placement_problem(
    pod: Pod, node: Node | None, quotas: Quotas, surroundings: SurroundingsByPartition
) -> str | None:
    if problem := node_problem(pod, node):
        return problem
    assert node is not None
    spec = pod.spec
    if spec.required_node is not None and spec.required_node != node.id:
        return f"it requires {spec.required_node}"
    if (spec.constraints or spec.node_selector or node.taints) and (
        problem := fit.unmet_constraint(pod, node)
    ):
        return problem
    if surroundings and (problem := surroundings.bar_on(pod, node)):
        return problem
    quota = quotas.exceeded(pod)
    return None if quota is None else f"{quota} forbids it"


def node_problem(pod: Pod, node: Node | None) -> str | None:
    """Why the node can take no charge for the ask."""
    if node is None:
        return "that node does not exist"
    # As in YuniKorn, draining stops neither an ask that has reserved the node nor one that requires it.
    if not node.schedulable and node.id not in (pod.reserved_node, pod.spec.required_node):
        return "that node is drained"
    if not fit.has_room(pod, node):
        return "that node has no room for it"
    if node.reservations and pod.reserved_node != node.id:
        return f"that node is reserved for {min(node.reservations)}"
    return None


def group_problem(pod: Pod, quotas: Quotas) -> str | None:
    """For the placement that first charges an application to a group. Later reloads leave it there."""
    due, charged = quotas.group_due(pod.app), pod.app.group or ""
    if due == charged:
        return None
    names = [f"group {group}" if group else "no group" for group in (charged, due)]
    return f"{pod.app.id} is charged to {names[0]}, and the limits name {names[1]}"


def swap_problem(pod: Pod, placeholder: Pod, node: Node, surroundings: SurroundingsByPartition) -> str | None:
    """YuniKorn's core does not look at a gang member's required node, so neither does this."""
    if larger := fit.exceeded_type(pod, 0, placeholder.spec.resources, 0):
        return f"it wants more {larger} than its placeholder {placeholder.key} holds"
    return fit.unmet_constraint(pod, node) or surroundings.bar_on(pod, node, placeholder)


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
