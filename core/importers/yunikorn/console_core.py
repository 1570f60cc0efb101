"""What each line of YuniKorn's core says.

A reader makes a source event of the line's fields, or returns None if the line only prepares
or repeats another. Releases are logged as a request and then as what was done, so `Context` carries
the request over to the line that confirms it.
"""

import re

from hindcast.core.importers.source_events import (
    NODE_REMOVED,
    PREEMPTED,
    REPLACED,
    STOPPED,
    TIMEOUT,
    Place,
    SawAllocated,
    SawAppAdded,
    SawAppEnded,
    SawAppRejected,
    SawAppRemoved,
    SawAppState,
    SawAsk,
    SawAskRemoved,
    SawCommitAbandoned,
    SawCommitFailed,
    SawGangTimeout,
    SawNodeAdded,
    SawNodeCharged,
    SawNodeCredited,
    SawNodeRemoved,
    SawNodeRemoving,
    SawNote,
    SawQueueAdded,
    SawQueueRemoved,
    SawReleased,
    SawReleaseMissNode,
    SawReleasing,
    SawReserved,
    SawResized,
    SawStart,
    SawSwapDecided,
    SawSwapped,
    SawSwapReversed,
    SawUnreserved,
)
from hindcast.core.importers.yunikorn.console_fields import Context, Fields, RareFields, reads
from hindcast.core.importers.yunikorn.console_format import quantities
from hindcast.core.importers.yunikorn.health import SawFailedCheck
from hindcast.core.model.events.notes import SlotNote, Topic
from hindcast.core.yunikorn.wire import HealthCheck

_KEY_IN_TEXT = re.compile(r"allocationKey[= ]([^,]+)")
_SIZE_IN_TEXT = re.compile(r"allocation \((map\[[^]]*])\)")
_QUEUE_IN_TEXT = re.compile(r"queue '([^']+)'")


def _key(id_1_5: str) -> str:
    return id_1_5.removesuffix("-0")  # a recovered allocation has no suffix


def _partition(f: RareFields) -> str:
    return f.partition_name.rpartition("]")[2]  # written `[cluster]name`


def _named(f: Fields) -> str:
    """The key, or in 1.4 the UUID that the timeline knows as its alias."""
    return f.key or f.id_1_4 or _key(f.id_1_5)


@reads("", "ServiceContext start all services")
def _started(at: Place, f: Fields, context: Context) -> SawStart:
    context.total = {}
    return SawStart(*at)


@reads("queue_name", "configured queue added to scheduler")
def _queue_added(at: Place, f: RareFields, context: Context) -> SawQueueAdded:
    return SawQueueAdded(*at, f.queue_name, dynamic=False)


@reads("queue_name", "dynamic queue added to scheduler")
def _dynamic_queue_added(at: Place, f: RareFields, context: Context) -> SawQueueAdded:
    return SawQueueAdded(*at, f.queue_name, dynamic=True)


@reads("", "removing queue")
def _queue_removed(at: Place, f: RareFields, context: Context) -> SawQueueRemoved | None:
    # The same message, at DEBUG and with other fields, only announces an attempt.
    return SawQueueRemoved(*at, f.queue) if f.queue else None


@reads("total_before", "updating root queue max resources")
def _capacity_changing(at: Place, f: RareFields, context: Context) -> None:
    context.total = quantities(f.total_before)


@reads("node_id total", "Updated available resources from added node")
def _node_added(at: Place, f: RareFields, context: Context) -> SawNodeAdded:
    size = None
    if (before := context.total) is not None:
        grown = ((name, value - before.get(name, 0)) for name, value in quantities(f.total).items())
        size = {name: value for name, value in grown if value > 0}
    context.total = None
    return SawNodeAdded(*at, f.node_id, size, _partition(f))


@reads("node_id", "Removing node from partition", "removing node from partition")
def _node_removing(at: Place, f: Fields, context: Context) -> SawNodeRemoving:
    return SawNodeRemoving(*at, f.node_id)


@reads("node_id", "Updated available resources from removed node")
def _node_removed(at: Place, f: Fields, context: Context) -> SawNodeRemoved:
    return SawNodeRemoved(*at, f.node_id)


@reads("application", "Added application to partition")
def _app_added(at: Place, f: RareFields, context: Context) -> SawAppAdded:
    return SawAppAdded(*at, f.application, f.placed_queue, partition=_partition(f))


@reads("application", "Application removed from partition")
def _app_removed(at: Place, f: RareFields, context: Context) -> SawAppRemoved:
    return SawAppRemoved(*at, f.application)


@reads("app destination", "Application state transition")
def _app_state(at: Place, f: Fields, context: Context) -> SawAppState:
    return SawAppState(*at, f.app, f.destination)


@reads("app", "Removing terminated application from the application list")
def _app_ended(at: Place, f: RareFields, context: Context) -> SawAppEnded:
    return SawAppEnded(*at, f.app, f.status)


@reads(
    "application",
    "Failed to add application to partition (placement rejected)",
    "Failed to add application to partition (user rejected)",
    "Failed to add application to non existing partition",
)
def _app_rejected(at: Place, f: RareFields, context: Context) -> SawAppRejected:
    return SawAppRejected(*at, f.application, f.error or f"there is no partition {f.partition_name}")


@reads(
    "gang",
    "Placeholder timeout, releasing asks and placeholders",
    "Placeholder timeout, releasing placeholders",
    "Placeholder timeout, releasing allocated and pending placeholders",
    "Placeholder timeout, releasing allocated placeholders",
    "application is getting timed out, releasing allocated placeholders",
)
def _gang_timed_out(at: Place, f: RareFields, context: Context) -> SawGangTimeout:
    return SawGangTimeout(*at, f.gang, f.style)


@reads("app ask pending", "ask added successfully to application")
def _asked(at: Place, f: Fields, context: Context) -> SawAsk:
    return SawAsk(*at, f.ask, f.app, "", quantities(f.pending), f.user, f.placeholder)


@reads("app ask", "ask removed successfully from application")
def _ask_removed(at: Place, f: Fields, context: Context) -> SawAskRemoved | None:
    return None if f.ask and f.ask == context.confirmed else SawAskRemoved(*at, f.ask, f.app)


@reads("node", "reservation added successfully")
def _reserved(at: Place, f: RareFields, context: Context) -> SawReserved:
    return SawReserved(*at, f.alloc or f.ask, f.app or f.reserving_app, f.node)


@reads("node", "reservation removed successfully")
def _unreserved(at: Place, f: RareFields, context: Context) -> SawUnreserved:
    return SawUnreserved(*at, f.alloc or f.ask, f.app or f.reserving_app, f.node)


@reads("app key size target", "node allocation processed")
def _node_charged(at: Place, f: Fields, context: Context) -> SawNodeCharged:
    return SawNodeCharged(*at, f.key, f.app, f.target, quantities(f.size), foreign=not f.app)


@reads("app key size target", "scheduler allocation processed")
def _allocated(at: Place, f: Fields, context: Context) -> SawAllocated:
    return SawAllocated(*at, f.key, f.app, f.target, quantities(f.size), f.placeholder, f.uuid)


@reads("app", "added existing allocation", "external allocation placed", "recovered allocation")
def _recovered(at: Place, f: RareFields, context: Context) -> SawAllocated:
    key, alias = f.key or f.recovered_key, f.recovered_id_1_4
    return SawAllocated(*at, key, f.app, placeholder=f.placeholder, alias=alias, recovered=True)


@reads(
    "app alloc updated",
    "updated allocated resources for application",
    "updated pending resources for application",
)
def _resized(at: Place, f: RareFields, context: Context) -> SawResized:
    return SawResized(*at, f.alloc, f.app, size=quantities(f.updated))


@reads("app", "removing allocation from application", "remove all allocations")
def _release_requested(at: Place, f: Fields, context: Context) -> None:
    context.request, context.confirmed = (f.app, _named(f), f.termination or STOPPED), ""


@reads("app", "replacing placeholder allocation")
def _swap_requested(at: Place, f: Fields, context: Context) -> None:
    context.request, context.confirmed = (f.app, _named(f), REPLACED), ""


@reads("key target", "node allocation removed")
def _node_credited(at: Place, f: Fields, context: Context) -> SawNodeCredited | SawReleased | None:
    _, key, termination = context.request
    if key != f.key:
        return SawNodeCredited(*at, f.key, f.app, f.target)
    if termination == REPLACED:
        return None  # the swap's own line follows
    context.confirmed = key
    return SawReleased(*at, key, f.app, f.target, termination, node_too=True)


@reads("node_id", "removing allocation from node")
def _released(at: Place, f: Fields, context: Context) -> SawReleased | None:
    key = _named(f)
    if key == context.confirmed:
        return None
    app, requested, termination = context.request
    if requested not in (key, ""):
        app = termination = ""
    return SawReleased(*at, key, app, f.node_id, termination, node_too=True)


@reads("node_id", "node removal: allocation removed", "allocation removed from node")
def _released_with_node(at: Place, f: RareFields, context: Context) -> SawReleased:
    in_text = _KEY_IN_TEXT.search(f.allocation)
    key = in_text[1] if in_text else _named(f)
    return SawReleased(*at, key, f.app, f.node_id, NODE_REMOVED, node_too=True)


@reads("app", "node not found while releasing allocation", "unknown node: not found in active node list")
def _release_missed_node(at: Place, f: Fields, context: Context) -> SawReleaseMissNode:
    _, requested, termination = context.request
    key = _named(f)
    return SawReleaseMissNode(*at, key, f.app, f.node_id, termination if key == requested else "")


@reads("app key", "scheduler replace placeholder processed")
def _swap_decided(at: Place, f: RareFields, context: Context) -> SawSwapDecided:
    placeholder = f.released_key or f.released_1_4 or _key(f.released_1_5)
    return SawSwapDecided(*at, f.key, f.app, placeholder_key=placeholder, alias=f.uuid)


@reads("app key size target placeholder_key", "node allocation replaced")
def _swapped_in_place(at: Place, f: RareFields, context: Context) -> SawSwapped:
    size, context.confirmed = quantities(f.size), f.placeholder_key
    return SawSwapped(*at, f.key, f.app, f.target, f.placeholder_key, size)


@reads("real_node", "replacing placeholder allocation on node")
def _swapped(at: Place, f: RareFields, context: Context) -> SawSwapped | None:
    placeholder = _named(f)
    return None if placeholder == context.confirmed else SawSwapped(*at, "", "", f.real_node, placeholder)


@reads("replacement_node", "allocation removed from node and replacement confirmed")
def _swapped_with_node(at: Place, f: RareFields, context: Context) -> SawSwapped:
    key = f.real_key or f.real_1_4 or _key(f.real_1_5)
    return SawSwapped(*at, key, node=f.replacement_node, placeholder_key=_named(f))


@reads("app key", "inflight placeholder replacement reversed due to node removal")
def _swap_reversed(at: Place, f: Fields, context: Context) -> SawSwapReversed:
    return SawSwapReversed(*at, f.key, f.app)


@reads("victim", "Preempting task")
def _preempting(at: Place, f: RareFields, context: Context) -> SawReleasing:
    return SawReleasing(*at, f.victim, f.victim_app, termination=PREEMPTED, preemptor=f.preemptor)


@reads("key", "Preempting victim for quota change preemption")
def _preempting_for_quota(at: Place, f: RareFields, context: Context) -> SawReleasing:
    return SawReleasing(*at, f.key, f.application, termination=PREEMPTED)


@reads("requested", "releasing placeholder: real allocation is larger than placeholder")
def _member_too_large(at: Place, f: RareFields, context: Context) -> SawReleasing:
    how = f"a gang member asks for {f.requested}, more than its placeholder's {f.placeholder_size}"
    return SawReleasing(*at, f.placeholder_key or f.placeholder_id, termination=TIMEOUT, too_large=how)


@reads(
    "app",
    "Application was removed while allocating",
    "Target node was removed while allocating",
    "Node was removed while allocating",
)
def _commit_abandoned(at: Place, f: Fields, context: Context) -> SawCommitAbandoned:
    return SawCommitAbandoned(*at, f.app, f.node_id)


@reads("error", "queue update failed unexpectedly")
def _commit_failed(at: Place, f: RareFields, context: Context) -> SawCommitFailed:
    queue, size = _QUEUE_IN_TEXT.search(f.error), _SIZE_IN_TEXT.match(f.error)
    return SawCommitFailed(*at, queue[1] if queue else "", f.error, quantities(size[1]) if size else None)


@reads(
    "application error",
    "Invalid ask add requested by shim",
    "Invalid allocation add requested by shim",
    "Invalid allocation update requested by shim",
    explains=True,
)
def _ask_rejected(at: Place, f: RareFields, context: Context) -> SawNote:
    return SawNote(*at, f.key or f.refused_key, f.application, topic=Topic.REJECTED, says=f.error)


@reads("app", "Maximum number of running applications reached the queue limit", explains=True)
def _no_queue_slot(at: Place, f: Fields, context: Context) -> SawNote:
    return SawNote(*at, "", f.app, says=SlotNote.NO_QUEUE_SLOT.value)


@reads("app", "Maximum number of running applications reached the user/group limit", explains=True)
def _no_user_slot(at: Place, f: Fields, context: Context) -> SawNote:
    return SawNote(*at, "", f.app, says=SlotNote.NO_USER_SLOT.value)


@reads("app", "Application is now runnable in queue", explains=True)
def _queue_slot_free(at: Place, f: Fields, context: Context) -> SawNote:
    return SawNote(*at, "", f.app, says=SlotNote.QUEUE_SLOT_FREE.value)


@reads("app", "Application is now runnable based on user/group quota", explains=True)
def _user_slot_free(at: Place, f: Fields, context: Context) -> SawNote:
    return SawNote(*at, "", f.app, says=SlotNote.USER_SLOT_FREE.value)


@reads("", "Scheduler is not healthy", explains=True)
def _check_failed(at: Place, f: RareFields, context: Context) -> SawFailedCheck | None:
    # The web service's line of the same message only repeats the last check.
    return SawFailedCheck(*at, HealthCheck(f.name, False, f.description, f.message)) if f.name else None
