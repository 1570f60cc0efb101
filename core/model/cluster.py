"""What Kubernetes is known to hold. It is the truth that the scheduler's state is meant to describe."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from hindcast.core.model.events.cluster import ENDED_PHASES, NodeSeen, PodSeen
from hindcast.core.model.events.decisions import AskAdded, NodeCharged

Seen = TypeVar("Seen", PodSeen, NodeSeen)
Held = TypeVar("Held", AskAdded, NodeCharged)

# What the scheduler's own output says little or nothing about.
_DESCRIBED = {
    NodeCharged: ("namespace", "pod", "labels", "constraints", "terminating"),
    AskAdded: (
        *("namespace", "pod", "labels", "constraints", "terminating"),
        *("priority", "node_selector", "required_node", "can_preempt", "preemptible"),
    ),
}


class ClusterPod(Struct, gc=False):
    seen: PodSeen  # all that has been seen of it, the latest of each field
    idx: int  # of the first `pod_seen`
    created_ns: int
    bound_ns: int | None = None  # when it was first seen on a node
    ended_ns: int | None = None
    gone: bool = False

    @property
    def key(self) -> str:
        return self.seen.key

    @property
    def has_ended(self) -> bool:
        return self.gone or self.seen.phase in ENDED_PHASES


class Cluster(Struct):
    pods: dict[str, ClusterPod] = {}  # an ended pod stays until it is deleted
    nodes: dict[str, NodeSeen] = {}


def updated(known: Seen, news: Seen) -> Seen:
    """What is known after the news."""
    given = zip(news.__struct_fields__, astuple(news), strict=True)
    return replace(known, **{name: value for name, value in given if value is not None})


def news_in(seen: Seen, known: Seen) -> Seen | None:
    """The part of an observation that is not known already, or None if there is no such part."""
    pairs = zip(seen.__struct_fields__[1:], astuple(seen)[1:], astuple(known)[1:], strict=True)
    changed = {name: value for name, value, old in pairs if value is not None and value != old}
    return type(seen)(astuple(seen)[0], **changed) if changed else None


def described(held: Held, seen: PodSeen) -> Held:
    """The scheduler's ask or foreign pod, with what Kubernetes says about the same pod."""
    known = ((name, getattr(seen, name)) for name in _DESCRIBED[type(held)])
    return replace(held, **{name: value for name, value in known if value is not None})
