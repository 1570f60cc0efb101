"""Applies all the active faults at a seam, so that none of them erases another's effect."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import get_args

from msgspec.structs import replace

from hindcast.core.faults.fault import Batch, Fault, PostingError
from hindcast.core.model.events import Record
from hindcast.core.model.events.base import Decision, Posting, Request, Scope
from hindcast.core.model.events.requests import Schedule
from hindcast.core.model.state import Node, Pod, State


def carry_out(faults: Sequence[Fault], state: State, decision: Decision, step: Sequence[Record]) -> Decision:
    """The decision with every fault's changes. Each judges its postings by the decision as it was meant."""
    errors = [error for fault in faults if (error := fault.mispost(state, decision, step)) is not None]
    for fault in faults:
        decision = fault.rewrite(state, decision)
    return replace(decision, postings=_add_up(decision, errors)) if errors else decision


def left_behind(faults: Iterable[Fault], pod: Pod, node: Node) -> tuple[Posting, ...] | None:
    return tuple(posting for fault in faults for posting in fault.left_behind(pod, node)) or None


def relay(
    faults: Sequence[Fault], state: State, at_ns: int, requests: Iterable[Request]
) -> Iterator[tuple[Request, bool]]:
    """What the shim sends or should have sent, and whether each arrives. Apply one before taking the next."""
    for _, together in groupby(requests, key=lambda request: isinstance(request, Schedule)):
        batch, made_up = Batch(at_ns, list(together)), list[Request]()
        for position, request in enumerate(batch.requests):
            for fault in faults:
                made_up += fault.makes_up(state, batch, position)
            yield request, not any(fault.loses(state, batch, position) for fault in faults)
        yield from ((replace(request, sender="manager"), True) for request in made_up)


def _add_up(decision: Decision, errors: list[PostingError]) -> tuple[Scope | Posting, ...]:
    """Every wrong posting is made. A right one is made once, and only if no fault leaves it out."""
    skipped = {scope for error in errors for scope in error.skipped}
    meant = get_args(Scope) if decision.postings is None else decision.postings
    still_made: list[Posting] = []
    for posting in (posting for error in errors for posting in error.still_made):
        spared = all(posting in error.still_made for error in errors if posting.scope in error.skipped)
        if spared and posting not in still_made:
            still_made.append(posting)
    return (
        *(posting for posting in meant if isinstance(posting, Posting) or posting not in skipped),
        *(posting for error in errors for posting in error.extra),
        *still_made,
    )
