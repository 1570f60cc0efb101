"""Requests as the lines of a scenario file."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from hindcast.core.model.events.base import Request
from hindcast.core.model.events.requests import AnyRequest, Schedule
from hindcast.core.model.resources import SECOND_NS

Timed = tuple[int, AnyRequest]  # nanoseconds on the virtual clock

_RequestT = TypeVar("_RequestT", bound=Request)
_encode = msgspec.json.Encoder(order="deterministic").encode


def scenario_lines(requests: Iterable[Timed]) -> Iterator[str]:
    """One line of JSON a request, without its ending. Defaults are left out."""
    for at_ns, request in requests:
        if isinstance(request, Schedule):
            request = replace(request, during=tuple(map(_from_outside, request.during)))
        fields = msgspec.json.format(_encode(_from_outside(request)), indent=0).decode()
        yield f'{{"at": {format_seconds(at_ns)}, {fields[1:]}'


def request_objects(requests: Iterable[Timed]) -> list[dict[str, Any]]:
    """A scenario as results give it."""
    return list(map(msgspec.json.decode, scenario_lines(requests)))


def request_line(request: dict[str, Any]) -> str:
    return msgspec.json.format(msgspec.json.encode(request), indent=0).decode()


def format_seconds(at_ns: int) -> str:
    """Exact, which a float is not once the clock shows a date."""
    seconds, fraction = divmod(at_ns, SECOND_NS)
    return f"{seconds}.{fraction:09}".rstrip("0") if fraction else str(seconds)


def _from_outside(request: _RequestT) -> _RequestT:
    return request if request.sender == "outside" else replace(request, sender="outside")
