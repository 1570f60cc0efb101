"""The built-in resource manager. It confirms releases, ends pods that have a duration, and tells a
restarted scheduler what it forgot. It keeps no facts of its own, so a continued run needs none.
"""

import heapq
from collections.abc import Iterator
from sys import intern

from msgspec.structs import replace

from hindcast.core.fold import Touched
from hindcast.core.model.asks import as_requested, foreign_as_requested
from hindcast.core.model.events.base import Request
from hindcast.core.model.events.requests import AddApp, AddNode, Ask, Release, SetNamespace
from hindcast.core.model.heap import PrunedHeap
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import FINISHED, App, Pod, State
from hindcast.core.model.tags import APP_CREATED, FORCE_CREATE
from hindcast.core.scheduler.context import NEVER


class BuiltinShim:
    def __init__(self, state: State) -> None:
        self._state = state
        self._unconfirmed: set[Pod] = set()
        self._endings = PrunedHeap(_is_still_running)
        self._last_placed_idx = 0
        pods = [pod for partition in state.partitions.values() for pod in partition.pods.values()]
        self.follow(Touched(pods=sorted(pods, key=lambda pod: pod.placed_idx)))

    def follow(self, touched: Touched) -> None:
        for pod in touched.pods:
            if pod.releasing is not None:
                (self._unconfirmed.discard if pod.gone else self._unconfirmed.add)(pod)
            if pod.placed_idx > self._last_placed_idx:
                self._last_placed_idx = pod.placed_idx
                if (duration_ns := pod.spec.duration_ns) is not None:
                    self._endings.push((pod.placed_ns + duration_ns, pod.placed_idx, pod))

    def next_ending_ns(self) -> float:
        return ending[0] if (ending := self._endings.first()) else NEVER

    def endings(self, now_ns: int) -> Iterator[Release]:
        while self.next_ending_ns() <= now_ns:
            pod = heapq.heappop(self._endings)[2]
            yield Release(pod.app.id, pod.spec.key, partition=pod.app.partition.name, sender="manager")

    def confirmations(self) -> Iterator[Release]:
        for pod in sorted(self._unconfirmed, key=lambda pod: (pod.key, pod.app.partition.name)):
            if pod.releasing is not None and not pod.gone:
                yield Release(
                    pod.app.id, pod.key, pod.releasing, partition=pod.app.partition.name, sender="manager"
                )

    def recovery(self, now_ns: int) -> list[Request]:
        """What it would send to a scheduler that restarted now. Pods being released are left to end."""
        requests: list[Request] = []
        for name, partition in sorted(self._state.partitions.items()):
            cluster: list[Request] = [
                *(SetNamespace(namespace, labels) for namespace, labels in partition.namespaces.items()),
                *(
                    AddNode(node.id, node.capacity or {}, node.attributes, not node.schedulable, node.taints)
                    for node in partition.nodes.values()
                ),
                *(
                    foreign_as_requested(each.spec)
                    for each in partition.charges.values()
                    if each.spec.foreign
                ),
            ]
            requests += [replace(request, partition=name, sender="manager") for request in cluster]
            apps = [
                app for app in partition.apps.values() if app.state not in FINISHED and app.state != "Failing"
            ]
            kept = {
                app
                for app in apps
                if app.state == "New" or any(not pod.releasing for pod in app.pods.values())
            }
            requests += [_resubmit(app) for app in apps if app in kept]
            pods = [pod for pod in partition.pods.values() if pod.app in kept and pod.releasing is None]
            requests += [
                _resend(pod, now_ns) for pod in sorted(pods, key=lambda pod: pod.phase != "allocated")
            ]
        return requests


def _is_still_running(ending: tuple[int, int, Pod]) -> bool:
    _, placed_idx, pod = ending
    return not pod.gone and pod.phase == "allocated" and pod.placed_idx == placed_idx


def _resubmit(app: App) -> AddApp:
    spec = app.spec
    tags = {name: value for name, value in spec.tags.items() if name != APP_CREATED}
    if any(pod.phase == "allocated" for pod in app.pods.values()):
        tags[FORCE_CREATE] = "true"  # running pods must be accounted for, even if their queue has gone
    # Interned, because msgspec omits a default by identity, and a continued run must log the same bytes.
    return AddApp(
        app.id,
        app.queue or "",
        intern(app.user or ""),
        spec.groups if spec.groups_sent else (),
        tags,
        spec.placeholder_ask,
        intern(spec.gang_style or "Soft"),
        (spec.gang_timeout_ns or 0) / SECOND_NS,
        partition=app.partition.name,
        sender="manager",
    )


def _resend(pod: Pod, now_ns: int) -> Ask:
    spec, node = pod.spec, pod.node if pod.phase == "allocated" else None
    if pod.phase == "allocated" and spec.duration_ns is not None:
        spec = replace(spec, duration_ns=spec.duration_ns - (now_ns - pod.placed_ns))
    return replace(as_requested(spec), node=node, partition=pod.app.partition.name, sender="manager")
