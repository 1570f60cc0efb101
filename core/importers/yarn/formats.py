"""What YARN writes that can be imported."""

from datetime import tzinfo
from functools import partial

from hindcast.core.importers.source_format import LogFormat
from hindcast.core.importers.wrappers.order import Clock
from hindcast.core.importers.yarn import layouts
from hindcast.core.importers.yarn.parser import YarnParser


class ResourceManagerLog(LogFormat):
    id = "yarn-log"
    title = "a YARN ResourceManager log"
    platform = "YARN"
    rank = 30
    line_start = layouts.START
    own_line = layouts.RESOURCE_MANAGER_LINE
    holds_json = False

    def clock(self, zone: tzinfo) -> Clock:
        return partial(layouts.line_time, zone=zone)

    def parser(self, zone: tzinfo) -> YarnParser:
        return YarnParser(zone)
