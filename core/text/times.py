"""Times as users write and read them: ISO 8601, in UTC unless they name a zone."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SECONDS = re.compile(r"([0-9]{1,8}(?:\.[0-9]{1,6})?) ?s")
_NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def time_ns(moment: datetime) -> int:
    return (_aware(moment) - _EPOCH) // _MICROSECOND * 1000


def iso_time(moment: datetime) -> str:
    return _aware(moment).astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def iso_time_ns(at_ns: int) -> str:
    return iso_time(_EPOCH + at_ns // 1000 * _MICROSECOND)


def is_virtual(at_ns: int) -> bool:
    """A scenario's clock starts at 0, and no real log is from before 1973."""
    return at_ns < 10**17


def moment(at_ns: int) -> str:
    """In full, so that it can be given back to any option: ISO 8601, or `61.5 s` on a scenario's clock."""
    if not is_virtual(at_ns):
        return iso_time_ns(at_ns)
    return f"{Decimal(at_ns // 1000).scaleb(-6).normalize():f} s"


def in_seconds(text: str) -> bool:
    """Whether it is written as a time on a scenario's clock."""
    return bool(_SECONDS.fullmatch(_bare(text)))


def time_span_ns(given: str | datetime, zone: tzinfo = UTC) -> tuple[int, int]:
    """The first and the last nanosecond that a time stands for. Raises `ValueError` if it is no time.

    Times are printed to the microsecond, and an event's printed time must find that event.
    """
    finer = None
    if isinstance(given, str):
        if seconds := _SECONDS.fullmatch(_bare(given)):
            first = int(Decimal(seconds[1]).scaleb(9))
            return first, first + 999
        finer, given = _NANOSECONDS.search(given), datetime.fromisoformat(_bare(given).upper())
    first = time_ns(given if given.tzinfo else given.replace(tzinfo=zone))
    if finer:
        first += int(finer[1].ljust(3, "0"))
    return first, first + (0 if finer else 999)


def _bare(text: str) -> str:
    """Without the punctuation that comes along when a time is copied out of a sentence."""
    return text.strip().rstrip(".,;:")


def clock(at_ns: int) -> str:
    """To the second, for reading: `2026-03-01 09:30:00Z`."""
    return iso_time_ns(at_ns)[:19].replace("T", " ") + "Z"
