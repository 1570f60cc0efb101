"""From parsed JSON or YAML to a request, one field at a time so that an error can name its field."""

import re
from decimal import Decimal
from functools import cache
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec import Struct
from msgspec.structs import FieldInfo

from hindcast.core.config.quantities import VCORE, parse_quantity
from hindcast.core.model.config import Settings
from hindcast.core.model.constraints import Constraints
from hindcast.core.model.events.requests import AnyRequest, Change
from hindcast.core.model.resources import MAX_QUANTITY, SECOND_NS, Quantities
from hindcast.core.text.suggest import quoted, unknown
from hindcast.core.workloads.scenario.checks import MAX_TIME_S, FieldError

_REQUESTS = {cls.__struct_config__.tag: cls for cls in get_args(AnyRequest)}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?(\d[\d_]{0,99}(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Unquoted(str):
    """A YAML scalar, which is a number or a boolean only where the field wants one."""


def to_request(value: object) -> AnyRequest:
    if not isinstance(value, dict):
        raise FieldError((), "a request must be an object with a 'type'")
    tag = value.get("type")
    if not isinstance(tag, str):
        raise FieldError((), f"a request needs a 'type': one of {', '.join(_REQUESTS)}")
    if tag not in _REQUESTS:
        raise FieldError(("type",), unknown("type", tag, _REQUESTS))
    request: AnyRequest = _struct(_REQUESTS[tag], {key: item for key, item in value.items() if key != "type"})
    return request


def to_time_ns(value: object) -> int:
    """Decimals are exact: 0.1 is 100,000,000 ns however late the clock is."""
    seconds = _number(value)
    if seconds is None or not 0 <= seconds <= MAX_TIME_S:
        raise FieldError(("at",), f"must be a number of seconds from 0 to {MAX_TIME_S:,}")
    return round(seconds * SECOND_NS)


@cache
def _fields(cls: type[Struct]) -> dict[str, FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(cls) if field.name != "sender"}


def _struct(cls: type[Struct], given: dict[str, object]) -> Any:
    fields, values = _fields(cls), {}
    for key, value in given.items():
        if key == "at":
            raise FieldError((key,), "not allowed here; only a scenario's own requests have a time")
        if key not in fields:
            raise FieldError((key,), unknown("field", key, fields).replace(f" {quoted(key)}", "", 1))
        try:
            if value is not None:
                values[fields[key].name] = _value(fields[key], value)
        except FieldError as error:
            raise error.within(key) from None
    for key, field in fields.items():
        if field.required and field.name not in values:
            raise FieldError((key,), f"missing; {cls.__struct_config__.tag} needs it")
    return cls(**values)


def _value(field: FieldInfo, value: object) -> object:
    kinds = (field.type, *get_args(field.type))
    if Quantities in kinds:
        return {str(name): _quantity(name, item) for name, item in _mapping(value).items()}
    if Settings in kinds:
        return _struct(Settings, _mapping(value))
    if field.name == "during":
        if not isinstance(value, list):
            raise FieldError((), "must be a list of requests")
        return tuple(_change(position, item) for position, item in enumerate(value))
    if get_origin(field.type) is Literal and isinstance(value, str) and value not in kinds:
        raise FieldError((), unknown("value", value, get_args(field.type)))
    if (float in kinds or int in kinds) and (number := _number(value)) is not None:
        value = int(number) if int in kinds and _is_whole(number) else float(Decimal(number))
    elif bool in kinds and isinstance(value, Unquoted):
        value = _BOOLEANS.get(value.lower(), value)
    try:
        # Inside constraints, YAML's unquoted numbers and booleans are still text.
        return msgspec.convert(_storable(value), field.type, strict=Constraints not in kinds)
    except msgspec.ValidationError as error:
        cause = str(error).replace("- at `$[...]`", "as a value").replace("- at `$", "at `")
        raise FieldError((), cause[0].lower() + cause[1:]) from None


def _change(position: int, value: object) -> Change:
    try:
        request = to_request(value)
    except FieldError as error:
        raise error.within(position) from None
    if not isinstance(request, Change):
        raise FieldError((position, "type"), f"{request.__struct_config__.tag} cannot land inside a cycle")
    return request


def _quantity(name: str, value: object) -> int:
    number = _number(value)
    if number is not None and _is_whole(number):
        return int(number)
    if number is None and isinstance(value, str):
        try:
            return parse_quantity(name, value)
        except ValueError as error:
            raise FieldError((name,), str(error)) from None
    example = 'in thousandths, or text such as "500m"' if name == VCORE else 'or text such as "2Gi"'
    raise FieldError((name,), f"must be a whole number of at most 64 bits, {example}")


def _mapping(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise FieldError((), "must be an object of names and values")
    return value


def _number(value: object) -> int | Decimal | None:
    if isinstance(value, Unquoted) and _NUMBER.fullmatch(value):
        return Decimal(value)
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        return None
    return value if isinstance(value, int) or value.is_finite() else None


def _is_whole(number: int | Decimal) -> bool:
    return -MAX_QUANTITY - 1 <= number <= MAX_QUANTITY and number == int(number)


def _storable(value: object) -> object:
    """Plain values, without the characters that a database cannot hold."""
    if isinstance(value, str):
        if found := _UNSTORABLE.search(value):
            raise FieldError((), f"holds {found[0]!r}; text may have no NUL and no lone surrogate")
        return str(value)
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value
