"""A YARN ResourceManager's log, Hadoop 2 and 3, as source events.

This follows the log itself: its starts, its damage and its silences. The `*_lines` modules read the
messages.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, tzinfo

from hindcast.core.importers.source_events import (
    Place,
    SawAlive,
    SawLost,
    SawNote,
    SawStart,
    SourceEvent,
    Tally,
)
from hindcast.core.importers.yarn import app_lines, container_lines, node_lines, queue_lines
from hindcast.core.importers.yarn.layouts import LINE, line_time, start_time
from hindcast.core.importers.yarn.messages import LogHabits, ManagerMemory, MatchedLine, find_reader, sizes
from hindcast.core.model.events.notes import Topic

_MODULES_WITH_READERS = (app_lines, container_lines, node_lines, queue_lines)

_APP_NUMBER = re.compile(r"_\d{13}_\d{4}")
_VERSION = re.compile(r"STARTUP_MSG: +version = ((\d{1,4})\.(\d{1,4})(?:\.\d+)?(\S*))")
_FRAGMENT = re.compile(r"(?:^|[\s.])(?:INFO|RMContainerImpl:|SchedulerNode:) |^\?$")
_STARTING, _TAKING_OVER = "STARTUP_MSG:", "Transitioning to active state"
_MUST_MATCH = ("Assigned container container_", "Released container container_")


class YarnParser:
    """Reads one ResourceManager's log, which may come in several files."""

    def __init__(self, zone: tzinfo = UTC) -> None:
        self._zone = zone
        self._habits = LogHabits()
        self._manager = ManagerMemory(self._habits)
        self._starting: Place | None = None  # held back until the banner has given the version
        self._fresh = False  # the process has started and has not been active yet
        self._damaged: SawAlive | None = None  # no hole if the log ends there

    def read(self, path: str, lines: Iterable[tuple[int, str]], tally: Tally) -> Iterator[SourceEvent]:
        quiet: tuple[int, str] | None = None
        first, habits = True, self._habits
        for number, line in lines:
            parts = LINE.match(line)
            if self._starting and (parts or _VERSION.match(line)):
                yield from self._started(self._starting, _VERSION.match(line))
            if parts is None:
                if _FRAGMENT.search(line):
                    tally.not_understood += 1
                else:
                    tally.ignored += 1  # stack traces, banners and the other lines of long messages
                continue
            if habits.logs_releases is None and (at_ns := start_time(parts, self._zone)):
                yield from habits.report((at_ns, f"{path}:{number}", ""), False)
            habits.has_general_lines = habits.has_general_lines or not _APP_NUMBER.search(line)
            try:
                seen = self._events(parts, f"{path}:{number}")
            except ValueError:
                tally.not_understood += 1
                self._damaged = next(self._alive(path, number, line), self._damaged)
                continue
            if damaged := self._damaged:
                self._damaged = None
                yield damaged
                yield SawLost(*damaged.place, f"{damaged.origin} is damaged")
            if seen is None:
                tally.ignored += 1
                quiet = number, line
                if first:
                    yield from self._alive(path, *quiet)
            else:
                tally.used += 1
                if quiet and self._starting:
                    for last in self._alive(path, *quiet):
                        yield SawNote(
                            *last.place, "", topic=Topic.STOPPED, says="the last line before a restart"
                        )
                quiet = None
                yield from seen
            first = False
        if quiet:
            yield from self._alive(path, *quiet)

    def _alive(self, path: str, number: int, line: str) -> Iterator[SawAlive]:
        if at_ns := line_time(line, self._zone):
            yield SawAlive(at_ns, f"{path}:{number}", "")

    def _events(self, parts: re.Match[str], origin: str) -> list[SourceEvent] | None:
        """None for a message of no consequence. Raises ValueError for one that is damaged."""
        text = parts["message"]
        matched = find_reader(text)
        if matched is None and not text.startswith((_STARTING, _TAKING_OVER, *_MUST_MATCH)):
            return None
        if (at_ns := start_time(parts, self._zone)) is None or (not matched and text.startswith(_MUST_MATCH)):
            raise ValueError(text)
        at = at_ns, origin, parts.string
        if matched is None:
            return list(self._process_began(at, took_over=text.startswith(_TAKING_OVER)))
        reader, found = matched
        named = found.groupdict()
        message = MatchedLine(
            at,
            found,
            at_info=parts["level"] == "INFO",
            key=named.get("key") or "",
            app=f"application_{named['app']}" if "app" in named else "",
            node=named.get("node", ""),
            size=sizes(named["size"]) if named.get("size") else None,
        )
        return list(reader(self._manager, message) or ()) or [SawAlive(*at)]

    def _process_began(self, at: Place, took_over: bool) -> Iterator[SourceEvent]:
        if took_over and not self._fresh:  # it begins with empty books too
            yield from self._started(at, None)
        else:
            self._starting = self._starting if took_over else at
            yield SawAlive(*at)
        self._fresh = not took_over

    def _started(self, at: Place, version: re.Match[str] | None) -> Iterator[SourceEvent]:
        habits = self._habits
        self._starting, self._manager = None, ManagerMemory(habits)
        yield SawStart(*at, "yarn", f"Hadoop {version[1]}" if version else None)
        if version:
            number, is_vendors = (int(version[2]), int(version[3])), bool(version[4])
            habits.logs_placements &= version[1] == habits.version
            habits.version, habits.waits_for_nodes = version[1], number >= (2, 8) or is_vendors
            yield from habits.report(at, number < (2, 9))
