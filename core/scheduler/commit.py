"""Turning a cycle's proposal into an allocation."""

from hindcast.core.faults.seams import left_behind
from hindcast.core.model.events.decisions import CommitFailed, ProposalDropped
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.limits import blocker, is_reachable, recorded
from hindcast.core.rules.nodes import has_room
from hindcast.core.scheduler import holding
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.node_search import NodeSearch
from hindcast.core.scheduler.outcomes import Proposal


def commit(context: DecisionContext, proposal: Proposal) -> None:
    pod, node = proposal
    holding.allocate(context, pod, node.id, "scheduled")
    holding.take_slot(context, pod.app)
    context.end_step()


def commit_if_still_valid(context: DecisionContext, proposal: Proposal) -> None:
    """For a proposal that requests have landed on since it was made."""
    pod, node = proposal
    partition, names = node.partition, (pod.key, pod.app.id, node.id)
    if (problem := _overtaken(pod, node)) is None and (cap := blocker(pod, recorded)):
        problem = f"{cap} forbids it now"
        if cap.queue == "root" and any(other.removing_idx for other in partition.nodes.values()):
            context.decide(CommitFailed("root is over its maximum", "root", *names, partition=partition.name))
            return context.end_step()
    if problem is None:
        return commit(context, proposal)
    if context.state.partitions.get(partition.name) is partition:
        postings = left_behind(context.faults, pod, node)
        context.decide(ProposalDropped(*names, problem, partition=partition.name, postings=postings))
        context.end_step()


def _overtaken(pod: Pod, node: Node) -> str | None:
    pinned_here = node.id in (pod.reserved_node, pod.spec.required_node)
    if pod.app.gone:
        return "the application was removed"
    if pod.gone:
        return "the ask was released"
    if pod.phase != "pending":
        return "the ask was placed by the resource manager"
    if not is_reachable(pod.app):
        return "its queue is no longer a leaf"
    if node.gone:
        return "the node was removed"
    if not node.schedulable and not pinned_here:
        return "the node was drained"
    if not has_room(pod, node):
        return "the node no longer has room"
    if not NodeSearch(node.partition).accepts(pod, node):
        return "its constraints no longer allow the node"
    return None
