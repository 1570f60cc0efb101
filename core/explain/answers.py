"""What `explain` returns."""

from typing import Literal, NamedTuple

from msgspec import Struct

from hindcast.core.invariants.violations import Violation
from hindcast.core.model.resources import Quantities

Kind = Literal["pod", "application", "node", "queue"]
Cause = Literal[
    "unconfirmed-release",  # the resource manager has yet to confirm a placeholder's release
    "not-a-leaf",  # a reload made its queue a parent, or one above it a leaf
    "gang-timed-out",  # its application is Failing or Resuming
    "placeholders",  # it can only replace a placeholder, and none is ready
    "larger-than-placeholder",
    "application-limit",  # its application has not started, and no slot is free
    "back-off",
    "resource-limit",  # the maximum of a queue, a user or a group
    "cluster-full",  # the sum of all nodes
    "required-node",  # the node that it must run on is missing, small or full
    "reserved",
    "too-large",
    "no-node",  # each is full, small, drained, reserved or ruled out by a constraint
    "nothing",  # only its turn
    "unknown",
    "not-sent",  # the scheduler has no ask for it
    "not-bound",  # something outside the scheduler keeps it from its bind
    "no-master",  # a YARN application's master may not start, or has not registered
]
WaitingReason = Literal[
    "scheduling_gate",
    "volume",
    "rejected",
    "unsupported",
    "bind_failed",
    "binding",
    "gang",
    "other_scheduler",
    "not_a_leaf",
    "no_nodes",
    "master_limit",
    "master_starting",
    "max_applications",
    "user_limit",
    "group_limit",
    "queue_max",
    "too_large",
    "constraints",
    "reserved",
    "no_room",
    "back_off",
    "its_turn",
    "unknown",
]


class Why(NamedTuple):
    """The one reason for which a pod waits, in a word and in a sentence."""

    reason: WaitingReason
    detail: str
    leaks: tuple[Violation, ...] = ()  # without which that reason would not hold


class Reason(Struct, omit_defaults=True):
    """One thing that keeps an ask from being placed."""

    cause: Cause
    text: str
    details: list[str] = []
    setting: str | None = None  # the key in queues.yaml
    queue: str | None = None  # where that key is
    node: str | None = None
    limit: Quantities | None = None
    used: Quantities | None = None
    short: Quantities | None = None
    leak: bool = False  # it holds by the recorded books, and would not by a recount
    violations: list[Violation] = []


class Spell(Struct):
    """A stretch of a wait with one blocker."""

    waited_for: str
    from_idx: int
    from_ns: int
    lasted_ns: int = 0
    or_earlier: bool = False  # the search went back no further, or a state dump revealed it


class Remark(Struct, frozen=True):
    """Why work waits, in the words of the scheduler that the log was imported from."""

    idx: int
    at_ns: int
    origin: str | None
    text: str


class WaitingAsk(Struct, kw_only=True):
    """An ask that waits. It stands for `asks` that are held alike, and is the oldest of them."""

    key: str
    app: str
    resources: Quantities
    asks: int
    asked_idx: int
    waited_ns: int
    reasons: list[Reason]  # the first is where the scheduler stops; the rest would hold it next
    preemption: str | None
    spells: list[Spell] = []
    source_said: list[Remark] = []
    reason: WaitingReason = "unknown"  # as `waiting` gives it
    deadlock: bool = False


class Chapter(Struct, frozen=True):
    """An event of a life story."""

    idx: int
    at_ns: int
    type: str
    text: str
    origin: str | None
    source: str | None
    blamed: bool
    left_out_before: dict[str, int]  # events since the previous chapter, by type


class OtherLife(Struct, frozen=True):
    """An earlier object with the same name."""

    name: str
    first_idx: int
    last_idx: int


class Explanation(Struct, kw_only=True):
    kind: Kind
    name: str
    partition: str
    # A pod: pending, replacing, allocated, releasing, foreign, in flight, released, withdrawn or orphan; or
    # if only Kubernetes knows of it, not sent, uncounted or ended. An application or a queue: its state.
    # A node: schedulable, drained or removing. Any kind: rejected, removed, forgotten or unknown.
    status: str
    summary: str
    facts: dict[str, str] = {}
    waits: list[WaitingAsk] = []
    other_asks: int = 0  # those that wait too, and are not among `waits`
    waited: list[Spell] = []  # for a pod that waits no more
    violations: list[Violation] = []
    story: list[Chapter] = []
    earlier_lives: list[OtherLife] = []
    cannot_know: list[str] = []
