"""The one answer to "why can this ask not run".

`first_blocker` goes through the rules that apply before any node is looked at, in the scheduler's order.
Every pass of the scheduler asks it, and so does `explain`, so the two cannot disagree. An ask that gets
past it may still find no node, and the search for one reports that as a `Blocker` too.
"""

from typing import Literal, NamedTuple

from hindcast.core.model.state import App, Pod
from hindcast.core.rules.limits import (
    Cap,
    app_count_blocker,
    headroom_blocker,
    is_backed_off,
    is_winding_down,
    recorded,
    waits_for_placeholder,
)

BlockerKind = Literal[
    # No pass comes to the ask.
    "replacing",  # it has been given a placeholder, whose release is not yet confirmed
    "not-a-leaf",  # a reload has made its queue a parent, or a queue above it a leaf
    # The rules of `first_blocker`.
    "winding-down",  # its gang has timed out
    "placeholder",  # it may only replace a placeholder
    "application-limit",
    "back-off",
    "headroom",  # the maximum of a user, a group, a queue or the cluster
    # No node has room, and it cannot reserve one either.
    "no-room",  # it has a reservation already, or has no use for one
    "reservations-off",
    "too-young-to-reserve",
    "nothing-to-reserve",  # no open node is large enough
    "best-node-refuses",  # only the best node to reserve is tried, and the ask may not run there
    "no-node-for-member",  # its placeholders' nodes refuse it, and no other takes it
    # It is tied to one node.
    "required-node-unusable",  # missing, or too small
    "reserved-node-full",  # or the ask may not run there
    # It belongs to an application whose failures are counted, and all of whose asks have been tried.
    "asks-exhausted",
]
FOUND_NO_NODE: frozenset[BlockerKind] = frozenset(
    {"no-room", "reservations-off", "too-young-to-reserve", "nothing-to-reserve", "best-node-refuses"}
)


class Blocker(NamedTuple):
    kind: BlockerKind
    cap: Cap | None = None  # the limit that is reached, for "application-limit" and "headroom"
    retry: bool = False  # the next cycle may decide otherwise, even if nothing changes


WINDING_DOWN, PLACEHOLDER, BACK_OFF = Blocker("winding-down"), Blocker("placeholder"), Blocker("back-off")


def first_blocker(pod: Pod, *, by_reservation: bool = False) -> Blocker | None:
    """What stops the ask before a node is looked for. A reservation is honoured in spite of
    placeholders and of a back-off."""
    app = pod.app
    # Replacing a placeholder needs no limit's leave, so for such an ask the limits are beside the point.
    if pod.spec.task_group is not None and not by_reservation and waits_for_placeholder(pod):
        return WINDING_DOWN if is_winding_down(app) else PLACEHOLDER
    if blocker := application_blocker(app, by_reservation):
        return blocker
    cap = headroom_blocker(pod, recorded)
    return Blocker("headroom", cap) if cap else None


def application_blocker(app: App, by_reservation: bool = False) -> Blocker | None:
    """What stops all of an application's asks alike."""
    if app.state != "Running":
        if is_winding_down(app):
            return WINDING_DOWN
        if cap := app_count_blocker(app, recorded):
            return Blocker("application-limit", cap)
    return BACK_OFF if app.partition.timers and not by_reservation and is_backed_off(app) else None
