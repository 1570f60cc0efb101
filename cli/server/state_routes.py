"""YuniKorn's routes that show a state, each at any moment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, get_args

import yaml
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hindcast.cli.server.replies import JSON, json_reply, position, reply, service_of
from hindcast.core.errors import InputError
from hindcast.core.model.events.base import AppState
from hindcast.core.model.state import FINISHED, App, Partition, Queue
from hindcast.core.yunikorn.rest import apps, cluster, config, health, nodes, queues, usage
from hindcast.core.yunikorn.rest.fields import Json
from hindcast.store.log.reader import Log
from hindcast.store.service.state_cache import CachedState

T = TypeVar("T")

ROUTES: list[Route] = []
_PARTITION = "/ws/v1/partition/{partition}"
_QUEUE = _PARTITION + "/queue/{queue:path}"
_ACTIVE_STATES = [state.lower() for state in get_args(AppState) if state not in FINISHED]


def _found(thing: T | None, kind: str) -> T:
    if thing is None:
        raise HTTPException(404, f"{kind} not found")
    return thing


@dataclass(frozen=True, slots=True)
class StateRequest:
    """A request, and the state that it is about."""

    request: Request
    cached: CachedState
    log: Log

    def __getitem__(self, name: str) -> str:
        return str(self.request.path_params[name])

    @property
    def partition(self) -> Partition:
        return _found(self.cached.state.partitions.get(self["partition"]), "Partition")

    @property
    def queue(self) -> Queue:
        known = self.partition.queues
        return _found(known.get(self["queue"]) or known.get(self["queue"].lower()), "Queue")

    def active_apps(self) -> list[App]:
        """In the queue, if the path names one, and in the state, if the query does."""
        found = apps.listed(self.partition, "active")
        if "queue" in self.request.path_params:
            path = self.queue.path
            found = [app for app in found if app.queue == path]
        if status := self.request.query_params.get("status", "").lower():
            if status not in _ACTIVE_STATES:
                raise InputError(f"status: expected one of {', '.join(_ACTIVE_STATES)}.")
            found = [app for app in found if app.state.lower() == status]
        return found

    def describe(self, chosen: list[App]) -> list[Json]:
        state_logs = self.cached.state_logs(self.log)
        return [apps.application(app, state_logs) for app in chosen]


StateRoute = Callable[[StateRequest], object]


def shows(*paths: str) -> Callable[[StateRoute], StateRoute]:
    def register(answer: StateRoute) -> StateRoute:
        def endpoint(request: Request) -> Response:
            with service_of(request).states.at(position(request, "at")) as (cached, log):
                shown = answer(StateRequest(request, cached, log))
                response = shown if isinstance(shown, Response) else json_reply(shown)
                response.headers["Hindcast-Index"] = str(cached.state.idx)
                return response

        ROUTES.extend(Route(path, endpoint) for path in paths)
        return answer

    return register


@shows("/ws/v1/partitions")
def partitions(asked: StateRequest) -> object:
    return [cluster.partition_info(partition) for partition in asked.cached.state.partitions.values()]


@shows("/ws/v1/clusters")
def clusters(asked: StateRequest) -> object:
    return cluster.clusters(asked.cached.state, asked.cached.started_ns(asked.log))


@shows(_PARTITION + "/queues")
def all_queues(asked: StateRequest) -> object:
    return queues.queue_tree(_found(asked.partition.queues.get("root"), "Queue"))


@shows(_PARTITION + "/nodes")
def all_nodes(asked: StateRequest) -> object:
    return nodes.nodes(asked.partition)


@shows(_PARTITION + "/node/{node:path}")
def one_node(asked: StateRequest) -> object:
    return nodes.nodes(asked.partition, [_found(asked.partition.nodes.get(asked["node"]), "Node")])[0]


@shows(_PARTITION + "/applications/{listing}")
def applications(asked: StateRequest) -> object:
    match asked["listing"].lower():
        case "active":
            return asked.describe(asked.active_apps())
        case "rejected" | "completed" as listing:
            return asked.describe(apps.listed(asked.partition, listing))
    raise InputError("applications are listed as active, rejected or completed.")


@shows(_QUEUE + "/applications", _QUEUE + "/applications/{listing}")
def queue_applications(asked: StateRequest) -> object:
    if asked.request.path_params.get("listing", "active").lower() != "active":
        raise InputError("a queue lists only its active applications.")
    return asked.describe(asked.active_apps())


@shows(_PARTITION + "/application/{app:path}", _QUEUE + "/application/{app:path}")
def one_application(asked: StateRequest) -> object:
    app = next((app for app in asked.active_apps() if app.id == asked["app"]), None)
    return asked.describe([_found(app, "Application")])[0]


@shows(_QUEUE)  # after the longer paths, since a queue's name may hold a slash
def one_queue(asked: StateRequest) -> object:
    return queues.queue_tree(asked.queue, subtree="subtree" in asked.request.query_params)


def _show_usage(scope: usage.Owner) -> None:
    @shows(f"{_PARTITION}/usage/{scope}s")
    def everyone(asked: StateRequest) -> object:
        return list(usage.usage(asked.partition, scope).values())

    @shows(f"{_PARTITION}/usage/{scope}/{{name:path}}")
    def one(asked: StateRequest) -> object:
        return _found(usage.usage(asked.partition, scope).get(asked["name"]), scope.capitalize())


_show_usage("user")
_show_usage("group")


@shows(_PARTITION + "/placementrules")
def placement_rules(asked: StateRequest) -> object:
    return config.placement_rules(asked.partition)


@shows("/ws/v1/scheduler/healthcheck")
def healthcheck(asked: StateRequest) -> object:
    return health.health(asked.cached.history.checker.violations)


@shows("/ws/v1/scheduler/node-utilizations")
def node_utilizations(asked: StateRequest) -> object:
    return [nodes.utilizations(partition) for partition in asked.cached.state.partitions.values()]


@shows("/ws/v1/config")
def configuration(asked: StateRequest) -> object:
    as_json = JSON in asked.request.headers.get("accept", "")
    document = config.configuration(_found(asked.cached.state.config, "Configuration"), go_names=as_json)
    return (
        document
        if as_json
        else reply(yaml.safe_dump(document, sort_keys=False).encode(), "application/x-yaml")
    )


@shows("/debug/fullstatedump", "/ws/v1/fullstatedump")
def state_dump(asked: StateRequest) -> object:
    cached, scheduler = asked.cached, service_of(asked.request).scheduler
    now_ns = cached.state.now_ns
    # A quiet scheduler's state still holds now, and a reader trusts only what has been at rest a while.
    if scheduler is not None and "at" not in asked.request.query_params:
        now_ns = max(now_ns, scheduler.unchanged_until_ns(cached.state.idx))
    return cluster.state_dump(
        cached.state, cached.state_logs(asked.log), cached.started_ns(asked.log), now_ns
    )
