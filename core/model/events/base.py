"""What all events share. Tags and field names are the stored format: add to them, never change them."""

from typing import ClassVar, Literal

from msgspec import Struct

from hindcast.core.model.resources import Quantities

DEFAULT_PARTITION = "default"

Kind = Literal["request", "decision", "observation"]
Scope = Literal["node", "queue", "app", "user", "group", "partition"]
BookName = Literal[
    "allocated",
    "placeholder",
    "pending",
    "preempting",
    "occupied",
    "slots",
    "running",
    "allocations",
    "placeholders",
    "reservations",
    "unreplaced",
]
Termination = Literal[
    "STOPPED_BY_RM",
    "TIMEOUT",
    "PREEMPTED_BY_SCHEDULER",
    "PLACEHOLDER_REPLACED",
    "SCHEDULING_FAILED_ON_RM",
    "UNKNOWN_TERMINATION_TYPE",
]
AppState = Literal[
    "New",
    "Accepted",
    "Starting",  # YuniKorn 1.5 and earlier
    "Running",
    "Completing",
    "Completed",
    "Failing",
    "Failed",
    "Resuming",
    "Rejected",
    "Expired",
]


class Posting(Struct, frozen=True, omit_defaults=True, gc=False):
    """A change to one book. A count is `{"count": n}`."""

    scope: Scope
    name: str
    book: BookName
    amount: Quantities
    queue: str | None = None  # the level, for users and groups
    key: str | None = None  # the allocation that it is for
    app: str | None = None
    node: str | None = None
    cause_idx: int | None = None  # in an observation: the earlier event that explains it
    task_group: str | None = None  # in `unreplaced`


class Event(Struct, frozen=True, omit_defaults=True, kw_only=True, tag_field="type", gc=False):
    """An event names the objects it is about in fields called `app`, `node` and `key`."""

    kind: ClassVar[Kind]
    partition: str = DEFAULT_PARTITION


class Request(Event, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a resource manager asked for. It changes no state; the decisions that answer it do."""

    kind = "request"
    # A re-run feeds in the outside requests, and makes the other two kinds again.
    sender: Literal["outside", "manager", "during"] = "outside"


class Decision(Event, frozen=True, kw_only=True):
    """A change of fact, which posts to every book that it implies.

    `postings`, if given, are the ones really made instead. A bare scope stands for all that the
    event implies in that scope. A book that no source covers always gets the implied postings.
    """

    kind = "decision"
    postings: tuple[Scope | Posting, ...] | None = None


class Observation(Event, frozen=True):
    """What is known about a history, as opposed to what the scheduler was asked or decided."""

    kind = "observation"


class Record(Struct, frozen=True, gc=False):
    """An event in its place in a log."""

    idx: int
    step: int  # the index of the first event of its step
    at_ns: int
    event: Event
    origin: str | None = None  # the source file and line
    source: str | None = None  # that line's text
