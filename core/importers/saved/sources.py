"""From stitched lines to sightings: one source for each kind of log."""

import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from functools import partial

import msgspec
from msgspec import Struct

from hindcast.core.importers.saved.detect import Format
from hindcast.core.importers.saved.order import Clock
from hindcast.core.importers.saved.stitch import Block
from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.yarn import layouts as yarn_lines
from hindcast.core.importers.yarn import parser as yarn
from hindcast.core.importers.yunikorn import console
from hindcast.core.importers.yunikorn.event_records import EventParser
from hindcast.core.model.resources import MAX_QUANTITY
from hindcast.core.yunikorn.wire import EventRecord


class EventsHeader(Struct):
    """What a batch says besides its records. A stream's first line has only the instance."""

    instance: str = msgspec.field(name="InstanceUUID")
    lowest_id: int | None = msgspec.field(default=None, name="LowestID")
    highest_id: int | None = msgspec.field(default=None, name="HighestID")


decode_record = msgspec.json.Decoder(EventRecord).decode
decode_header = msgspec.json.Decoder(EventsHeader).decode
_RECORD_TIME = re.compile(r'"timestampNano": ?(\d{1,19})[,}]')


def clock_of(format_: Format, zone: tzinfo) -> Clock:
    if format_ is Format.YARN:
        return partial(yarn_lines.line_time, zone=zone)
    return console.line_time if format_ is Format.CONSOLE else _record_time


def _record_time(line: str) -> int | None:
    found = _RECORD_TIME.search(line) if line.startswith("{") else None
    return int(found[1]) if found and 0 < int(found[1]) <= MAX_QUANTITY else None


def is_header(line: str) -> bool:
    return line.startswith(('{"InstanceUUID"', '{"LowestID"', '{"HighestID"'))


def within(blocks: Iterable[Block], since_ns: int | None, until_ns: int | None) -> Iterator[Block]:
    """One unbroken stretch: from the first line at or after `since_ns`, up to the first after `until_ns`."""
    for block in blocks:
        clock = block.file.clock
        if since_ns is not None:
            start = _first_from(block.lines, clock, since_ns)
            headers = [n for n, line in enumerate(block.lines[:start]) if is_header(line)]
            block.lost = ""
            yield from (block.part(n, n + 1) for n in headers)
            if start is None:
                continue
            block, since_ns = block.part(start), None
        if until_ns is not None and (end := _first_from(block.lines, clock, until_ns + 1)) is not None:
            if end:
                yield block.part(0, end)
            return
        yield block


def _first_from(lines: list[str], clock: Clock, from_ns: int) -> int | None:
    return next((n for n, at_ns in enumerate(map(clock, lines)) if at_ns and at_ns >= from_ns), None)


def sightings(format_: Format, blocks: Iterable[Block], zone: tzinfo) -> Iterator[Sighting]:
    if format_ in (Format.STREAM, Format.BATCH):
        read = _EventLines().read
    else:
        read = partial(
            _read_log, yarn.YarnParser(zone) if format_ is Format.YARN else console.ConsoleParser()
        )
    lost = ""
    for block in blocks:
        lost = lost or block.lost
        seen = read(block)
        if lost and (first := next(seen, None)):
            yield Sighting(Saw.LOST, first.at_ns, first.origin, "", reason=lost)
            yield first
            lost = ""
        yield from seen


def _read_log(parser: console.ConsoleParser | yarn.YarnParser, block: Block) -> Iterator[Sighting]:
    return parser.read(block.file.origin, zip(block.numbers, block.lines, strict=True), block.file.summary)


class _EventLines:
    """Event records, a line each, between headers."""

    def __init__(self) -> None:
        self._parser = EventParser()
        self._header = EventsHeader("")
        self._skipped = ""
        self._broken = ""  # the origin of the latest record, if it was
        self._begun = False

    def read(self, block: Block) -> Iterator[Sighting]:
        for sighting in self._parser.read(self._records(block), block.file.summary):
            if self._skipped:
                yield Sighting(Saw.LOST, sighting.at_ns, sighting.origin, "", reason=self._skipped)
                self._skipped = ""
            yield sighting

    def _records(self, block: Block) -> Iterator[tuple[str, str, EventRecord]]:
        for number, line in zip(block.numbers, block.lines, strict=True):
            origin = f"{block.file.origin}:{number}"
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
                block.file.summary.not_understood += 1
                if line.startswith('{"type"'):
                    self._broken = origin

    def _follow(self, header: EventsHeader) -> None:
        highest, lowest = self._header.highest_id, header.lowest_id
        if header.instance != self._header.instance:
            self._parser.instance(header.instance)
        elif highest is not None and lowest is not None and lowest > highest + 1:
            self._skipped = f"the batches skip event IDs {highest + 1} to {lowest - 1}"
        self._header = header
