"""The layout of YuniKorn's console lines: time, level, logger, caller, message and JSON fields."""

import re
from datetime import datetime
from functools import lru_cache

from hindcast.core.model.resources import MAX_QUANTITY, SECOND_NS, Quantities

MILLISECOND_NS = 1_000_000

_STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(?:Z|[+-]\d\d:?\d\d)"
_START = re.compile(rf"({_STAMP})\s+[A-Z]+\s")
_SPACED = re.compile(rf"({_STAMP})\s+([A-Z]+)\s+(?:(\S+)\s+)?(\S+\.go:\d+)\s+([^{{]*)(.*)")
# What Go and Kubernetes print between the lines: stack traces and klog.
_NOISE = re.compile(r"\s|$|[IWEF]\d{4} \d\d:|goroutine \d|[\w./-]+\.[\w(]")


@lru_cache(maxsize=64)
def _second_ns(second: str) -> int:
    moment = datetime.fromisoformat(second)
    if moment.tzinfo is None or not 1970 <= moment.year < 2262:  # what int64 nanoseconds hold
        raise ValueError(second)
    return int(moment.timestamp()) * SECOND_NS


def stamp_ns(stamp: str) -> int:
    return _second_ns(stamp[:19] + stamp[23:]) + int(stamp[20:23]) * MILLISECOND_NS


def line_time(line: str) -> int | None:
    """When a console line was written, or None if it is not one."""
    start = _START.match(line)
    try:
        return stamp_ns(start[1]) if start else None
    except ValueError:
        return None


def columns(line: str) -> list[str]:
    """The six columns of a line that has lost its tabs or has no logger; none if it is no line."""
    found = _SPACED.match(line)
    return [(column or "").strip() for column in found.groups()] if found else []


def is_noise(line: str) -> bool:
    return _NOISE.match(line) is not None


@lru_cache(maxsize=4096)
def quantities(text: str) -> Quantities:
    """Read `map[memory:1 vcore:2]`. The result is shared."""
    if text == "nil resource":
        return {}
    if not (text.startswith("map[") and text.endswith("]")):
        raise ValueError(text)
    pairs = (pair.rpartition(":") for pair in text[4:-1].split())
    amounts = {name: amount for name, _, digits in pairs if (amount := int(digits))}
    if any(abs(amount) > MAX_QUANTITY for amount in amounts.values()):
        raise ValueError(text)
    return amounts
