"""What YuniKorn writes that can be imported."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import Any

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.source_format import DocumentFormat, LogFormat
from hindcast.core.importers.wrappers.documents import Document, Outline
from hindcast.core.importers.wrappers.order import Clock
from hindcast.core.importers.wrappers.unwrap import Numbered
from hindcast.core.importers.yunikorn import event_lines, replies
from hindcast.core.importers.yunikorn.console import ConsoleParser, line_time
from hindcast.core.importers.yunikorn.dump_reader import read_dumps
from hindcast.core.importers.yunikorn.dumps import EmptyDump, read_dump

CONSOLE_START = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+(?:Z|[+-]\d\d:?\d\d)\s+(?:DEBUG|INFO|WARN|ERROR|DPANIC|PANIC|FATAL)\s"
_DUMP_KEYS = {"partitions", "appHistory", "clusterInfo", "containerHistory", "rmDiagnostics"}


class ConsoleLog(LogFormat):
    id = "yunikorn-log"
    title = "a YuniKorn console log"
    rank = 30
    line_start = re.compile(CONSOLE_START)
    own_line = re.compile(CONSOLE_START + r"\s*(?:core|shim)\b")
    written_in_order = (
        ("node allocation processed", "scheduler allocation processed"),
        ("node allocation processed", "was removed while allocating"),
        ("removing allocation from application", "removing allocation from node"),
        ("node allocation removed", "removing allocation from node"),
        ("not found in active node list", "Application removed from partition"),
    )

    def clock(self, zone: tzinfo) -> Clock:
        return line_time

    def parser(self, zone: tzinfo) -> ConsoleParser:
        return ConsoleParser()


class _EventLog(LogFormat):
    exportable = False
    is_header = staticmethod(event_lines.is_header)

    def record_lines(self, parts: Iterable[tuple[str, Any]], path: str) -> Iterator[Numbered]:
        return event_lines.as_stream(parts, path)

    def clock(self, zone: tzinfo) -> Clock:
        return event_lines.record_time

    def parser(self, zone: tzinfo) -> event_lines.EventLineParser:
        return event_lines.EventLineParser()


class EventBatch(_EventLog):
    id = "yunikorn-event-batch"
    title = "a YuniKorn event batch"
    rank = 10

    def record_path(self, outline: Outline) -> str | None:
        if outline.keys & {"EventRecords", "LowestID"}:
            return "EventRecords.item"
        return "item" if outline.has("item.timestampNano") else None


class EventStream(_EventLog):
    id = "yunikorn-event-stream"
    title = "a YuniKorn event stream"
    rank = 20

    def record_path(self, outline: Outline) -> str | None:
        return "" if outline.has("timestampNano") else None


class StateDump(DocumentFormat):
    id = "yunikorn-state-dump"
    title = "a YuniKorn state dump"
    rank = 50
    dates_others = True

    def recognises(self, outline: Outline) -> bool:
        if outline.has("partitions.item.queues.item.name") or outline.is_yaml:  # a configuration
            return False
        # If the keys were sorted, the applications come first and may fill the head.
        return bool(outline.keys & _DUMP_KEYS) or outline.has("applications.item.applicationID")

    def read(self, document: Document) -> Iterator[SourceEvent]:
        for dump in read_dumps(document.chunks, document.name):
            try:
                yield from read_dump(dump, document.name, document.tally)
            except EmptyDump as empty:
                document.tally.ignored += 1
                document.warn(f"{empty} It was left out.")


class _Reply(DocumentFormat):
    rank = 60  # after the dump that dates it
    read_reply: Callable[[Any, str], Sequence[SourceEvent]]

    def read(self, document: Document) -> Iterator[SourceEvent]:
        for reply in document.values(""):
            document.tally.used += 1
            yield from self.read_reply(reply, document.name)


class UsageReply(_Reply):
    id = "yunikorn-usage"
    title = "YuniKorn's usage of users or groups"
    read_reply = staticmethod(replies.read_usage)

    def recognises(self, outline: Outline) -> bool:
        return outline.has("item.queues.queuePath") or outline.has("queues.queuePath")


class HealthCheckReply(_Reply):
    id = "yunikorn-health-check"
    title = "its health check"
    read_reply = staticmethod(replies.read_health)

    def recognises(self, outline: Outline) -> bool:
        return outline.has("HealthChecks.item.Name")


class ClustersReply(_Reply):
    id = "yunikorn-clusters"
    title = "its /ws/v1/clusters"
    read_reply = staticmethod(replies.read_clusters)

    def recognises(self, outline: Outline) -> bool:
        return outline.has("item.rmBuildInformation")
