"""YuniKorn's event records, from the stream or from batches, 1.4 to master, as source events.

A node's records name an allocation by its key. An application's name it by its key from 1.6, by
`<key>-0` in 1.5 and by a random UUID in 1.4; a recovered one goes by its key in every version. No
record says which version wrote it, so the parser learns that from the placements it sees.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from hindcast.core.importers.source_events import (
    BIND_FAILED,
    NODE_BOOK,
    NODE_REMOVED,
    PREEMPTED,
    STOPPED,
    TIMEOUT,
    USER_BOOK,
    Place,
    ReportedBook,
    SawAlive,
    SawAllocated,
    SawAppAdded,
    SawAppEnded,
    SawAppRejected,
    SawAppState,
    SawAsk,
    SawAskRemoved,
    SawInstance,
    SawNodeAdded,
    SawNodeCharged,
    SawNodeCredited,
    SawNodeRemoved,
    SawNodeResized,
    SawNodeSchedulable,
    SawNote,
    SawQueueAdded,
    SawQueueLimit,
    SawQueueRemoved,
    SawReleased,
    SawReleasing,
    SawReporting,
    SawReserved,
    SawStart,
    SawSwapped,
    SawUnreserved,
    SawUserCharged,
    SawUserCredited,
    SourceEvent,
    Tally,
)
from hindcast.core.model.events.notes import SlotNote
from hindcast.core.model.resources import MAX_QUANTITY, Quantities
from hindcast.core.yunikorn.event_codes import ADD, APP, NODE, NONE, QUEUE, REMOVE, REQUEST, SET, STATES, USER
from hindcast.core.yunikorn.wire import EventRecord

_ENDINGS = {500: STOPPED, 501: PREEMPTED, 502: TIMEOUT, 504: NODE_REMOVED}
_ASK_ENDINGS = {100: STOPPED, 102: TIMEOUT}
_SLOT_NOTES = {
    213: SlotNote.NO_QUEUE_SLOT,
    214: SlotNote.QUEUE_SLOT_FREE,
    215: SlotNote.NO_USER_SLOT,
    216: SlotNote.USER_SLOT_FREE,
}
_PREEMPTED_BY = re.compile(r"Preempted by (?:(\S+) from application)?")
_NUMBERED_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}-0")
_CHARGES_KEPT = 256  # an application claims its node's charge within a few records


Reader = Callable[[Place, EventRecord, Quantities], SourceEvent]


def _of_request(at: Place, r: EventRecord, size: Quantities) -> SourceEvent:
    key, app = r.object_id, r.reference_id
    if preempted := _PREEMPTED_BY.match(r.message):
        return SawReleasing(*at, key, app, termination=PREEMPTED, preemptor=preempted[1] or "")
    return SawNote(*at, key, app, says=r.message)


def _app_note(at: Place, r: EventRecord, size: Quantities) -> SourceEvent:
    says = _SLOT_NOTES[r.detail].value if r.detail else r.message
    return SawNote(*at, r.reference_id, r.object_id, says=says)


def _app_state(at: Place, r: EventRecord, size: Quantities) -> SourceEvent:
    return SawAppState(*at, r.object_id, STATES[r.detail])


def _app_ended(at: Place, r: EventRecord, size: Quantities) -> SourceEvent:
    if r.reference_id:  # a release whose termination type has no detail of its own: a failed bind's
        return SawReleased(*at, r.reference_id, r.object_id, "", BIND_FAILED, size)
    return SawAppEnded(*at, r.object_id)


def _ask_removed(at: Place, r: EventRecord, size: Quantities) -> SourceEvent:
    return SawAskRemoved(*at, r.reference_id, r.object_id, "", _ASK_ENDINGS[r.detail])


def _released(at: Place, r: EventRecord, size: Quantities) -> SourceEvent:
    return SawReleased(*at, r.reference_id, r.object_id, "", _ENDINGS[r.detail], size)


# By the record's type, change and detail.
_READERS: dict[tuple[int, int, int], Reader] = {
    (REQUEST, NONE, 0): _of_request,
    (APP, ADD, 201): lambda at, r, size: SawAsk(*at, r.reference_id, r.object_id, "", size),
    (APP, ADD, 200): lambda at, r, size: SawAllocated(*at, r.reference_id, r.object_id, "", size),
    (APP, REMOVE, 0): _app_ended,
    (APP, REMOVE, 202): lambda at, r, _: SawAppRejected(*at, r.object_id, r.message),
    (APP, SET, 202): lambda at, r, _: SawAppRejected(*at, r.object_id, r.message),
    (APP, REMOVE, 503): lambda at, r, _: SawSwapped(*at, "", r.object_id, "", r.reference_id),
    **{(APP, REMOVE, detail): _ask_removed for detail in _ASK_ENDINGS},
    **{(APP, NONE, detail): _app_note for detail in (0, *_SLOT_NOTES)},
    **{(APP, SET, detail): _app_state for detail in STATES},
    **{(APP, REMOVE, detail): _released for detail in _ENDINGS},
    (NODE, ADD, 0): lambda at, r, size: SawNodeAdded(*at, r.object_id, size),
    (NODE, REMOVE, 300): lambda at, r, _: SawNodeRemoved(*at, r.object_id),
    (NODE, SET, 302): lambda at, r, _: SawNodeSchedulable(*at, r.object_id, r.message.endswith("true")),
    (NODE, SET, 304): lambda at, r, size: SawNodeResized(*at, r.object_id, size),
    (NODE, ADD, 303): lambda at, r, size: SawNodeCharged(*at, r.reference_id, "", r.object_id, size),
    (NODE, REMOVE, 303): lambda at, r, _: SawNodeCredited(*at, r.reference_id, "", r.object_id),
    (NODE, ADD, 306): lambda at, r, _: SawReserved(*at, r.reference_id, "", r.object_id),
    (NODE, REMOVE, 306): lambda at, r, _: SawUnreserved(*at, r.reference_id, "", r.object_id),
    (QUEUE, ADD, 0): lambda at, r, _: SawQueueAdded(*at, r.object_id, dynamic=False),
    (QUEUE, ADD, 401): lambda at, r, _: SawQueueAdded(*at, r.object_id, dynamic=True),
    (QUEUE, REMOVE, 0): lambda at, r, _: SawQueueRemoved(*at, r.object_id),
    (QUEUE, REMOVE, 401): lambda at, r, _: SawQueueRemoved(*at, r.object_id),
    (QUEUE, SET, 403): lambda at, r, size: SawQueueLimit(*at, r.object_id, "max_resources", size),
    (QUEUE, SET, 404): lambda at, r, size: SawQueueLimit(*at, r.object_id, "guaranteed", size),
    (QUEUE, ADD, 405): lambda at, r, _: SawAppAdded(*at, r.reference_id, r.object_id),
    (USER, ADD, 603): lambda at, r, size: SawUserCharged(*at, r.reference_id, r.object_id, size),
    (USER, REMOVE, 603): lambda at, r, size: SawUserCredited(*at, r.reference_id, r.object_id, size),
}


class EventParser:
    """Reads the records of one stream, or of successive batches."""

    def __init__(self) -> None:
        self._instance = ""
        self._unannounced = False
        self._active = False  # this process has had a root queue, nodes or applications
        self._reported: tuple[ReportedBook, ...] = ()
        self._charges: dict[str, SawNodeCharged] = {}  # the latest that nothing has claimed, by key
        self._replaced: dict[str, SawSwapped] = {}  # by application: a swap that lacks its second half
        self._numbered = False  # applications add `-0` to keys

    def instance(self, uuid: str) -> None:
        """Name the process that wrote the records that follow."""
        if uuid != self._instance:
            self._instance, self._unannounced, self._active = uuid, True, False

    def read(self, records: Iterable[tuple[str, str, EventRecord]], tally: Tally) -> Iterator[SourceEvent]:
        quiet: SawAlive | None = None
        for origin, text, record in records:
            at_ns, size = record.at_ns, _size(record)
            if size is None or not 0 < at_ns <= MAX_QUANTITY or not REQUEST <= record.type <= USER:
                tally.not_understood += 1
                continue
            if self._unannounced or not self._reported or record.type == USER:
                yield from self._about_source(record, origin)
            read = _READERS.get((record.type, record.change, record.detail))
            if read is None or not record.object_id:
                tally.ignored += 1
                quiet = SawAlive(at_ns, origin, "")
                continue
            tally.used += 1
            quiet, seen = None, read((at_ns, origin, text), record, size)
            if record.type == APP:
                yield from self._of_app(seen, record.object_id)
                continue
            if record.type == NODE:
                self._follow_charges(seen)
            elif isinstance(seen, SawQueueAdded) and seen.queue == "root":
                # Up to 1.6, a configuration reload makes a trial queue tree, and that is reported too.
                yield SawStart(*seen.place, may_be_reload=self._active)
                self._active = True  # another partition has a root of its own
            yield seen
        if quiet:
            yield quiet

    def _about_source(self, record: EventRecord, origin: str) -> Iterator[SourceEvent]:
        books = (NODE_BOOK, USER_BOOK) if record.type == USER else self._reported or (NODE_BOOK,)
        if books != self._reported:
            self._reported = books
            yield SawReporting(record.at_ns, origin, "", "events", books)
        if self._unannounced:
            self._unannounced = False
            yield SawInstance(record.at_ns, origin, "", self._instance)

    def _follow_charges(self, seen: SourceEvent) -> None:
        self._active = True
        if isinstance(seen, SawNodeCharged):
            self._charges[seen.key] = seen
            if len(self._charges) > _CHARGES_KEPT:
                del self._charges[next(iter(self._charges))]
        elif isinstance(seen, SawNodeCredited):
            self._charges.pop(seen.key, None)

    def _of_app(self, seen: SourceEvent, app: str) -> Iterator[SourceEvent]:
        self._active = True
        if not isinstance(seen, SawAppState) and (swap := self._replaced.pop(app, None)):
            if isinstance(seen, SawAllocated):
                key = self._key(seen.key)
                self._charges.pop(key, None)
                yield SawSwapped(*seen.place, key, app, "", swap.placeholder_key, seen.size)
                return
            yield swap
        if isinstance(seen, SawSwapped):
            seen.placeholder_key = self._key(seen.placeholder_key)
            self._replaced[app] = seen
            return
        if isinstance(seen, SawAllocated):
            self._claim(seen)
        elif isinstance(seen, SawReleased):
            seen.key = self._key(seen.key)
        yield seen

    def _key(self, name: str) -> str:
        numbered = name.endswith("-0") and (self._numbered or _NUMBERED_UID.fullmatch(name))
        return name[:-2] if numbered else name

    def _claim(self, seen: SawAllocated) -> None:
        """Give a placement the key and the node of the charge that came before it."""
        charges = self._charges
        if seen.key.endswith("-0"):
            self._numbered = seen.key not in charges and (self._numbered or seen.key[:-2] in charges)
        seen.key = self._key(seen.key)
        if seen.key not in charges and USER_BOOK not in self._reported:  # later versions report users
            same_size = (charge.key for charge in reversed(charges.values()) if charge.size == seen.size)
            if key := next(same_size, ""):
                seen.key, seen.alias = key, seen.key
        if charge := charges.pop(seen.key, None):
            seen.node = charge.node


def _size(record: EventRecord) -> Quantities | None:
    """The record's non-zero quantities, or None if one is out of range."""
    wire = record.resource.resources if record.resource else None
    size = {name: quantity.value for name, quantity in wire.items() if quantity.value} if wire else {}
    return None if size and max(map(abs, size.values())) > MAX_QUANTITY else size
