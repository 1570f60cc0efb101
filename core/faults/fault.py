"""What a fault is: a model of one known bug, which acts through a few seams in the scheduler."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

from hindcast.core.faults.races import RaceFinder
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Event, Posting, Request, Scope
from hindcast.core.model.state import Node, Partition, Pod, State


class PostingError(NamedTuple):
    """How a fault's postings differ from those that a decision implies.

    It is a difference, and not a replacement, so that the errors of several faults can be added up.
    """

    extra: tuple[Posting, ...] = ()  # wrong postings, made on top of the rest
    skipped: tuple[Scope, ...] = ()  # the scopes whose implied postings are not made
    still_made: tuple[Posting, ...] = ()  # those of the skipped postings that are made all the same


class Window:
    """The situation in which a bug strikes, as a correct or an imported history shows it too.

    `diagnose` counts the entries, so that a clean log can show that a fix was exercised. Each log
    gets an instance of its own.
    """

    description: ClassVar[str]
    events: ClassVar[tuple[type[Event], ...]]  # those that `enter` is given
    harms: ClassVar[str]  # the kind of book, or else the invariant, that the bug would break
    shown_by: ClassVar[str] = ""  # the kind of book or the source that an import needs to show that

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
    window: ClassVar[type[Window] | None] = None
    race_finder: ClassVar[type[RaceFinder] | None] = None

    def rewrite(self, state: State, decision: Decision) -> Decision:
        """The decision as it is really carried out. Its postings are for `mispost` to change."""
        return decision

    def mispost(self, state: State, decision: Decision) -> PostingError | None:
        """What goes wrong in the books when the scheduler takes this decision."""
        return None

    def left_behind(self, pod: Pod, node: Node) -> tuple[Posting, ...]:
        """The postings that survive when a request overtakes the proposal of `pod` for `node`."""
        return ()

    def half_apply(self, partition: Partition, request: Request) -> Decision | None:
        """The part of a request that lands before a commit, if the rest is to wait until after it."""
        return None

    def last_reservable(self, walk: Iterable[tuple[Node, bool]], winner: Node | None) -> Node | None:
        """The node to reserve under the `latest` policy, given each node and whether it could be."""
        return winner
