"""The log4j layouts that ResourceManagers are run with: time, level, perhaps a thread, writer, message.

The writer is a class, perhaps with its place in the source: `a.b.Class:`, `Class:242 -`,
`b.Class (Class.java:handle(410)) -` or, on EMR, `a.b.Class (thread):`.
"""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from hindcast.core.model.resources import SECOND_NS

_TIME = (
    r"(?P<time>(?P<second>(?:\d{4}-\d\d-\d\d[ T]|\d\d/\d\d/\d\d |\d{4}/\d\d/\d\d )\d\d:\d\d:\d\d)"
    r"(?:[,.](?P<fraction>\d{3,9}))?(?P<offset>Z| ?[+-]\d\d(?::?\d\d)?)?)"
)
_LEVEL = r"\[?(?P<level>TRACE|DEBUG|INFO|WARN|ERROR|FATAL) ?\]?"
_THREAD = r"(?:\[[^\]\n]*+\]+ +)?"
# A shipper's prefix can have a time and a level too, but then another time follows.
_START = rf"{_TIME}\]? +{_THREAD}{_LEVEL} ++(?!\d\d[\d/])"
_WRITER = rf"{_THREAD}(?P<writer>[\w.$]++)(?::\d++)?(?: ?\([^\n]*?\))?(?::| -)(?: |$)"

START = re.compile(_START)
LINE = re.compile(_START + _WRITER + "(?P<message>.*)")
RESOURCE_MANAGER_LINE = re.compile(
    rf"{_START}{_THREAD}[\w.]*?\b(?:resourcemanager\.|ResourceManager\b|RM(?:Container|App|Node)Impl"
    r"|(?:Capacity|Fair|Fifo)Scheduler|\w*SchedulerNode|(?:Abstract)?(?:Leaf|Parent)Queue)"
)


@lru_cache(maxsize=64)
def wall_time(second: str, offset: str | None = None) -> datetime | None:
    """As written, and so without a zone unless it has an offset."""
    century = "20" if second[2] == "/" else ""
    try:
        moment = datetime.fromisoformat(century + second.replace("/", "-") + (offset or "").strip())
    except ValueError:
        return None
    return moment if 1970 < moment.year < 2262 else None  # nanoseconds must fit in 64 bits


@lru_cache(maxsize=64)
def _second_ns(second: str, offset: str | None, zone: tzinfo) -> int | None:
    moment = wall_time(second, offset)
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp()) * SECOND_NS if moment else None


def start_time(start: re.Match[str], zone: tzinfo) -> int | None:
    second, fraction, offset = start.group("second", "fraction", "offset")
    second_ns = _second_ns(second, offset, zone)
    return second_ns and second_ns + int((fraction or "").ljust(9, "0"))


def line_time(line: str, zone: tzinfo = UTC) -> int | None:
    """When a line was written, by a clock in that zone unless it names its own. None if it does not say."""
    start = START.match(line)
    return start and start_time(start, zone)
