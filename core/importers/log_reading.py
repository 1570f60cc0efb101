"""From the stitched lines of one log to source events."""

from collections.abc import Iterable, Iterator

from hindcast.core.importers.source_events import SawLost, SourceEvent
from hindcast.core.importers.source_format import LineParser
from hindcast.core.importers.wrappers.order import Clock
from hindcast.core.importers.wrappers.stitch import Block


def within(blocks: Iterable[Block], since_ns: int | None, until_ns: int | None) -> Iterator[Block]:
    """One unbroken stretch: from the first line at or after `since_ns`, up to the first after `until_ns`."""
    for block in blocks:
        clock, is_header = block.file.clock, block.file.opens_piece
        if since_ns is not None:
            start = _first_from(block.lines, clock, since_ns)
            headers = [n for n, line in enumerate(block.lines[:start]) if is_header and is_header(line)]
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


def parsed(parser: LineParser, blocks: Iterable[Block]) -> Iterator[SourceEvent]:
    lost = ""
    for block in blocks:
        lost = lost or block.lost
        seen = parser.read(
            block.file.origin, zip(block.numbers, block.lines, strict=True), block.file.summary
        )
        if lost and (first := next(seen, None)):
            yield SawLost(first.at_ns, first.origin, "", reason=lost)
            yield first
            lost = ""
        yield from seen
