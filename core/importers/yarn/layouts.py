"""The log4j layouts that ResourceManagers are run with: time, level, perhaps a thread, class, message."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from hindcast.core.model.resources import SECOND_NS

_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)"
_THREAD = r"(?:\[[^\]\n]*+\]+ +)?"
_START = rf"(\d{{4}}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?=[,.]\d{{3}} )|\d\d/\d\d/\d\d \d\d:\d\d:\d\d)(?:[,.](\d{{3}}))? +{_THREAD}({_LEVEL}) +"
_CLASS = rf"{_THREAD}([\w.$]++)(?: \([^\n]*?\))?(?::| -)(?: |$)"

START = re.compile(_START)
LINE = re.compile(_START + _CLASS + "(.*)")
RESOURCE_MANAGER_LINE = re.compile(
    rf"{_START}{_THREAD}[\w.]*?\b(?:resourcemanager\.|ResourceManager\b|RM(?:Container|App|Node)Impl"
    r"|(?:Capacity|Fair|Fifo)Scheduler|\w*SchedulerNode|LeafQueue|ParentQueue)"
)


@lru_cache(maxsize=64)
def _second_ns(second: str, zone: tzinfo) -> int | None:
    try:
        moment = datetime.fromisoformat("20" + second.replace("/", "-") if "/" in second else second)
    except ValueError:
        return None
    fits_int64 = 1970 < moment.year < 2262
    return int(moment.replace(tzinfo=zone).timestamp()) * SECOND_NS if fits_int64 else None


def line_time(line: str, zone: tzinfo = UTC) -> int | None:
    """When a line was written, by a clock in that zone, or None if it does not say."""
    start = START.match(line)
    second_ns = _second_ns(start[1], zone) if start else None
    return second_ns + int(start[2] or 0) * 1_000_000 if start and second_ns else None
