"""Folding the life of asks and allocations."""

from msgspec.structs import replace

from hindcast.core.fold.holdings import count_for_owner, end_pod, end_reservation, post_pod
from hindcast.core.fold.kubernetes import with_description
from hindcast.core.fold.ledger import Ledger, folds
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.decisions import (
    Allocated,
    AskAdded,
    AskRemoved,
    CommitFailed,
    PodChanged,
    PreemptionTried,
    ProposalDropped,
    Proposed,
    Released,
    Releasing,
    Reserved,
    RolledBack,
    SwapCancelled,
    SwapStarted,
    Unreserved,
)
from hindcast.core.model.state import Phase, Pod, TaskGroup

_UNPLACED: tuple[Phase, ...] = ("pending", "replacing")
_CHANGEABLE = (
    *("resources", "priority", "task_group", "placeholder", "required_node", "originator"),
    *("namespace", "pod", "labels", "constraints", "terminating"),
)


def _find(ledger: Ledger, event: Event, key: str, phases: tuple[Phase, ...]) -> Pod | None:
    pod = ledger.partition(event).pods.get(key)
    if pod is not None and pod.phase in phases:
        return pod
    ledger.misfit(event, f"{key} is {pod.phase}" if pod else f"{key} has ended, or never existed")
    return None


def _task_group(pod: Pod) -> TaskGroup | None:
    spec = pod.spec
    if not spec.placeholder or spec.task_group is None:
        return None
    return pod.app.task_groups.setdefault(spec.task_group, TaskGroup(spec.resources))


def _change_phase(ledger: Ledger, pod: Pod, phase: Phase, node: str | None, partner: str | None) -> None:
    if pod.reserved_node is not None:
        end_reservation(ledger, pod)
    post_pod(ledger, pod, -1)
    pod.phase, pod.node, pod.partner, pod.releasing = phase, node, partner, None
    post_pod(ledger, pod, 1)


@folds(AskAdded)
def ask_added(ledger: Ledger, event: AskAdded) -> None:
    partition, state = ledger.partition(event), ledger.state
    app = partition.apps.get(event.app)
    if app is None:
        return ledger.misfit(event, f"application {event.app} does not exist")
    if event.key in partition.pods:
        return ledger.misfit(event, f"{event.key} already exists")
    created_ns = state.now_ns if event.created_ns is None else event.created_ns
    spec = with_description(state, event) if state.cluster.pods else event
    pod = Pod(app, spec, state.units.pack(event.resources), state.idx, created_ns)
    app.pods[event.key] = partition.pods[event.key] = pod
    if event.created_ns is not None:
        app.submitted_ns = min(app.submitted_ns, created_ns)
    if spec.constraints is not None:
        ledger.touched.constrained = True
    if event.placeholder and (group := _task_group(pod)):
        group.received += 1
    post_pod(ledger, pod, 1)


@folds(AskRemoved)
def ask_removed(ledger: Ledger, event: AskRemoved) -> None:
    if pod := _find(ledger, event, event.key, _UNPLACED):
        if group := _task_group(pod):
            group.timed_out += event.reason == "TIMEOUT"
            group.withdrawn += event.reason != "TIMEOUT"
        end_pod(ledger, pod)


@folds(PodChanged)
def pod_changed(ledger: Ledger, event: PodChanged) -> None:
    pod = _find(ledger, event, event.key, (*_UNPLACED, "allocated"))
    if pod is None:
        return
    node = pod.app.partition.nodes.get(pod.node or "")
    unscored, old_size, was_in_group = node.unscored if node else 0, pod.size, _task_group(pod)
    post_pod(ledger, pod, -1)
    given = {name: getattr(event, name) for name in _CHANGEABLE}
    pod.spec = replace(pod.spec, **{name: value for name, value in given.items() if value is not None})
    pod.size = ledger.state.units.pack(pod.spec.resources)
    ledger.touched.constrained |= event.constraints is not None
    if event.node is not None and pod.phase != "pending":
        pod.node = event.node
    post_pod(ledger, pod, 1)
    if node is not None and pod.phase == "allocated":
        node.unscored = unscored + pod.size - old_size
    if was_in_group is None and (group := _task_group(pod)):
        group.received += 1


@folds(Allocated)
def allocated(ledger: Ledger, event: Allocated) -> None:
    partition, state = ledger.partition(event), ledger.state
    partition.proposal = None
    if event.resources is not None and event.key not in partition.pods:
        ask = AskAdded(event.key, event.app, event.resources, recovered=True, partition=event.partition)
        ask_added(ledger, ask)
    pod = _find(ledger, event, event.key, _UNPLACED)
    if pod is None:
        return
    if pod.reserved_node is not None:
        end_reservation(ledger, pod)
    post_pod(ledger, pod, -1)
    pod.phase, pod.node, pod.partner = "allocated", event.node, None
    pod.placed_idx, pod.placed_ns = state.idx, state.now_ns
    charge = partition.charges.get(event.key)
    if charge is None or charge.spec.foreign or charge.spec.node != event.node:
        post_pod(ledger, pod, 1)
    else:
        del partition.charges[event.key]
        charge.gone = True
        ledger.touched.charges.append(charge)
        post_pod(ledger, pod, 1, on_node=False)
        listing = partition.nodes[charge.spec.node].allocated
        if listed := listing.entries.get(event.key):
            listing.entries[event.key] = replace(listed, app=pod.app.id)
        ledger.post_entry(listing, event.key, pod.app.id, pod.size - charge.size)
    if not pod.app.counted:
        count_for_owner(ledger, pod.app, True)


@folds(Releasing)
def releasing(ledger: Ledger, event: Releasing) -> None:
    pod = _find(ledger, event, event.key, ("allocated",))
    if pod is None:
        return
    if pod.releasing is not None:
        return ledger.misfit(event, f"{event.key} is already being released as {pod.releasing}")
    pod.releasing = event.reason
    ledger.touched.pods.append(pod)
    if event.reason == "PREEMPTED_BY_SCHEDULER":
        ledger.post(pod.app.queue_books("preempting"), pod.size)


@folds(Released)
def released(ledger: Ledger, event: Released) -> None:
    pod = _find(ledger, event, event.key, ("allocated",))
    if pod is None:
        return
    end_pod(ledger, pod)
    app = pod.app
    if pod.spec.placeholder:
        if group := _task_group(pod):
            group.replaced += event.reason == "PLACEHOLDER_REPLACED"
            group.timed_out += event.reason != "PLACEHOLDER_REPLACED"
        if app.placeholder.recorded or app.state == "Resuming":  # a gang that resumes still counts
            return
    if not app.allocated.recorded and not app.pending.recorded:
        count_for_owner(ledger, app, False)


@folds(RolledBack)
def rolled_back(ledger: Ledger, event: RolledBack) -> None:
    if pod := _find(ledger, event, event.key, ("allocated",)):
        _change_phase(ledger, pod, "pending", None, None)


@folds(SwapStarted)
def swap_started(ledger: Ledger, event: SwapStarted) -> None:
    pod = _find(ledger, event, event.key, ("pending",))
    placeholder = _find(ledger, event, event.placeholder, ("allocated",))
    if pod is None or placeholder is None:
        return
    if placeholder.releasing is not None:
        ledger.misfit(event, f"{placeholder.key} is already being released as {placeholder.releasing}")
    placeholder.releasing = placeholder.releasing or "PLACEHOLDER_REPLACED"
    placeholder.partner = pod.key
    ledger.touched.pods.append(placeholder)
    _change_phase(ledger, pod, "replacing", event.node, placeholder.key)


@folds(SwapCancelled)
def swap_cancelled(ledger: Ledger, event: SwapCancelled) -> None:
    if pod := _find(ledger, event, event.key, ("replacing",)):
        if placeholder := pod.app.pods.get(pod.partner or ""):
            placeholder.partner = None
            ledger.touched.pods.append(placeholder)
        _change_phase(ledger, pod, "pending", None, None)


@folds(Reserved)
def reserved(ledger: Ledger, event: Reserved) -> None:
    partition = ledger.partition(event)
    pod, node = _find(ledger, event, event.key, ("pending",)), partition.nodes.get(event.node)
    if pod is None:
        return
    if node is None:
        return ledger.misfit(event, f"node {event.node} does not exist")
    if pod.reserved_node is not None:
        return ledger.misfit(event, f"{event.key} has already reserved {pod.reserved_node}")
    pod.reserved_node, pod.reserved_idx, pod.reserved_ns = node.id, ledger.state.idx, ledger.state.now_ns
    node.reservations[event.key] = pod
    ledger.post((partition.reservations,), 1)
    ledger.touched.pods.append(pod)
    ledger.touched.nodes.append(node)


@folds(Unreserved)
def unreserved(ledger: Ledger, event: Unreserved) -> None:
    pod = ledger.partition(event).pods.get(event.key)
    if pod is None or pod.reserved_node != event.node:
        return ledger.misfit(event, f"{event.key} has no reservation on {event.node}")
    end_reservation(ledger, pod)


@folds(PreemptionTried)
def preemption_tried(ledger: Ledger, event: PreemptionTried) -> None:
    if pod := _find(ledger, event, event.key, ("pending",)):
        pod.preemption_tried_ns = ledger.state.now_ns
        pod.triggered_preemption |= event.triggered
        ledger.touched.pods.append(pod)


@folds(Proposed)
def proposed(ledger: Ledger, event: Proposed) -> None:
    ledger.partition(event).proposal = event


@folds(ProposalDropped)
def proposal_dropped(ledger: Ledger, event: ProposalDropped) -> None:
    ledger.partition(event).proposal = None


@folds(CommitFailed)
def commit_failed(ledger: Ledger, event: CommitFailed) -> None:
    ledger.partition(event).proposal = None
