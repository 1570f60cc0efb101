"""YuniKorn's console log, 1.4 to master, as sightings."""

from collections.abc import Iterable, Iterator

from msgspec import DecodeError

from hindcast.core.importers.source_events import EXPLANATIONS, NODE_BOOK, PENDING_BOOK, Saw, Sighting, Tally
from hindcast.core.importers.yunikorn import console_core, console_shim  # noqa: F401 (they fill MESSAGES)
from hindcast.core.importers.yunikorn.console_fields import MESSAGES, Context
from hindcast.core.importers.yunikorn.console_format import columns, is_noise, line_time, stamp_ns

__all__ = ["ConsoleParser", "line_time"]


class ConsoleParser:
    """Reads one log, which may come in several files."""

    def __init__(self) -> None:
        self._context = Context()
        self._reported: tuple[str, ...] = ()
        self._damaged: tuple[int, str] | None = None  # time and origin; no hole if the log ends there

    def read(self, path: str, lines: Iterable[tuple[int, str]], tally: Tally) -> Iterator[Sighting]:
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
            saw, decode, fill = message
            try:
                if parts[0] != stamp:
                    at_ns, stamp = stamp_ns(parts[0]), parts[0]
                sighting = Sighting(saw, at_ns, f"{path}:{number}", line)
                says_something = fill(sighting, decode(parts[5] or "{}" if parts[5:] else "{}"), context)
            except (DecodeError, ValueError, RecursionError):
                tally.not_understood += 1
                if saw not in EXPLANATIONS and (damaged_ns := line_time(line)):
                    self._damaged = damaged_ns, f"{path}:{number}"
                continue
            tally.used += 1
            if says_something is not False:
                if saw is Saw.NODE_CHARGED and NODE_BOOK not in self._reported:
                    self._reported += (NODE_BOOK,)
                    yield Sighting(
                        Saw.REPORTS, at_ns, sighting.origin, "", reason="console log", detail=self._reported
                    )
                yield sighting
        if last and (last_ns := line_time(last[1])):
            yield Sighting(Saw.ALIVE, last_ns, f"{path}:{last[0]}", "")

    def _hole(self) -> Iterator[Sighting]:
        """A line that could not be read is a lost record that shows itself."""
        if self._damaged:
            (at_ns, origin), self._damaged = self._damaged, None
            yield Sighting(Saw.ALIVE, at_ns, origin, "")
            yield Sighting(Saw.LOST, at_ns, origin, "", reason=f"{origin} is damaged")

    def _opening(self, at_ns: int, origin: str) -> Sighting:
        if self._reported:
            return Sighting(Saw.ALIVE, at_ns, origin, "")
        self._reported = (PENDING_BOOK,)
        return Sighting(Saw.REPORTS, at_ns, origin, "", reason="console log", detail=self._reported)
