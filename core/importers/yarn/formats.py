"""What YARN writes that can be imported."""

from collections.abc import Callable, Iterator
from datetime import timezone, tzinfo
from functools import partial

from hindcast.core.importers.source_format import LogFormat
from hindcast.core.importers.wrappers.order import Clock
from hindcast.core.importers.wrappers.unwrap import Lines
from hindcast.core.importers.yarn import layouts
from hindcast.core.importers.yarn.parser import YarnParser
from hindcast.core.importers.yarn.summer_time import with_offsets


class ResourceManagerLog(LogFormat):
    id = "yarn-log"
    title = "a YARN ResourceManager log"
    platform = "YARN"
    rank = 30
    line_start = layouts.START
    own_line = layouts.RESOURCE_MANAGER_LINE
    holds_json = False
    written_in_order = (
        ("from NEW to ALLOCATED", "Assigned container"),
        ("from NEW to ALLOCATED", "AM Allocated Container"),
        ("from RUNNING to COMPLETED", "AM Released Container"),
        ("from RUNNING to COMPLETED", "Released container"),
        ("leaf-queue of parent", "Accepted application"),
    )

    def clock(self, zone: tzinfo) -> Clock:
        return partial(layouts.line_time, zone=zone)

    def dated(self, read: Callable[[], Iterator[Lines]], zone: tzinfo) -> Iterator[Lines]:
        return read() if isinstance(zone, timezone) else with_offsets(read, zone)

    def parser(self, zone: tzinfo) -> YarnParser:
        return YarnParser(zone)
