"""YuniKorn's event records as lines of JSON, between headers that name the process and the batch."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct

from hindcast.core.importers.source_events import SawLost, SourceEvent, Tally
from hindcast.core.importers.wrappers.unwrap import Numbered
from hindcast.core.importers.yunikorn.event_records import EventParser
from hindcast.core.model.resources import MAX_QUANTITY
from hindcast.core.yunikorn.wire import EventRecord

_BATCH_HEADER_KEYS = ("InstanceUUID", "LowestID", "HighestID")
_MOST_WAITING = 100_000  # the whole of a default ring buffer, and ten times a default batch


class EventsHeader(Struct):
    """What a batch says besides its records. A stream's first line has only the instance."""

    instance: str = msgspec.field(name="InstanceUUID")
    lowest_id: int | None = msgspec.field(default=None, name="LowestID")
    highest_id: int | None = msgspec.field(default=None, name="HighestID")


decode_record = msgspec.json.Decoder(EventRecord).decode
decode_header = msgspec.json.Decoder(EventsHeader).decode
_RECORD_TIME = re.compile(r'"timestampNano": ?(\d{1,19})[,}]')


def record_time(line: str) -> int | None:
    found = _RECORD_TIME.search(line) if line.startswith("{") else None
    return int(found[1]) if found and 0 < int(found[1]) <= MAX_QUANTITY else None


def is_header(line: str) -> bool:
    return line.startswith(('{"InstanceUUID"', '{"LowestID"', '{"HighestID"'))


def as_stream(parts: Iterable[tuple[str, Any]], record_path: str) -> Iterator[Numbered]:
    """A batch as the stream would have it: a line that names the instance, then a line a record."""
    header: dict[str, Any] = {}
    waiting: list[Numbered] = []  # if the keys were sorted, the header comes after its records
    number, streaming = 0, False
    for path, value in chain(parts, [("", None)]):
        if path in _BATCH_HEADER_KEYS:
            header[path] = value
        elif path == record_path and isinstance(value, dict):
            number += 1
            waiting.append((number, msgspec.json.encode(value).decode()))
            streaming = streaming or "InstanceUUID" in header or len(waiting) > _MOST_WAITING
        if waiting and (streaming or not path):
            if header:
                yield waiting[0][0] - 1, msgspec.json.encode(header).decode()
            yield from waiting
            header, waiting = {}, []
        if not path:
            header, streaming = {}, False


class EventLineParser:
    def __init__(self) -> None:
        self._parser = EventParser()
        self._header = EventsHeader("")
        self._skipped = ""
        self._broken = ""  # the origin of the latest record, if it was
        self._begun = False

    def read(self, path: str, lines: Iterable[Numbered], tally: Tally) -> Iterator[SourceEvent]:
        for seen in self._parser.read(self._records(path, lines, tally), tally):
            if self._skipped:
                yield SawLost(seen.at_ns, seen.origin, "", reason=self._skipped)
                self._skipped = ""
            yield seen

    def _records(
        self, path: str, lines: Iterable[Numbered], tally: Tally
    ) -> Iterator[tuple[str, str, EventRecord]]:
        for number, line in lines:
            origin = f"{path}:{number}"
            try:
                if is_header(line):
                    self._follow(decode_header(line))
                elif line.strip():
                    record = decode_record(line)
                    if self._broken and self._begun:
                        self._skipped = f"the record at {self._broken} is broken"
                    self._broken, self._begun = "", True
                    yield origin, line, record
            except msgspec.DecodeError:
                tally.not_understood += 1
                if line.startswith('{"type"'):
                    self._broken = origin

    def _follow(self, header: EventsHeader) -> None:
        highest, lowest = self._header.highest_id, header.lowest_id
        if header.instance != self._header.instance:
            self._parser.instance(header.instance)
        elif highest is not None and lowest is not None and lowest > highest + 1:
            self._skipped = f"the batches skip event IDs {highest + 1} to {lowest - 1}"
        self._header = header
