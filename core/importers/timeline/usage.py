"""The user book. Its records name a user, a queue and a size, but no application.

Each comes just before the application's own record, and waits here to be paired with it.
"""

from functools import partial

from hindcast.core.importers.source_events import USER_BOOK, SawUserCharged, SawUserCredited, UserEvent
from hindcast.core.importers.timeline.objects import ensure_queue
from hindcast.core.importers.timeline.state import PATIENCE_NS, ImportState, handles
from hindcast.core.model.books import levels
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import AppChanged
from hindcast.core.model.events.observations import Posted
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import App

_CHARGES_KEPT = 8


@handles(SawUserCharged)
def user_charged(importer: ImportState, seen: SawUserCharged) -> None:
    # One that no placement claims is a resize, which no other record reports until the release.
    importer.users.charges.append(seen)
    del importer.users.charges[:-_CHARGES_KEPT]


@handles(SawUserCredited)
def user_credited(importer: ImportState, seen: SawUserCredited) -> None:
    if USER_BOOK not in importer.state.covered or not seen.size:
        return
    importer.users.credits.append(seen)
    if importer.users.owing == (
        seen.user,
        seen.queue,
    ):  # an application's removal is credited afterwards, in one sum
        importer.users.owing = None
        _post_unpaired(importer, seen)
    else:
        importer.deadlines.add(seen.at_ns + PATIENCE_NS // 4, partial(_post_unpaired, importer, seen))


def _post_unpaired(importer: ImportState, seen: SawUserCredited) -> None:
    if seen not in importer.users.credits:
        return
    importer.users.credits.remove(seen)
    units, book = (
        importer.state.units,
        importer.partition.books.get(("user", seen.user, "allocated", seen.queue)),
    )
    # More than was ever charged means that a charge went unseen.
    if (
        USER_BOOK in importer.state.covered
        and book
        and not units.positive(units.pack(seen.size) - book.recorded)
    ):
        amount = {name: -value for name, value in (seen.size).items()}
        postings = (Posting("user", seen.user, "allocated", amount, level) for level in levels(seen.queue))
        importer.write(seen, Posted(tuple(postings)))


def _fits(seen: UserEvent, app: App, size: Quantities) -> bool:
    return seen.size == size and app.queue in (seen.queue, None) and app.user in (seen.user, None)


def learn_user(importer: ImportState, app: App, size: Quantities, at_ns: int) -> None:
    """Pair a placement with the user's charge, which may be all that names its user and queue."""
    fitting = [
        seen for seen in importer.users.charges if _fits(seen, app, size) and seen.at_ns > at_ns - PATIENCE_NS
    ]
    if not fitting:
        return
    # A user whose credit is waiting too is in the middle of another application's swap.
    seen = min(fitting, key=lambda seen: any(credit.user == seen.user for credit in importer.users.credits))
    importer.users.charges.remove(seen)
    if app.user is None or app.queue is None:
        importer.write(seen, AppChanged(app.id, ensure_queue(importer, seen, seen.queue), seen.user))


def take_credit(importer: ImportState, app: App, size: Quantities) -> bool:
    """Whether the user's book has been credited with this release."""
    for seen in importer.users.credits:
        if _fits(seen, app, size):
            importer.users.credits.remove(seen)
            return True
    return False
