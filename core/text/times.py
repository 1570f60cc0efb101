"""Times as users write and read them: ISO 8601, in UTC unless they name a zone."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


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


def clock(at_ns: int) -> str:
    """To the second, for reading: `2026-03-01 09:30:00Z`."""
    return iso_time_ns(at_ns)[:19].replace("T", " ") + "Z"
