"""What another scheduler's output says beyond its decisions, and how far that output can be trusted."""

from typing import Literal

from msgspec import Struct

from hindcast.core.model.events.base import BookName, Observation, Posting, Scope
from hindcast.core.model.resources import SECOND_NS, Quantities

YARN_SOURCE = "ResourceManager log"
REAL_PODS = "real pods"  # the source of an observation that marks their comparison with allocations

DisputeRule = Literal[
    "disputed",
    "unbound",
    "uncounted",
    "uncounted-foreign",
    "two-applications",
    "occupied",
    "node-sum",
    "orphan",
    "unlisted",
    "empty-holds-slot",
    "never-asked",
]


class Covered(Observation, frozen=True, tag="covered"):
    """From here on, the sources report each change to these books, such as `node.allocated`."""

    books: tuple[str, ...]
    sources: tuple[str, ...] = ()
    settle_ns: int = SECOND_NS  # how long healthy books may disagree


class Gap(Observation, frozen=True, tag="gap"):
    """Records are missing here, so no difference that is still settling can be proven."""

    reason: str
    forget: bool = False  # too much is missing to go on from the known state
    of_cluster: bool = False  # only Kubernetes' records are, and the scheduler's are whole


class Posted(Observation, frozen=True, tag="posted"):
    """One side of a change, which the source reports apart from the change of fact."""

    postings: tuple[Posting, ...]
    app: str | None = None
    node: str | None = None
    key: str | None = None


class Reading(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a source says that one book holds."""

    scope: Scope
    name: str
    book: BookName
    amount: Quantities
    queue: str | None = None


class Observed(Observation, frozen=True, tag="observed"):
    """Totals read while they were at rest. They replace the recorded ones, and need no settling.

    The postings come first, and say who is behind a difference. What they leave over is blamed on
    this event.
    """

    source: str
    readings: tuple[Reading, ...] = ()
    postings: tuple[Posting, ...] = ()
    certain: bool = True
    node: str | None = None
    taken_ns: int | None = None  # a dump's own stamp
    lost_after_idx: int | None = None  # it shows that records were lost, somewhere after this event
    momentary: bool = False  # exact when read, so a difference that it ends was real while it lasted
    older: bool = False  # what it shows was already so when the log began
    version: str | None = None  # of the scheduler, if its start did not say


class PodDisputed(Observation, frozen=True, tag="pod_disputed"):
    """Evidence other than the scheduler's records of change contradicts what it holds.

    An empty key means that it is about the application, or else the node, as a whole.
    """

    key: str
    problem: str
    app: str | None = None
    node: str | None = None
    certain: bool = True
    cause_idx: int | None = None
    rule: DisputeRule = "disputed"
    older: bool = False  # it was already so when the log began
    withdrawn: bool = False  # later evidence shows that it is not so, or no longer


class Noted(Observation, frozen=True, tag="noted"):
    """Something that changes no state, but says why work waited or ended."""

    topic: str
    text: str = ""
    app: str | None = None
    node: str | None = None
    key: str | None = None


AnyObservation = Covered | Gap | Posted | Observed | PodDisputed | Noted
