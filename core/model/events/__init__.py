"""One vocabulary for our own history, faulty runs and imported logs. See docs/events.md."""

import msgspec

from hindcast.core.model.events.base import Event, Record
from hindcast.core.model.events.cluster import AnyClusterEvent
from hindcast.core.model.events.decisions import AnyDecision
from hindcast.core.model.events.observations import AnyObservation
from hindcast.core.model.events.requests import AnyRequest
from hindcast.core.model.events.runs import AnyRunEvent

__all__ = [
    "AnyEvent",
    "Event",
    "Record",
    "decode_event",
    "encode_event",
    "encode_events",
    "subjects",
    "type_of",
]

AnyEvent = AnyRequest | AnyDecision | AnyRunEvent | AnyObservation | AnyClusterEvent

_encoder = msgspec.json.Encoder(order="deterministic")
encode_event, encode_events = _encoder.encode, _encoder.encode_lines
decode_event = msgspec.json.Decoder[Event](AnyEvent).decode


def type_of(event: Event) -> str:
    return str(event.__struct_config__.tag)


def subjects(event: Event) -> tuple[str | None, str | None, str | None]:
    """The application, node and allocation key that an event is about."""
    return getattr(event, "app", None), getattr(event, "node", None), getattr(event, "key", None)
