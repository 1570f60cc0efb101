"""Applications."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import FINISHED, RUNNING, App, Partition
from hindcast.core.scheduler.ordering import NO_PRIORITY
from hindcast.core.yunikorn.rest import pods
from hindcast.core.yunikorn.rest.fields import Json, present

Listing = Literal["active", "rejected", "completed"]
_NEVER_STARTED_MS = -62135596800000  # Go's zero time


class StateChange(NamedTuple):
    at_ns: int
    state: str
    reason: str | None


StateLogs = Mapping[App, Sequence[StateChange]]  # the state itself keeps only each application's last


def listing_of(app: App) -> Listing:
    if app.state == "Rejected":
        return "rejected"
    return "completed" if app.state in FINISHED else "active"


def listed(partition: Partition, listing: Listing) -> list[App]:
    return [app for app in partition.apps.values() if listing_of(app) == listing]


def highest_priority(app: App) -> int:
    return max((p.spec.priority for p in app.pods.values() if p.phase == "pending"), default=NO_PRIORITY)


def application(app: App, state_logs: StateLogs) -> Json:
    partition, unpack, held = app.partition, app.partition.units.unpack, app.pods.values()
    changes = state_logs.get(app, ())
    starts_ms = (change.at_ns // 10**6 for change in changes if change.state in RUNNING)
    reservations = [pod.key for pod in held if pod.reserved_node]
    backoff = partition.timers.get(("backoff", app.id))
    always = {"applicationID": app.id, "partition": partition.name, "queueName": app.queue or ""}
    return (always | {"resourceHistory": {}}) | present(
        usedResource=unpack(app.allocated.recorded),
        pendingResource=unpack(app.pending.recorded),
        submissionTime=app.submitted_ns,
        finishedTime=app.state in FINISHED and app.state_since_ns,
        requests=[pods.ask(pod) for pod in held if pod.phase == "pending"],
        allocations=[pods.allocation(pod) for pod in held if pod.phase == "allocated"],
        applicationState=app.state,
        user=app.user,
        groups=list(app.spec.groups),
        rejectedMessage=next((change.reason for change in changes if change.state == "Rejected"), None),
        stateLog=[present(time=change.at_ns, applicationState=change.state) for change in changes],
        placeholderData=[
            present(
                taskGroupName=name,
                count=group.received,
                minResource=group.size,
                replaced=group.replaced,
                timedout=group.timed_out,
            )
            for name, group in app.task_groups.items()
        ],
        hasReserved=bool(reservations),
        reservations=reservations,
        maxRequestPriority=highest_priority(app),
        startTime=next(starts_ms, _NEVER_STARTED_MS),
        backoffDeadline=backoff and _rfc3339(backoff.due_ns),
    )


def _rfc3339(at_ns: int) -> str:
    seconds, fraction = divmod(at_ns, SECOND_NS)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{fraction:09}Z"
