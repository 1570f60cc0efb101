"""What a fault is: a model of one known bug, which acts through a few seams in the scheduler."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import ClassVar, NamedTuple

from hindcast.core.faults.races import RaceFinder
from hindcast.core.model.events import Record, subjects
from hindcast.core.model.events.base import Decision, Event, Posting, Request, Scope
from hindcast.core.model.events.requests import Release
from hindcast.core.model.state import Node, Partition, Pod, State


class PostingError(NamedTuple):
    """How a fault's postings differ from those that a decision implies.

    It is a difference, and not a replacement, so that the errors of several faults can be added up.
    """

    extra: tuple[Posting, ...] = ()  # wrong postings, made on top of the rest
    skipped: tuple[Scope, ...] = ()  # the scopes whose implied postings are not made
    still_made: tuple[Posting, ...] = ()  # those of the skipped postings that are made all the same


class Safeguard(Enum):
    """A check that a policy makes about one pod, and that a bug may leave out."""

    NO_SECOND_QUEUE_PREEMPTION = auto()  # it is being released, so it is no victim for a queue's guarantee
    NO_SECOND_PREEMPTION = auto()  # nor for a required node or a lowered quota
    NO_LATE_TIMEOUT = auto()  # nor does it time out
    SHARE_REQUIRED_NODE = auto()  # it requires a node that others require too, so it reserves beside them
    CANCEL_STALE_RESERVATION = auto()  # it has held its node too long, so it makes way for a preempting ask


class Batch:
    """The requests that the shim is given at one instant, with no cycle between them."""

    def __init__(self, at_ns: int, requests: Sequence[Request]) -> None:
        self.at_ns, self.requests = at_ns, requests

    def about(self, name: str) -> dict[int, Request]:
        """Those that name an application, a node or a pod, by their positions."""
        return self._by_name.get(name, {})

    @cached_property
    def _by_name(self) -> dict[str, dict[int, Request]]:
        named: dict[str, dict[int, Request]] = {}
        for position, request in enumerate(self.requests):
            for name in filter(None, subjects(request)):
                named.setdefault(name, {})[position] = request
        return named


def release_behind(step: Sequence[Record]) -> Release | None:
    """The request that opened the step, if it is a release."""
    return step[0].event if step and isinstance(step[0].event, Release) else None


class Window:
    """The situation in which a bug strikes, as a correct or an imported history shows it too.

    `diagnose` counts the entries, so that a clean log can show that a fix was exercised. Each log
    gets an instance of its own.
    """

    description: ClassVar[str]
    events: ClassVar[tuple[type[Event], ...]]  # those that `enter` is given
    shown_by: ClassVar[str] = ""  # the kind of book or the source that an import needs to show the harm

    def enter(self, partition: Partition, record: Record) -> str | None:
        """The pod, application or node that the event puts at risk, given the state before it."""
        raise NotImplementedError


class Fault:
    """Each seam's default is the correct behaviour. A fault overrides those that its bug is in.

    It reproduces the mechanism only. The symptoms follow from the wrong books, and the checker is
    never told that it is on.
    """

    id: ClassVar[str]  # that of its entry in the catalogue of known bugs
    mechanism: ClassVar[str]
    harms: ClassVar[tuple[str, ...]]  # the kinds of book, or else the invariants, that it breaks first
    # False if the bug turns on timing that no source shows, so that a re-run could only assume it.
    tried_on_imports: ClassVar[bool] = True
    window: ClassVar[type[Window] | None] = None
    race_finder: ClassVar[type[RaceFinder] | None] = None

    def rewrite(self, state: State, decision: Decision) -> Decision:
        """The decision as it is really carried out. Its postings are for `mispost` to change."""
        return decision

    def mispost(self, state: State, decision: Decision, step: Sequence[Record]) -> PostingError | None:
        """What goes wrong in the books when the scheduler takes this decision. `step` is what led up to
        it: the request or the timer, if there was one, and the decisions since."""
        return None

    def skips(self, safeguard: Safeguard, pod: Pod, now_ns: int) -> bool:
        """Whether a policy fails to apply this safeguard to the pod."""
        return False

    def loses(self, state: State, batch: Batch, position: int) -> bool:
        """Whether the shim fails to pass on the request at that position."""
        return False

    def makes_up(self, state: State, batch: Batch, position: int) -> Iterable[Request]:
        """What that request leads the shim to send unasked, once it has passed on the whole batch."""
        return ()

    def left_behind(self, pod: Pod, node: Node) -> tuple[Posting, ...]:
        """The postings that survive when a request overtakes the proposal of `pod` for `node`."""
        return ()

    def half_apply(self, partition: Partition, request: Request) -> Decision | None:
        """The part of a request that lands before a commit, if the rest is to wait until after it."""
        return None

    def last_reservable(self, walk: Iterable[tuple[Node, bool]], winner: Node | None) -> Node | None:
        """The node to reserve under the `latest` policy, given each node and whether it could be."""
        return winner
