"""The fold: the only code that changes state.

It trusts what it is given and never raises. An event that cannot apply is noted as a misfit, and a
history whose postings are wrong gets wrong books; judging either is the checker's job.
"""

from hindcast.core.fold import apps, kubernetes, nodes, observations, partitions, pods
from hindcast.core.fold.ledger import HANDLERS, Ledger, Touched
from hindcast.core.model.events.base import Event, Posting

__all__ = ["HANDLERS", "Ledger", "Touched", "fold"]

_MODULES_WITH_HANDLERS = (apps, kubernetes, nodes, observations, partitions, pods)
_handler_of = HANDLERS.get  # bound once, since it is called for every event


def fold(ledger: Ledger, event: Event) -> None:
    """Apply an event, whose index and time the state already has."""
    handler = _handler_of(type(event))
    if handler is None:
        return
    touched = ledger.touched
    if (postings := getattr(event, "postings", None)) is None or event.kind != "decision":
        if touched.cause is None:
            touched.cause, touched.cause_idx = event, ledger.state.idx
        handler(ledger, event)
        return
    if not touched.irregular:
        touched.cause, touched.cause_idx, touched.irregular = event, ledger.state.idx, True
    # Explicit postings go first: the event may close the books that they name.
    for posting in postings:
        if type(posting) is Posting:
            ledger.post_explicit(ledger.partition(event), posting)
    ledger.scopes = postings
    handler(ledger, event)
    ledger.scopes = None
