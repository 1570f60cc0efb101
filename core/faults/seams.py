"""Applies all the active faults at a seam, so that none of them erases another's effect."""

from collections.abc import Iterable, Sequence
from typing import get_args

from msgspec.structs import replace

from hindcast.core.faults.fault import Fault, PostingError
from hindcast.core.model.events.base import Decision, Posting, Scope
from hindcast.core.model.state import Node, Pod, State


def carry_out(faults: Sequence[Fault], state: State, decision: Decision) -> Decision:
    """The decision with every fault's changes. Each judges its postings by the decision as it was meant."""
    errors = [error for fault in faults if (error := fault.mispost(state, decision)) is not None]
    for fault in faults:
        decision = fault.rewrite(state, decision)
    return replace(decision, postings=_add_up(decision, errors)) if errors else decision


def left_behind(faults: Iterable[Fault], pod: Pod, node: Node) -> tuple[Posting, ...] | None:
    return tuple(posting for fault in faults for posting in fault.left_behind(pod, node)) or None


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
