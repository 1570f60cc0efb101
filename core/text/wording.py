"""Numbers and names as people read them."""

import re
from collections.abc import Iterable, Mapping

from hindcast.core.model.constraints import Taint
from hindcast.core.model.resources import COUNT, SECOND_NS

# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_TIME_UNITS = (("d", 86400 * SECOND_NS), ("h", 3600 * SECOND_NS), ("min", 60 * SECOND_NS), ("s", SECOND_NS))


def printable(text: str) -> str:
    """One line that a terminal shows and does not obey."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def unit(resource: str, largest: int) -> tuple[str, int]:
    """The symbol, if any, and the size of the unit that suits amounts of a resource up to `largest`."""
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        power = min(max(abs(largest).bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
        return _BYTE_UNITS[power], 1024**power
    return "", 1000 if resource == "vcore" else 1


def figure(resource: str, amount: int) -> str:
    """`1.5` for vcore, `2 GiB` for memory."""
    symbol, size = unit(resource, amount)
    return f"{_decimal(amount / size, 3) if size > 1 else f'{amount:,}'} {symbol if amount else ''}".rstrip()


def quantity(resource: str, amount: int) -> str:
    """`1.5 vcore`, `2 GiB memory`, or a bare number for a count."""
    if resource == "pods":
        return plural(amount, "pod")
    return figure(resource, amount) + ("" if resource == COUNT else f" {resource}")


def quantities(amounts: Mapping[str, int]) -> str:
    """`2 GiB memory, 1.5 vcore`, or `0`."""
    return ", ".join(quantity(name, amount) for name, amount in sorted(amounts.items()) if amount) or "0"


def taint_text(taint: Taint) -> str:
    return f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"


def time_unit(span_ns: int) -> tuple[str, int]:
    """The symbol and the length of the unit that suits a span."""
    return next((unit for unit in _TIME_UNITS if abs(span_ns) >= unit[1]), ("ms", 1_000_000))


def duration(span_ns: int) -> str:
    """`2.5 min`, `0.04 ms`."""
    name, size = time_unit(span_ns)
    return f"{_decimal(span_ns / size, 3 if abs(span_ns) < size else 1)} {name}"


def plural(count: int, noun: str) -> str:
    """`1 event`, `1,200 events`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    """`a, b and c`."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def sentence(text: str) -> str:
    """With a full stop, and a capital unless the first word may be a name."""
    opening = text[0].upper() if text.partition(" ")[0].isalpha() else text[:1]
    return opening + text[1:] + ("" if text.endswith((".", "?")) else ".")


def _decimal(number: float, places: int) -> str:
    return f"{number:,.{places}f}".rstrip("0").rstrip(".")
