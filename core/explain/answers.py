"""What `explain` returns."""

from typing import Literal, NamedTuple

from msgspec import Struct

from hindcast.core.invariants.violations import Violation
from hindcast.core.model.resources import Quantities

Kind = Literal["pod", "application", "node", "queue"]
Cause = Literal[
    "unconfirmed-release",
    "not-a-leaf",
    "gang-timed-out",
    "placeholders",
    "larger-than-placeholder",
    "application-limit",
    "back-off",
    "resource-limit",
    "cluster-full",
    "required-node",
    "reserved",
    "too-large",
    "no-node",
    "nothing",
    "unknown",
    "not-sent",
    "not-bound",
    "no-master",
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
