"""YuniKorn's console log, 1.4 to master, as source events."""

from collections.abc import Iterable, Iterator

from msgspec import DecodeError

from hindcast.core.importers.source_events import (
    NODE_BOOK,
    PENDING_BOOK,
    ReportedBook,
    SawAlive,
    SawLost,
    SawNodeCharged,
    SawReporting,
    SourceEvent,
    Tally,
)
from hindcast.core.importers.yunikorn import console_core, console_shim  # noqa: F401 (they fill MESSAGES)
from hindcast.core.importers.yunikorn.console_fields import MESSAGES, Context
from hindcast.core.importers.yunikorn.console_format import columns, is_noise, line_time, stamp_ns

__all__ = ["ConsoleParser", "line_time"]

CONSOLE_LOG = "console log"


class ConsoleParser:
    """Reads one log, which may come in several files."""

    def __init__(self) -> None:
        self._context = Context()
        self._reported: tuple[ReportedBook, ...] = ()
        self._damaged: tuple[int, str] | None = None  # time and origin; no hole if the log ends there

    def read(self, path: str, lines: Iterable[tuple[int, str]], tally: Tally) -> Iterator[SourceEvent]:
        context, messages = self._context, MESSAGES
        stamp, at_ns = "", 0
        last: tuple[int, str] | None = None  # the newest line with a time
        for number, line in lines:
            parts = line.split("\t", 5)
            if len(parts) < 5 or parts[4][:1] == "{":
                parts = columns(line)
                if not parts:
                    if is_noise(line):
                        tally.ignored += 1
                    else:
                        tally.not_understood += 1
                    continue
            if last is None:
                if (first_ns := line_time(line)) is None:  # the file begins inside a line
                    tally.not_understood += 1
                    continue
                yield self._opening(first_ns, f"{path}:{number}")
            last = number, line
            message = messages.get(parts[4])
            if message is None:
                if not parts[4].startswith(console_shim.BUILD_INFO):
                    tally.ignored += 1
                    continue
                message = messages[console_shim.BUILD_INFO]
            if self._damaged:
                yield from self._hole()
            decode, read, explains = message
            try:
                if parts[0] != stamp:
                    at_ns, stamp = stamp_ns(parts[0]), parts[0]
                fields = decode(parts[5] or "{}" if parts[5:] else "{}")
                seen = read((at_ns, f"{path}:{number}", line), fields, context)
            except (DecodeError, ValueError, RecursionError):
                tally.not_understood += 1
                if not explains and (damaged_ns := line_time(line)):
                    self._damaged = damaged_ns, f"{path}:{number}"
                continue
            tally.used += 1
            if seen is not None:
                if type(seen) is SawNodeCharged and NODE_BOOK not in self._reported:
                    self._reported += (NODE_BOOK,)
                    yield SawReporting(at_ns, seen.origin, "", CONSOLE_LOG, self._reported)
                yield seen
        if last and (last_ns := line_time(last[1])):
            yield SawAlive(last_ns, f"{path}:{last[0]}", "")

    def _hole(self) -> Iterator[SourceEvent]:
        """A line that could not be read is a lost record that shows itself."""
        if self._damaged:
            (at_ns, origin), self._damaged = self._damaged, None
            yield SawAlive(at_ns, origin, "")
            yield SawLost(at_ns, origin, "", reason=f"{origin} is damaged")

    def _opening(self, at_ns: int, origin: str) -> SourceEvent:
        if self._reported:
            return SawAlive(at_ns, origin, "")
        self._reported = (PENDING_BOOK,)
        return SawReporting(at_ns, origin, "", CONSOLE_LOG, self._reported)
