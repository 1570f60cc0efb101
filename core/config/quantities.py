"""Quantities as queues.yaml writes them: `500m`, `2Gi`, `10`."""

import re
from fractions import Fraction

from hindcast.core.model.resources import COUNT, MAX_QUANTITY, Quantities
from hindcast.core.text.suggest import quoted

VCORE = "vcore"
_MAX_TYPE_CHARS = 512  # Kubernetes allows 317, and Postgres cannot index a name of any length
MAX_RESOURCE_TYPES = 64

_DECIMAL = {suffix: 1000**power for power, suffix in enumerate("kMGTPE", 1)}
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_SCALES = {"": 1, **_DECIMAL, **_BINARY}
_QUANTITY = re.compile(r"([0-9]{1,100})(\.[0-9]{1,20})?\s*([A-Za-z]*)", re.ASCII)


def parse_quantity(resource: str, text: str) -> int:
    """The raw value: thousandths of a core for `vcore`. Raises ValueError with the cause."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{quoted(text)} is not a quantity; write digits and perhaps a suffix, like 512Mi")
    digits, fraction, suffix = match.groups()
    if suffix == "m" and resource != VCORE:
        raise ValueError(f"{quoted(text)} is in thousandths, which only vcore allows; M is a million")
    if suffix != "m" and suffix not in _SCALES:
        raise ValueError(f"{quoted(text)} has an unknown suffix; use one of {' '.join(_SCALES).strip()}")
    scale = 1 if suffix == "m" else _SCALES[suffix] * (1000 if resource == VCORE else 1)
    if fraction:
        whole = format_quantity(resource, round(Fraction(digits + fraction) * scale))
        raise ValueError(f"{quoted(text)} has a decimal point, which quantities may not; write {whole}")
    if int(digits) * scale > MAX_QUANTITY:
        raise ValueError(f"{quoted(text)} does not fit in 64 bits")
    return int(digits) * scale


def format_quantity(resource: str, value: int) -> str:
    """The shortest text that `parse_quantity` reads as this value."""
    if resource == VCORE:
        return f"{value}m" if value % 1000 else str(value // 1000)
    return min((f"{value // scale}{unit}" for unit, scale in _SCALES.items() if value % scale == 0), key=len)


def format_quantities(quantities: Quantities) -> str:
    return ", ".join(f"{name} {format_quantity(name, value)}" for name, value in quantities.items())


def check_resource_type(name: str) -> None:
    if name == COUNT:
        raise ValueError(f"the resource type {COUNT!r} is reserved by Hindcast; choose another name")
    if not (0 < len(name) <= _MAX_TYPE_CHARS and name.isprintable()):
        raise ValueError(f"{quoted(name)} cannot name a resource type")


def unless_zero(quantities: Quantities) -> Quantities | None:
    """An entirely zero maximum or guarantee counts as unset."""
    return quantities if any(quantities.values()) else None


def excess(quantities: Quantities, bound: Quantities) -> tuple[str, str] | None:
    """The quantities above their bound, and those bounds, as text. A type with no bound is free."""
    over = {name: value for name, value in quantities.items() if value > bound.get(name, value)}
    if not over:
        return None
    return format_quantities(over), format_quantities({name: bound[name] for name in over})


def tightest(first: Quantities, second: Quantities) -> Quantities:
    return first | {name: min(value, first.get(name, value)) for name, value in second.items()}
