"""Records as bytes, on their way from the fold to the rows of `event_log`.

The fold's process is the busy one in a long job, so packing does only what needs the events themselves.
The rest of a row is read back from its body by whichever process commits it.
"""

from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from hindcast.core.errors import InputError
from hindcast.core.model.events import AnyEvent, Record, encode_event, encode_events, type_of
from hindcast.store.log.database.text import storable, storable_texts

_KIND_OF_TYPE = {event.__struct_config__.tag: event.kind for event in get_args(AnyEvent)}


class _Columns(Struct, array_like=True):
    first_idx: int
    steps: list[int]
    times_ns: list[int]
    bodies: bytes  # JSON, a line each
    origins: list[str]
    sources: list[str]


class _Heading(Struct, gc=False):
    """The fields of a body that have columns of their own."""

    type: str
    app: str | None = None
    node: str | None = None
    key: str | None = None


_decode_columns = msgspec.msgpack.Decoder(_Columns).decode
_decode_headings = msgspec.json.Decoder(_Heading).decode_lines


def pack(records: list[Record]) -> bytes:
    """They must be consecutive."""
    times_ns = [record.at_ns for record in records]
    if not (_fits_64_bits(min(times_ns)) and _fits_64_bits(max(times_ns))):
        culprit = next(record for record in records if not _fits_64_bits(record.at_ns))
        raise _unstorable(culprit, "is at a time outside the years 1678 to 2262")
    try:
        return _encode(records, times_ns)
    except UnicodeEncodeError:
        return _encode(list(map(_in_valid_unicode, records)), times_ns)


def _fits_64_bits(at_ns: int) -> bool:
    return -(2**63) <= at_ns < 2**63


def _encode(records: list[Record], times_ns: list[int]) -> bytes:
    columns = _Columns(
        records[0].idx,
        [record.step for record in records],
        times_ns,
        encode_events([record.event for record in records]),
        [record.origin or "" for record in records],
        [record.source or "" for record in records],
    )
    return msgspec.msgpack.encode(columns)


def _in_valid_unicode(record: Record) -> Record:
    """A source's text may have stand-ins, but an event must be stored as it is."""
    try:
        encode_event(record.event)
    except UnicodeEncodeError:
        raise _unstorable(record, "holds text that is not valid Unicode") from None
    return replace(record, origin=storable(record.origin), source=storable(record.source))


def _unstorable(record: Record, problem: str) -> InputError:
    place = storable(record.origin) or f"event {record.idx}"
    return InputError(f"{place}: `{type_of(record.event)}` {problem}.")


def unchained_rows(packed: bytes) -> list[list[Any]]:
    """Every column but the hash."""
    columns = _decode_columns(packed)
    bodies, headings = columns.bodies.decode(), _decode_headings(columns.bodies)
    if "\\" in bodies:  # perhaps an escaped NUL
        headings = [_Heading(*map(storable, astuple(heading))) for heading in headings]
    rows = zip(
        range(columns.first_idx, columns.first_idx + len(headings)),
        columns.steps,
        columns.times_ns,
        [_KIND_OF_TYPE[heading.type] for heading in headings],
        [heading.type for heading in headings],
        [heading.app or "" for heading in headings],
        [heading.node or "" for heading in headings],
        [heading.key or "" for heading in headings],
        bodies[:-1].split("\n"),
        storable_texts(columns.origins),
        storable_texts(columns.sources),
        strict=True,
    )
    return list(map(list, rows))
