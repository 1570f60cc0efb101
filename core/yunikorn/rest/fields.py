"""How YuniKorn writes its values."""

from typing import Any

from hindcast.core.model.resources import SECOND_NS, Quantities

Json = dict[str, Any]

CLUSTER_ID = "hindcast"
_MAX_PERCENT = 2**31 - 1


def present(**fields: object) -> Json:
    """The fields that YuniKorn leaves out when they are empty, zero or false."""
    return {name: value for name, value in fields.items() if value}


def stamp_ns(at_ns: int) -> int:
    """A scenario's clock starts at 0, which a reader takes for no time at all."""
    return at_ns or 1


def percentages(used: Quantities, capacity: Quantities) -> Quantities:
    """Of each type that is in both, rounded down."""
    return {name: _percent(amount, capacity[name]) for name, amount in used.items() if name in capacity}


def _percent(used: int, capacity: int) -> int:
    if used <= 0:
        return 0
    return min(int(used / capacity * 100), _MAX_PERCENT) if capacity > 0 else 100


def go_duration(span_ns: int) -> str:
    """Such as `250ms`, `30s` or `1h0m0s`."""
    for symbol, unit_ns in (("ns", 1), ("\N{MICRO SIGN}s", 10**3), ("ms", 10**6)):
        if 0 < span_ns < unit_ns * 1000:
            return _decimal(span_ns, unit_ns) + symbol
    minutes, rest_ns = divmod(span_ns, 60 * SECOND_NS)
    hours, minutes = divmod(minutes, 60)
    larger = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{larger}{_decimal(rest_ns, SECOND_NS)}s"


def _decimal(span_ns: int, unit_ns: int) -> str:
    whole, fraction = divmod(span_ns, unit_ns)
    return f"{whole}.{fraction * SECOND_NS // unit_ns:09}".rstrip("0").rstrip(".")
