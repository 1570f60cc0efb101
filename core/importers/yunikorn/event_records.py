"""YuniKorn's event records, from the stream or from batches, 1.4 to master, as sightings.

A node's records name an allocation by its key. An application's name it by its key from 1.6, by
`<key>-0` in 1.5 and by a random UUID in 1.4; a recovered one goes by its key in every version. No
record says which version wrote it, so the parser learns that from the placements it sees.
"""

import re
from collections.abc import Iterable, Iterator

from hindcast.core.importers.source_events import (
    BIND_FAILED,
    NO_QUEUE_SLOT,
    NO_USER_SLOT,
    NODE_BOOK,
    NODE_REMOVED,
    PREEMPTED,
    QUEUE_SLOT_FREE,
    STOPPED,
    TIMEOUT,
    USER_BOOK,
    USER_SLOT_FREE,
    Saw,
    Sighting,
    Tally,
)
from hindcast.core.model.resources import MAX_QUANTITY, Quantities
from hindcast.core.yunikorn.event_codes import ADD, APP, NODE, NONE, QUEUE, REMOVE, REQUEST, SET, STATES, USER
from hindcast.core.yunikorn.wire import EventRecord

_ENDINGS = {500: STOPPED, 501: PREEMPTED, 502: TIMEOUT, 504: NODE_REMOVED}

# (type, change, detail): the sighting and its reason
_MEANINGS: dict[tuple[int, int, int], tuple[Saw, str]] = {
    (REQUEST, NONE, 0): (Saw.NOTE, ""),
    (APP, ADD, 201): (Saw.ASKED, ""),
    (APP, ADD, 200): (Saw.ALLOCATED, ""),
    (APP, REMOVE, 0): (Saw.APP_ENDED, ""),
    (APP, REMOVE, 100): (Saw.ASK_REMOVED, STOPPED),
    (APP, REMOVE, 102): (Saw.ASK_REMOVED, TIMEOUT),
    (APP, REMOVE, 202): (Saw.APP_REJECTED, ""),
    (APP, SET, 202): (Saw.APP_REJECTED, ""),
    (APP, REMOVE, 503): (Saw.SWAPPED, ""),
    (APP, NONE, 0): (Saw.NOTE, ""),
    (APP, NONE, 213): (Saw.NOTE, NO_QUEUE_SLOT),
    (APP, NONE, 214): (Saw.NOTE, QUEUE_SLOT_FREE),
    (APP, NONE, 215): (Saw.NOTE, NO_USER_SLOT),
    (APP, NONE, 216): (Saw.NOTE, USER_SLOT_FREE),
    **{(APP, SET, detail): (Saw.APP_STATE, state) for detail, state in STATES.items()},
    **{(APP, REMOVE, detail): (Saw.RELEASED, ending) for detail, ending in _ENDINGS.items()},
    (NODE, ADD, 0): (Saw.NODE_ADDED, ""),
    (NODE, REMOVE, 300): (Saw.NODE_REMOVED, ""),
    (NODE, SET, 302): (Saw.NODE_SCHEDULABLE, ""),
    (NODE, SET, 304): (Saw.NODE_RESIZED, ""),
    (NODE, ADD, 303): (Saw.NODE_CHARGED, ""),
    (NODE, REMOVE, 303): (Saw.NODE_CREDITED, ""),
    (NODE, ADD, 306): (Saw.RESERVED, ""),
    (NODE, REMOVE, 306): (Saw.UNRESERVED, ""),
    (QUEUE, ADD, 0): (Saw.QUEUE_ADDED, ""),
    (QUEUE, ADD, 401): (Saw.QUEUE_ADDED, ""),
    (QUEUE, REMOVE, 0): (Saw.QUEUE_REMOVED, ""),
    (QUEUE, REMOVE, 401): (Saw.QUEUE_REMOVED, ""),
    (QUEUE, SET, 403): (Saw.QUEUE_LIMITED, "max"),
    (QUEUE, SET, 404): (Saw.QUEUE_LIMITED, "guaranteed"),
    (QUEUE, ADD, 405): (Saw.APP_ADDED, ""),
    (USER, ADD, 603): (Saw.USER_CHARGED, ""),
    (USER, REMOVE, 603): (Saw.USER_CREDITED, ""),
}
_PREEMPTED_BY = re.compile(r"Preempted by (?:(\S+) from application)?")
_NUMBERED_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}-0")
_CHARGES_KEPT = 256  # an application claims its node's charge within a few records


class EventParser:
    """Reads the records of one stream, or of successive batches."""

    def __init__(self) -> None:
        self._instance = ""
        self._unannounced = False
        self._active = False  # this process has had a root queue, nodes or applications
        self._reported: tuple[str, ...] = ()
        self._charges: dict[str, Sighting] = {}  # the latest that nothing has claimed, by key
        self._replaced: dict[str, Sighting] = {}  # by application: a swap that lacks its second half
        self._numbered = False  # applications add `-0` to keys

    def instance(self, uuid: str) -> None:
        """Name the process that wrote the records that follow."""
        if uuid != self._instance:
            self._instance, self._unannounced, self._active = uuid, True, False

    def read(self, records: Iterable[tuple[str, str, EventRecord]], tally: Tally) -> Iterator[Sighting]:
        quiet: Sighting | None = None
        for origin, text, record in records:
            at_ns, size = record.at_ns, _size(record)
            if size is None or not 0 < at_ns <= MAX_QUANTITY or not REQUEST <= record.type <= USER:
                tally.not_understood += 1
                continue
            if self._unannounced or not self._reported or record.type == USER:
                yield from self._about_source(record, origin)
            saw, reason = _MEANINGS.get((record.type, record.change, record.detail), (Saw.ALIVE, ""))
            sighting = Sighting(saw, at_ns, origin, text, size=size, reason=reason)
            if saw is Saw.ALIVE or not record.object_id:
                tally.ignored += 1
                quiet = Sighting(Saw.ALIVE, at_ns, origin, "")
                continue
            tally.used += 1
            quiet = None
            if record.type == APP:
                yield from self._of_app(sighting, record)
            elif record.type == NODE:
                yield self._of_node(sighting, record)
            elif record.type == QUEUE:
                yield from self._of_queue(sighting, record)
            elif record.type == USER:
                sighting.user, sighting.queue = record.object_id, record.reference_id
                yield sighting
            else:
                yield _of_request(sighting, record)
        if quiet:
            yield quiet

    def _about_source(self, record: EventRecord, origin: str) -> Iterator[Sighting]:
        books = (NODE_BOOK, USER_BOOK) if record.type == USER else self._reported or (NODE_BOOK,)
        if books != self._reported:
            self._reported = books
            yield Sighting(Saw.REPORTS, record.at_ns, origin, "", reason="events", detail=books)
        if self._unannounced:
            self._unannounced = False
            yield Sighting(Saw.INSTANCE, record.at_ns, origin, "", reason=self._instance)

    def _of_queue(self, s: Sighting, record: EventRecord) -> Iterator[Sighting]:
        s.queue, s.app = record.object_id, record.reference_id
        if s.saw is Saw.QUEUE_ADDED:
            s.flag = record.detail == 401
            if s.queue == "root":
                # Up to 1.6, a configuration reload makes a trial queue tree, and that is reported too.
                yield Sighting(Saw.STARTED, s.at_ns, s.origin, s.text, flag=not self._active)
                self._active = True  # another partition has a root of its own
        yield s

    def _of_node(self, s: Sighting, record: EventRecord) -> Sighting:
        s.node, s.key, self._active = record.object_id, record.reference_id, True
        if s.saw is Saw.NODE_CHARGED:
            self._charges[s.key] = s
            if len(self._charges) > _CHARGES_KEPT:
                del self._charges[next(iter(self._charges))]
        elif s.saw is Saw.NODE_CREDITED:
            self._charges.pop(s.key, None)
        elif s.saw is Saw.NODE_SCHEDULABLE:
            s.flag = record.message.endswith("true")
        return s

    def _of_app(self, s: Sighting, record: EventRecord) -> Iterator[Sighting]:
        s.app, s.key, self._active = record.object_id, record.reference_id, True
        saw = s.saw
        if saw is Saw.APP_ENDED and s.key:
            # A release whose termination type has no detail of its own: a failed bind's.
            saw, s.reason = Saw.RELEASED, BIND_FAILED
            s.saw = saw
        if saw is not Saw.APP_STATE and (swap := self._replaced.pop(s.app, None)):
            if saw is Saw.ALLOCATED:
                s.saw, s.other, s.key = Saw.SWAPPED, swap.other, self._key(s.key)
                self._charges.pop(s.key, None)
                yield s
                return
            yield swap
        if saw is Saw.SWAPPED:
            s.other, s.key, s.size = self._key(s.key), "", None
            self._replaced[s.app] = s
            return
        if saw is Saw.ALLOCATED:
            self._claim(s)
        elif saw is Saw.RELEASED:
            s.key = self._key(s.key)
        elif saw is Saw.APP_REJECTED:
            s.reason = record.message
        elif saw is Saw.NOTE:
            s.detail, s.reason = "waiting", s.reason or record.message
        yield s

    def _key(self, name: str) -> str:
        numbered = name.endswith("-0") and (self._numbered or _NUMBERED_UID.fullmatch(name))
        return name[:-2] if numbered else name

    def _claim(self, s: Sighting) -> None:
        """Give a placement the key and the node of the charge that came before it."""
        if s.key.endswith("-0"):
            self._numbered = s.key not in self._charges and (self._numbered or s.key[:-2] in self._charges)
        s.key = self._key(s.key)
        if s.key not in self._charges and USER_BOOK not in self._reported:  # later versions report users
            same_size = (c.key for c in reversed(self._charges.values()) if c.size == s.size)
            if key := next(same_size, ""):
                s.key, s.alias = key, s.key
        if charge := self._charges.pop(s.key, None):
            s.node = charge.node


def _of_request(s: Sighting, record: EventRecord) -> Sighting:
    s.key, s.app = record.object_id, record.reference_id
    if preempted := _PREEMPTED_BY.match(record.message):
        s.saw, s.reason, s.other = Saw.RELEASING, PREEMPTED, preempted[1] or ""
    else:
        s.detail, s.reason = "waiting", record.message
    return s


def _size(record: EventRecord) -> Quantities | None:
    """The record's non-zero quantities, or None if one is out of range."""
    wire = record.resource.resources if record.resource else None
    size = {name: quantity.value for name, quantity in wire.items() if quantity.value} if wire else {}
    return None if size and max(map(abs, size.values())) > MAX_QUANTITY else size
