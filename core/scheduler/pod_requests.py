"""Asks, recovered and foreign pods, resizes and releases."""

from msgspec.structs import replace

from hindcast.core.model.asks import as_recorded, foreign_as_recorded
from hindcast.core.model.events.decisions import NodeRefunded, PodChanged
from hindcast.core.model.events.requests import Ask, Foreign, Release
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import FINISHED, Partition, Pod
from hindcast.core.model.tags import FOREIGN
from hindcast.core.scheduler import app_states, holding
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.preemption import quota

_BAD_SIZE = "resources must be positive"


def _is_positive(resources: Quantities) -> bool:
    return any(resources.values()) and min(resources.values()) >= 0


def ask(context: DecisionContext, partition: Partition, request: Ask) -> None:
    if request.tags and FOREIGN in request.tags:
        return foreign(context, partition, request)
    app, known = partition.apps.get(request.app), partition.pods.get(request.key)
    if request.placeholder and not request.task_group:
        return context.ignore(request, "a placeholder needs a task group")
    if app is None or app.state in FINISHED:
        return context.reject(request, f"application {request.app} is not active")
    if request.node and request.node not in partition.nodes:
        return context.reject(request, f"node {request.node} does not exist")
    if not _is_positive(request.resources):
        return context.reject(request, _BAD_SIZE)
    if known is not None and known.app is app:
        return _update(context, known, request)
    if known is not None or request.key in partition.charges:
        return context.reject(request, f"the key {request.key} is in use outside {app.id}")
    if app.state == "Completing":
        holding.choose_group_again(context, app)
    added, lists = as_recorded(request), context.ask_lists
    if added.created_ns is not None and lists.goes_before_the_end(app, added.priority, added.created_ns):
        added = replace(added, ahead=True)
    context.decide(added)
    if app in lists:
        lists.add(partition.pods[request.key])
    if app.state != "Accepted" and (app.state == "New" or not request.node):
        app_states.advance(context, app, app_states.Trigger.ASKED)
    if request.node:
        _force(context, partition.pods[request.key], request.node)


def _force(context: DecisionContext, pod: Pod, node: str) -> None:
    holding.allocate(context, pod, node, "recovered")
    quota.set_deadlines(context, pod.app)


def _update(context: DecisionContext, pod: Pod, request: Ask) -> None:
    resized, spec = pod.size != context.state.units.pack(request.resources), pod.spec
    change = PodChanged(
        pod.key,
        pod.app.id,
        request.resources if resized else None,
        labels=None if request.labels == spec.labels else request.labels,
        constraints=None if request.constraints == spec.constraints else request.constraints,
        terminating=request.terminating and not spec.terminating or None,
        partition=request.partition,
    )
    if changed := change != PodChanged(pod.key, pod.app.id, partition=request.partition):
        context.decide(change)
    if request.node and pod.phase == "pending":
        _force(context, pod, request.node)
    elif not changed:
        context.ignore(request, "only a known pod's size, labels and constraints can change")
    elif resized and pod.phase == "allocated":
        quota.set_deadlines(context, pod.app)


def foreign(context: DecisionContext, partition: Partition, request: Foreign | Ask) -> None:
    known = partition.charges.get(request.key)
    if not request.node or request.node not in partition.nodes:
        return context.reject(request, f"node {request.node} does not exist")
    if not _is_positive(request.resources):
        return context.reject(request, _BAD_SIZE)
    if request.key in partition.pods:
        return context.reject(request, f"the key {request.key} belongs to an application")
    pod = as_recorded(request) if isinstance(request, Ask) else request
    context.decide(foreign_as_recorded(pod, known.spec.node if known else request.node))


def release(context: DecisionContext, partition: Partition, request: Release) -> None:
    if not request.app:
        charge = partition.charges.get(request.key or "")
        if charge is None or not charge.spec.foreign:
            return context.ignore(request, "there is no such foreign pod")
        return context.decide(NodeRefunded(charge.spec.key, charge.spec.node, partition=partition.name))
    app = partition.apps.get(request.app)
    if app is None:
        return context.ignore(request, f"application {request.app} does not exist")
    if request.key:
        pods = [app.pods[request.key]] if request.key in app.pods else []
    else:
        pods = sorted(app_states.in_key_order(app), key=lambda pod: pod.phase == "allocated")
    before = context.state.idx
    for pod in pods:
        if not pod.gone:
            _release_pod(context, pod, request)
    if context.state.idx == before:
        context.ignore(request, "there is nothing to release")


def _release_pod(context: DecisionContext, pod: Pod, request: Release) -> None:
    reason = request.reason
    if pod.phase != "allocated":
        # These two are about allocations, so they cannot cancel an ask.
        if reason not in ("TIMEOUT", "SCHEDULING_FAILED_ON_RM"):
            holding.end(context, pod, reason)
    elif reason == "SCHEDULING_FAILED_ON_RM" and pod.releasing is None:
        holding.roll_back(context, pod)
    elif reason == "PLACEHOLDER_REPLACED" and (replacement := holding.partner_of(pod)):
        holding.finish_swap(context, pod, replacement)
    else:
        holding.end(context, pod, reason)
