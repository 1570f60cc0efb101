"""Submitting and removing applications."""

from hindcast.core.config.properties import queue_policy
from hindcast.core.model.books import levels
from hindcast.core.model.events.decisions import AppAdded, AppRemoved, AppStateChanged, QueueSet
from hindcast.core.model.events.requests import AddApp, RemoveApp
from hindcast.core.model.resources import SECOND_NS, to_ns
from hindcast.core.model.state import FINISHED, GROUP_CACHE_NS, App, Partition
from hindcast.core.model.tags import APP_CREATED, unix_seconds
from hindcast.core.scheduler import holding
from hindcast.core.scheduler.acl import identify
from hindcast.core.scheduler.app_states import in_key_order
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.placement import PlacementRefused, is_forced, place

DEFAULT_GANG_TIMEOUT_NS = 900 * SECOND_NS
SHORTEST_GANG_TIMEOUT_NS = 1_000_000


def add_app(context: DecisionContext, partition: Partition, request: AddApp) -> None:
    earlier = partition.apps.get(request.app)
    if earlier is not None and earlier.state not in FINISHED:
        return context.reject(request, f"application {request.app} already exists")
    identity = identify(request.user, request.groups, is_forced(request.tags))
    if isinstance(identity, str):
        return _turn_away(context, request, identity)
    user, groups = identity.user, identity.groups or _remembered_groups(context, identity.user)
    placed = place(partition.spec.rules, partition.queues, request.queue, user, groups, request.tags)
    if isinstance(placed, PlacementRefused):
        return _turn_away(context, request, placed.reason)
    for path, spec in placed.queues.items():
        if path not in partition.queues or partition.queues[path].spec != spec:
            context.decide(QueueSet(path, spec, partition=partition.name))
    if problem := _gang_problem(partition, placed.path, request):
        return _turn_away(context, request, problem)
    context.decide(
        AppAdded(
            request.app,
            placed.path,
            user,
            groups,
            groups_sent=bool(identity.groups),
            tags=request.tags,
            placeholder_ask=request.placeholder_ask or None,
            gang_style=request.gang_style,
            gang_timeout_ns=_gang_timeout_ns(context, request),
            partition=partition.name,
        )
    )


def _turn_away(context: DecisionContext, request: AddApp, reason: str) -> None:
    context.reject(request, reason)
    context.decide(AppAdded(request.app, user=request.user or None, partition=request.partition))
    context.decide(AppStateChanged(request.app, "Rejected", reason, partition=request.partition))


def _remembered_groups(context: DecisionContext, user: str) -> tuple[str, ...]:
    sent = context.state.sent_groups.get(user)
    return sent[0] if sent and context.now_ns - sent[1] < GROUP_CACHE_NS else (user,)


def _gang_problem(partition: Partition, leaf: str, request: AddApp) -> str | None:
    gang = request.placeholder_ask or {}
    if not any(gang.values()):
        return None
    if queue_policy(partition.queues[leaf].spec.properties).fair_apps:
        return f"{leaf} sorts applications fairly, so it cannot run a gang"
    for path in levels(leaf):
        maximum = partition.queues[path].spec.max_resources or {}
        if any(amount > maximum.get(name, amount) for name, amount in gang.items()):
            return f"the gang is larger than resources.max of {path}"
    return None


def _gang_timeout_ns(context: DecisionContext, request: AddApp) -> int:
    timeout_ns = to_ns(request.gang_timeout)
    if timeout_ns <= 0:
        timeout_ns = DEFAULT_GANG_TIMEOUT_NS
    if (created_s := unix_seconds(request.tags.get(APP_CREATED))) is None:
        return timeout_ns
    return max(SHORTEST_GANG_TIMEOUT_NS, timeout_ns - max(0, context.now_ns - created_s * SECOND_NS))


def remove_app(context: DecisionContext, partition: Partition, request: RemoveApp) -> None:
    app = partition.apps.get(request.app)
    if app is None:
        return context.ignore(request, f"application {request.app} does not exist")
    evict(context, app)


def evict(context: DecisionContext, app: App) -> None:
    for pod in in_key_order(app):
        holding.discard(context, pod, "STOPPED_BY_RM")
    context.decide(AppRemoved(app.id, partition=app.partition.name))
