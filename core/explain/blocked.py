"""Where the scheduler stops with an ask. It is cheap enough to ask after every step of a history."""

from hindcast.core.explain.context import sizes_are_known
from hindcast.core.model.state import Pod, State
from hindcast.core.rules.blockers import Blocker, first_blocker
from hindcast.core.rules.limits import Cap, headroom_blocker, is_cluster_size, is_reachable, recorded

_WAITS_FOR = {
    "replacing": "its placeholder's release to be confirmed",
    "not-a-leaf": "its queue to be a leaf again",
    "winding-down": "its timed-out gang to be cleared",
    "placeholder": "a placeholder to replace",
    "back-off": "its application's back-off to end",
}


def is_waiting(pod: Pod) -> bool:
    return pod.phase != "allocated"


def blocker_of(pod: Pod, state: State) -> Blocker | None:
    """The scheduler's own verdict, as far as the log can support it. None if only a node is lacking."""
    if pod.phase == "replacing":
        return Blocker("replacing")
    if state.cluster_only and (real := state.cluster.pods.get(pod.key)) and real.seen.scheduler != "yunikorn":
        return None  # queues mean nothing to the scheduler that it names
    if not state.imported and not is_reachable(pod.app):  # an import's tree is partly inferred
        return Blocker("not-a-leaf")
    blocker = first_blocker(pod, by_reservation=pod.reserved_node is not None)
    return None if blocker and blocker.cap and not _is_known(blocker.cap, pod) else blocker


def headroom_cap(pod: Pod) -> Cap | None:
    """The maximum that the ask would exceed, even if something else stops it first."""
    cap = headroom_blocker(pod, recorded)
    return cap if cap and _is_known(cap, pod) else None


def _is_known(cap: Cap, pod: Pod) -> bool:
    return not is_cluster_size(cap) or sizes_are_known(pod.app.partition)


def waits_for(pod: Pod, state: State) -> str:
    """A few words that are the same for as long as the blocker is."""
    match blocker_of(pod, state):
        case Blocker("application-limit", cap):
            return f"a slot under {cap}"
        case Blocker(cap=Cap() as cap):
            return "room in the cluster" if is_cluster_size(cap) else f"room under {cap}"
        case Blocker(kind):
            return _WAITS_FOR[kind]
    if node := pod.reserved_node or pod.spec.required_node:
        return f"room on {node}"
    in_doubt = state.imported and pod.spec.constraints is None
    return "a node, or something that the log does not show" if in_doubt else "a node"
