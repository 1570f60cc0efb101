"""What each line of YuniKorn's core says.

A reader fills in the sighting from the line's fields, and returns False if the line only prepares
or repeats another. Releases are logged as a request and then as what was done, so `Context` carries
the request over to the line that confirms it.
"""

import re

from hindcast.core.importers.source_events import (
    NO_QUEUE_SLOT,
    NO_USER_SLOT,
    NODE_REMOVED,
    PREEMPTED,
    QUEUE_SLOT_FREE,
    REPLACED,
    STOPPED,
    TIMEOUT,
    USER_SLOT_FREE,
    Saw,
    Sighting,
)
from hindcast.core.importers.yunikorn.console_fields import Context, Fields, RareFields, reads
from hindcast.core.importers.yunikorn.console_format import quantities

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


@reads(Saw.STARTED, "", "ServiceContext start all services")
def _started(s: Sighting, f: Fields, context: Context) -> None:
    context.total = {}


@reads(Saw.QUEUE_ADDED, "queue_name", "configured queue added to scheduler")
def _queue_added(s: Sighting, f: RareFields, context: Context) -> None:
    s.queue, s.flag = f.queue_name, False


@reads(Saw.QUEUE_ADDED, "queue_name", "dynamic queue added to scheduler")
def _dynamic_queue_added(s: Sighting, f: RareFields, context: Context) -> None:
    s.queue, s.flag = f.queue_name, True


@reads(Saw.QUEUE_REMOVED, "", "removing queue")
def _queue_removed(s: Sighting, f: RareFields, context: Context) -> bool:
    s.queue = f.queue
    return bool(f.queue)  # the same message, at DEBUG and with other fields, only announces an attempt


@reads(Saw.ALIVE, "total_before", "updating root queue max resources")
def _capacity_changing(s: Sighting, f: RareFields, context: Context) -> bool:
    context.total = quantities(f.total_before)
    return False


@reads(Saw.NODE_ADDED, "node_id total", "Updated available resources from added node")
def _node_added(s: Sighting, f: RareFields, context: Context) -> None:
    s.node, s.detail = f.node_id, _partition(f)
    if (before := context.total) is not None:
        grown = ((name, value - before.get(name, 0)) for name, value in quantities(f.total).items())
        s.size = {name: value for name, value in grown if value > 0}
    context.total = None


@reads(Saw.NODE_REMOVING, "node_id", "Removing node from partition", "removing node from partition")
@reads(Saw.NODE_REMOVED, "node_id", "Updated available resources from removed node")
def _node(s: Sighting, f: Fields, context: Context) -> None:
    s.node = f.node_id


@reads(Saw.APP_ADDED, "application", "Added application to partition")
@reads(Saw.APP_REMOVED, "application", "Application removed from partition")
def _app(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.queue, s.detail = f.application, f.placed_queue, _partition(f)


@reads(Saw.APP_STATE, "app destination", "Application state transition")
def _app_state(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.reason = f.app, f.destination


@reads(Saw.APP_ENDED, "app", "Removing terminated application from the application list")
def _app_ended(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.reason = f.app, f.status


@reads(
    Saw.APP_REJECTED,
    "application",
    "Failed to add application to partition (placement rejected)",
    "Failed to add application to partition (user rejected)",
    "Failed to add application to non existing partition",
)
def _app_rejected(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.reason = f.application, f.error or f"there is no partition {f.partition_name}"


@reads(
    Saw.GANG_TIMED_OUT,
    "gang",
    "Placeholder timeout, releasing asks and placeholders",
    "Placeholder timeout, releasing placeholders",
    "Placeholder timeout, releasing allocated and pending placeholders",
    "Placeholder timeout, releasing allocated placeholders",
    "application is getting timed out, releasing allocated placeholders",
)
def _gang_timed_out(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.reason = f.gang, f.style


@reads(Saw.ASKED, "app ask pending", "ask added successfully to application")
def _asked(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key, s.user, s.flag = f.app, f.ask, f.user, f.placeholder
    s.size = quantities(f.pending)


@reads(Saw.ASK_REMOVED, "app ask", "ask removed successfully from application")
def _ask_removed(s: Sighting, f: Fields, context: Context) -> bool:
    s.app, s.key = f.app, f.ask
    return not f.ask or f.ask != context.confirmed


@reads(Saw.RESERVED, "node", "reservation added successfully")
@reads(Saw.UNRESERVED, "node", "reservation removed successfully")
def _reservation(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.key, s.node = f.app or f.reserving_app, f.alloc or f.ask, f.node


@reads(Saw.NODE_CHARGED, "app key size target", "node allocation processed")
def _node_charged(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key, s.node, s.size, s.flag = f.app, f.key, f.target, quantities(f.size), f.placeholder
    if not f.app:
        s.saw = Saw.FOREIGN_ADDED


@reads(Saw.ALLOCATED, "app key size target", "scheduler allocation processed")
def _allocated(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key, s.node, s.size, s.flag = f.app, f.key, f.target, quantities(f.size), f.placeholder
    s.alias = f.uuid


@reads(
    Saw.RECOVERED, "app", "added existing allocation", "external allocation placed", "recovered allocation"
)
def _recovered(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.key, s.alias, s.flag = f.app, f.key or f.recovered_key, f.recovered_id_1_4, f.placeholder


@reads(
    Saw.RESIZED,
    "app alloc updated",
    "updated allocated resources for application",
    "updated pending resources for application",
)
def _resized(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.key, s.size = f.app, f.alloc, quantities(f.updated)


@reads(Saw.ALIVE, "app", "removing allocation from application", "remove all allocations")
def _release_requested(s: Sighting, f: Fields, context: Context) -> bool:
    context.request, context.confirmed = (f.app, _named(f), f.termination or STOPPED), ""
    return False


@reads(Saw.ALIVE, "app", "replacing placeholder allocation")
def _swap_requested(s: Sighting, f: Fields, context: Context) -> bool:
    context.request, context.confirmed = (f.app, _named(f), REPLACED), ""
    return False


@reads(Saw.NODE_CREDITED, "key target", "node allocation removed")
def _node_credited(s: Sighting, f: Fields, context: Context) -> bool:
    s.app, s.key, s.node = f.app, f.key, f.target
    _, key, termination = context.request
    if key == f.key:
        if termination == REPLACED:
            return False  # the swap's own line follows
        s.saw, s.reason, s.flag, context.confirmed = Saw.RELEASED, termination, True, key
    return True


@reads(Saw.RELEASED, "node_id", "removing allocation from node")
def _released(s: Sighting, f: Fields, context: Context) -> bool:
    s.key, s.node, s.flag = _named(f), f.node_id, True
    app, key, termination = context.request
    if key in (s.key, ""):
        s.app, s.reason = app, termination
    return s.key != context.confirmed


@reads(Saw.RELEASED, "node_id", "node removal: allocation removed", "allocation removed from node")
def _released_with_node(s: Sighting, f: RareFields, context: Context) -> None:
    in_text = _KEY_IN_TEXT.search(f.allocation)
    s.key = in_text[1] if in_text else _named(f)
    s.app, s.node, s.reason, s.flag = f.app, f.node_id, NODE_REMOVED, True


@reads(
    Saw.RELEASE_MISSED_NODE,
    "app",
    "node not found while releasing allocation",
    "unknown node: not found in active node list",
)
def _release_missed_node(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key, s.node = f.app, _named(f), f.node_id
    s.reason = context.request[2] if s.key == context.request[1] else ""


@reads(Saw.SWAP_DECIDED, "app key", "scheduler replace placeholder processed")
def _swap_decided(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.key, s.alias = f.app, f.key, f.uuid
    s.other = f.released_key or f.released_1_4 or _key(f.released_1_5)


@reads(Saw.SWAPPED, "app key size target placeholder_key", "node allocation replaced")
def _swapped_in_place(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.key, s.node, s.size = f.app, f.key, f.target, quantities(f.size)
    s.other = context.confirmed = f.placeholder_key


@reads(Saw.SWAPPED, "real_node", "replacing placeholder allocation on node")
def _swapped(s: Sighting, f: RareFields, context: Context) -> bool:
    s.other, s.node, s.flag = _named(f), f.real_node, True
    return s.other != context.confirmed


@reads(Saw.SWAPPED, "replacement_node", "allocation removed from node and replacement confirmed")
def _swapped_with_node(s: Sighting, f: RareFields, context: Context) -> None:
    s.key = f.real_key or f.real_1_4 or _key(f.real_1_5)
    s.other, s.node, s.flag = _named(f), f.replacement_node, True


@reads(Saw.SWAP_REVERSED, "app key", "inflight placeholder replacement reversed due to node removal")
def _swap_reversed(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key = f.app, f.key


@reads(Saw.RELEASING, "victim", "Preempting task")
def _preempting(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.key, s.other, s.reason = f.victim_app, f.victim, f.preemptor, PREEMPTED


@reads(Saw.RELEASING, "key", "Preempting victim for quota change preemption")
def _preempting_for_quota(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.key, s.reason = f.application, f.key, PREEMPTED


@reads(Saw.RELEASING, "requested", "releasing placeholder: real allocation is larger than placeholder")
def _member_too_large(s: Sighting, f: RareFields, context: Context) -> None:
    s.key, s.reason = f.placeholder_key or f.placeholder_id, TIMEOUT
    s.detail = f"a gang member asks for {f.requested}, more than its placeholder's {f.placeholder_size}"


@reads(
    Saw.COMMIT_ABANDONED,
    "app",
    "Application was removed while allocating",
    "Target node was removed while allocating",
    "Node was removed while allocating",
)
def _commit_abandoned(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.node = f.app, f.node_id


@reads(Saw.COMMIT_FAILED, "error", "queue update failed unexpectedly")
def _commit_failed(s: Sighting, f: RareFields, context: Context) -> None:
    queue = _QUEUE_IN_TEXT.search(f.error)
    s.reason, s.queue = f.error, queue[1] if queue else ""
    if size := _SIZE_IN_TEXT.match(f.error):
        s.size = quantities(size[1])


@reads(
    Saw.NOTE,
    "application error",
    "Invalid ask add requested by shim",
    "Invalid allocation add requested by shim",
    "Invalid allocation update requested by shim",
)
def _ask_rejected(s: Sighting, f: RareFields, context: Context) -> None:
    s.app, s.key, s.detail, s.reason = f.application, f.key or f.refused_key, "rejected", f.error


@reads(Saw.NOTE, "app", "Maximum number of running applications reached the queue limit")
def _no_queue_slot(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.detail, s.reason = f.app, "waiting", NO_QUEUE_SLOT


@reads(Saw.NOTE, "app", "Maximum number of running applications reached the user/group limit")
def _no_user_slot(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.detail, s.reason = f.app, "waiting", NO_USER_SLOT


@reads(Saw.NOTE, "app", "Application is now runnable in queue")
def _queue_slot_free(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.detail, s.reason = f.app, "waiting", QUEUE_SLOT_FREE


@reads(Saw.NOTE, "app", "Application is now runnable based on user/group quota")
def _user_slot_free(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.detail, s.reason = f.app, "waiting", USER_SLOT_FREE
