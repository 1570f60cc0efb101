"""How users name a position in a log: by an event's index, or by a time."""

import re
from datetime import datetime

from hindcast.core.errors import InputError
from hindcast.core.text.times import time_span_ns

At = int | str | datetime
"""An index, or a time: the last event at or before it."""

_INDEX = re.compile(r"\s*[-+]?[0-9]{1,30}\s*")


def index_or_time(at: At) -> At:
    """An index that was typed as text becomes a number."""
    return int(at) if isinstance(at, str) and _INDEX.fullmatch(at) else at


def latest_ns(at: str | datetime, log_name: str) -> int:
    """The last nanosecond that a time may stand for."""
    try:
        _, last_ns = time_span_ns(at)
    except ValueError:
        expected = "an event's index nor an ISO 8601 time such as 2026-03-01T09:30:00Z"
        raise InputError(f"{log_name}: {at!r} is neither {expected}.") from None
    return min(max(last_ns, -(2**63)), 2**63 - 1)
