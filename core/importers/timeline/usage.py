"""The user book. Its records name a user, a queue and a size, but no application.

Each comes just before the application's own record, and waits here to be paired with it.
"""

from functools import partial

from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.timeline.objects import ensure_queue
from hindcast.core.importers.timeline.scribe import PATIENCE_NS, Scribe, handles
from hindcast.core.model.books import levels
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import AppChanged
from hindcast.core.model.events.observations import Posted
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import App

USER_ALLOCATED = "user.allocated"
_CHARGES_KEPT = 8


@handles(Saw.USER_CHARGED)
def user_charged(scribe: Scribe, s: Sighting) -> None:
    # One that no placement claims is a resize, which no other record reports until the release.
    scribe.user_charges.append(s)
    del scribe.user_charges[:-_CHARGES_KEPT]


@handles(Saw.USER_CREDITED)
def user_credited(scribe: Scribe, s: Sighting) -> None:
    if USER_ALLOCATED not in scribe.state.covered or not s.size:
        return
    scribe.user_credits.append(s)
    if scribe.owing == (s.user, s.queue):  # an application's removal is credited afterwards, in one sum
        scribe.owing = None
        _post_unpaired(scribe, s)
    else:
        scribe.later(s.at_ns + PATIENCE_NS // 4, partial(_post_unpaired, scribe, s))


def _post_unpaired(scribe: Scribe, s: Sighting) -> None:
    if s not in scribe.user_credits:
        return
    scribe.user_credits.remove(s)
    units, book = scribe.state.units, scribe.partition.books.get(("user", s.user, "allocated", s.queue))
    # More than was ever charged means that a charge went unseen.
    if (
        USER_ALLOCATED in scribe.state.covered
        and book
        and not units.positive(units.pack(s.size or {}) - book.recorded)
    ):
        amount = {name: -value for name, value in (s.size or {}).items()}
        postings = (Posting("user", s.user, "allocated", amount, level) for level in levels(s.queue))
        scribe.write(s, Posted(tuple(postings)))


def _fits(s: Sighting, app: App, size: Quantities) -> bool:
    return s.size == size and app.queue in (s.queue, None) and app.user in (s.user, None)


def learn_user(scribe: Scribe, app: App, size: Quantities, at_ns: int) -> None:
    """Pair a placement with the user's charge, which may be all that names its user and queue."""
    fitting = [s for s in scribe.user_charges if _fits(s, app, size) and s.at_ns > at_ns - PATIENCE_NS]
    if not fitting:
        return
    # A user whose credit is waiting too is in the middle of another application's swap.
    s = min(fitting, key=lambda s: any(credit.user == s.user for credit in scribe.user_credits))
    scribe.user_charges.remove(s)
    if app.user is None or app.queue is None:
        scribe.write(s, AppChanged(app.id, ensure_queue(scribe, s, s.queue), s.user))


def take_credit(scribe: Scribe, app: App, size: Quantities) -> bool:
    """Whether the user's book has been credited with this release."""
    for s in scribe.user_credits:
        if _fits(s, app, size):
            scribe.user_credits.remove(s)
            return True
    return False
