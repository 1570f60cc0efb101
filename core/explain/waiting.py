"""Every pod that waits, with its reason."""

from collections.abc import Iterator
from functools import cache, partial

from msgspec import Struct

from hindcast.core.explain import holds, remarks, yarn
from hindcast.core.explain.answers import WaitingReason
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.deadlocks import Deadlocks
from hindcast.core.explain.reasons import reason_for
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.resources import SECOND_NS

__all__ = ["HEADINGS", "WaitingPod", "reason_for", "waiting_pods"]

# For a person, in the order in which the reasons are tested.
HEADINGS: dict[WaitingReason, str] = {
    "scheduling_gate": "Held by a scheduling gate",
    "volume": "A volume is not ready",
    "rejected": "Rejected",
    "unsupported": "Needs a feature that is not implemented",
    "bind_failed": "Binding failed",
    "binding": "Placed, but not yet bound",
    "gang": "The gang is not complete",
    "other_scheduler": "Left to another scheduler",
    "not_a_leaf": "In a queue that is no longer a leaf",
    "no_nodes": "The cluster has no nodes",
    "master_limit": "The limit on application masters is reached",
    "master_starting": "Its master has not registered",
    "max_applications": "The queue runs as many applications as it may",
    "user_limit": "The user's limit is reached",
    "group_limit": "The group's limit is reached",
    "queue_max": "The queue's maximum is reached",
    "too_large": "Too large for any node",
    "constraints": "Constraints rule out every node",
    "reserved": "A node is reserved",
    "no_room": "No node has room",
    "back_off": "The application is backing off",
    "its_turn": "About to be placed",
    "unknown": "The log does not show why",
}


class WaitingPod(Struct, frozen=True, kw_only=True):
    namespace: str | None
    pod: str | None
    alloc_key: str
    app_id: str | None
    queue: str | None
    partition: str
    seconds: float  # since it was created
    reason: WaitingReason
    detail: str
    said: str | None = None  # the scheduler's own latest words, where a source has them
    leak: bool = False  # a leak is what holds it
    violations: list[int] = []  # the ids of that leak's violations
    deadlock: bool = False


def waiting_pods(context: ExplainContext) -> list[WaitingPod]:
    """By reason, and then the longest wait first."""
    order = list(HEADINGS)
    rows = [
        *_asks(context),
        *_accepted(context),
        *(_unsent(context, real) for real in holds.unsent_pods(context)),
    ]
    return sorted(rows, key=lambda row: (order.index(row.reason), -row.seconds, row.alloc_key))


def _asks(context: ExplainContext) -> Iterator[WaitingPod]:
    state, deadlocks = context.state, cache(partial(Deadlocks, context))
    for partition in state.partitions.values():
        for pod in partition.pods.values():
            if not holds.waits(context, pod):
                continue
            why, real = reason_for(context, pod), state.cluster.pods.get(pod.key)
            named = real.seen if real and real.seen.pod else pod.spec
            yield WaitingPod(
                namespace=named.namespace,
                pod=named.pod,
                alloc_key=pod.key,
                app_id=pod.app.id,
                queue=pod.app.queue,
                partition=partition.name,
                seconds=(state.now_ns - holds.created_ns(context, pod)) / SECOND_NS,
                reason=why.reason,
                detail=why.detail,
                said=remarks.last_words(context, pod) if state.imported else None,
                leak=bool(why.leaks),
                violations=[violation.id for violation in why.leaks],
                deadlock=deadlocks(partition).holds(pod),
            )


def _accepted(context: ExplainContext) -> Iterator[WaitingPod]:
    """YARN logs no requests, so an application stands for its master."""
    for partition in context.state.partitions.values() if context.is_yarn else ():
        for app in partition.apps.values():
            if yarn.waits_for_master(context, app):
                wait = yarn.wait_of(context, app)
                yield WaitingPod(
                    namespace=None,
                    pod=None,
                    alloc_key=app.id,
                    app_id=app.id,
                    queue=app.queue,
                    partition=partition.name,
                    seconds=wait.waited_ns / SECOND_NS,
                    reason=wait.reason,
                    detail=wait.reasons[0].text,
                )


def _unsent(context: ExplainContext, real: ClusterPod) -> WaitingPod:
    seen, app, why = real.seen, context.app_of(real), reason_for(context, real)
    return WaitingPod(
        namespace=seen.namespace,
        pod=seen.pod,
        alloc_key=seen.key,
        app_id=seen.app,
        queue=app.queue if app else seen.queue,
        partition=seen.partition,
        seconds=holds.waited_ns(context, real) / SECOND_NS,
        reason=why.reason,
        detail=why.detail,
        said=None if seen.hold else seen.detail or None,
    )
