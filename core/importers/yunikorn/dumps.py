"""A state dump, indexed for comparison with a history."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import SawSnapshot, Tally
from hindcast.core.importers.yunikorn.shim_cache import cached_pods, waiting_applications
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.model.resources import MAX_QUANTITY, Quantities
from hindcast.core.model.state import FINISHED
from hindcast.core.yunikorn.wire import ClusterInfo, Dump, DumpAllocation, DumpApp, DumpQueue

_READ_NS_PER_POD = 20_000  # generous: scheduling goes on while a dump is read
_USERS_OWN_KEYS = ("properties", "guaranteed", "max", "maxresources", "resourceweights")


class DumpView:
    """A dump, with its partitions as one. Its parts were read one after another, and may disagree."""

    def __init__(self, dump: Dump) -> None:
        self.partitions = [partition.name for partition in dump.partitions or ()]
        self.stamp_ns = dump.timestamp
        self.count = sum(p.total_containers for p in dump.partitions) if dump.partitions else None
        self.nodes = {node.node_id: node for group in dump.nodes or () for node in group.nodes_info or ()}
        self.queues: dict[str, DumpQueue] = {}
        for queue in _descend(sorted(dump.queues or (), key=lambda q: q.partition != DEFAULT_PARTITION)):
            first = self.queues.get(queue.queuename)
            self.queues[queue.queuename] = _added(first, queue) if first else queue
        self.apps: dict[str, DumpApp] = {}
        self.finished: dict[str, DumpApp] = {}
        for app in dump.applications or ():
            (self.finished if app.application_state in FINISHED else self.apps)[app.application_id] = app
        self.index_pods()
        self.read_by_ns = self.stamp_ns + _READ_NS_PER_POD * (len(self.allocations) + len(self.asks))
        cluster = next(iter(dump.cluster_info or ()), None)
        self.started_ns = cluster.start_time if cluster else 0
        self.version = version_in(cluster) if cluster else None
        cache = dump.rm_diagnostics.cache if dump.rm_diagnostics else None
        self.pods = cached_pods(cache) if cache else {}
        self.apps_with_waiting_pods = waiting_applications(cache) if cache else set()
        self.config = _config_text(dump.config or {})
        self.marks_preempted = any(held.preempted for held in self.allocations.values())

    def index_pods(self) -> None:
        self.allocations = _by_key((app, app.allocations) for app in self.apps.values())
        self.asks = _by_key((app, app.requests) for app in self.apps.values())
        self.listed = {
            held.allocation_key: (node.node_id, held)
            for node in self.nodes.values()
            for held in node.allocations or ()
        }

    def may_be_swapping(self, app_id: str) -> bool:
        """A dump omits a gang member whose swap awaits confirmation."""
        app = self.apps.get(app_id)
        return app is not None and any(held.placeholder for held in app.allocations or ())

    def in_flight(self, held: DumpAllocation) -> bool:
        """Whether a node's entry may be a gang member that replaces a placeholder on another node."""
        unclaimed = held.allocation_key not in self.allocations and not held.placeholder
        return unclaimed and bool(held.task_group_name) and self.may_be_swapping(held.application_id)

    def empty_since_ns(self, app_id: str) -> int | None:
        """When an application that has nothing left to run came to that."""
        live = self.apps.get(app_id)
        idle = live and live.application_state == "Completing" and not live.allocations
        app = live if idle else None if live else self.finished.get(app_id)
        return max(change.time for change in app.state_log) if app and app.state_log else None

    def changed_since(self, since_ns: int) -> set[str]:
        """The applications and pods whose own times show them to be that recent."""
        pods = (*self.asks.values(), *self.allocations.values(), *(held for _, held in self.listed.values()))
        names = {pod.allocation_key for pod in pods if max(pod.request_time, pod.allocation_time) >= since_ns}
        for name, app in (self.finished | self.apps).items():
            if max([app.submission_time, *(change.time for change in app.state_log or ())]) >= since_ns:
                names.add(name)
        return names


class EmptyDump(InputError):
    """It says nothing about the process before, and next to nothing about the one that wrote it."""


class SawDump(SawSnapshot):
    view: DumpView


def version_in(cluster: ClusterInfo) -> str | None:
    builds = cluster.rm_build_information
    return (builds[0].get("buildVersion") if builds else None) or None


def _descend(queues: Iterable[DumpQueue]) -> Iterator[DumpQueue]:
    for queue in queues:
        yield queue
        yield from _descend(queue.children or ())


def _added(first: DumpQueue, second: DumpQueue) -> DumpQueue:
    """The books of two partitions' queues of one path, with the limits of the first."""

    def total(book: str) -> Quantities:
        a, b = getattr(first, book) or {}, getattr(second, book) or {}
        return {name: a.get(name, 0) + b.get(name, 0) for name in a | b}

    return replace(
        first,
        is_leaf=first.is_leaf and second.is_leaf,
        running_apps=first.running_apps + second.running_apps,
        allocating_accepted_apps=(first.allocating_accepted_apps or [])
        + (second.allocating_accepted_apps or []),
        **{book: total(book) for book in ("allocated_resource", "pending_resource", "preempting_resource")},
    )


def _by_key(groups: Iterable[tuple[DumpApp, list[DumpAllocation] | None]]) -> dict[str, DumpAllocation]:
    found = {}
    for app, pods in groups:
        for pod in pods or ():
            pod.application_id = app.application_id
            found[pod.allocation_key] = pod
    return found


def _lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key.lower(): item if key.lower() in _USERS_OWN_KEYS else lowered
        for key, item in value.items()
        if (lowered := _lower_keys(item)) not in ({}, "", None)
    }


def _config_text(config: dict[str, Any]) -> str | None:
    """A dump holds queues.yaml under Go's field names. JSON is YAML, so only their case differs."""
    partitions = _lower_keys(config).get("partitions")
    return json.dumps({"partitions": partitions}, indent=1) if partitions else None


def read_dump(dump: Dump, origin: str, tally: Tally) -> list[SawDump]:
    if not 0 < dump.timestamp <= MAX_QUANTITY:
        raise InputError(f"{origin}: the state dump's timestamp {dump.timestamp} is not a time.")
    if not (dump.partitions or dump.nodes or dump.queues or dump.applications):
        raise EmptyDump(f"{origin}: the state dump is empty, as it is while the scheduler starts.")
    view = DumpView(dump)
    apps, nodes, queues = len(view.apps) + len(view.finished), len(view.nodes), len(view.queues)
    tally.used += apps + nodes + queues
    text = f"a state dump of {nodes} nodes, {queues} queues and {apps} applications"
    return [SawDump(dump.timestamp, origin, text, view)]
