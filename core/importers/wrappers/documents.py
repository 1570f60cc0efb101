"""Streaming a JSON or YAML document of any size, one part at a time.

A part is named by its path: keys joined by dots, with `item` for any element of a list.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

import ijson
import msgspec
from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import Tally
from hindcast.core.importers.wrappers.layout import Layout, SavedAs
from hindcast.core.importers.wrappers.yaml_events import NotYaml, yaml_events
from hindcast.core.text.input_limits import (
    MAX_NESTING,
    MAX_RECORD_CHARS,
    check_nesting,
    split_lines,
    too_deep,
    too_long,
)

T = TypeVar("T")
Warn = Callable[[str], None]

END = object()  # yielded with an empty path after each top-level value


class BrokenDocument(InputError):
    """The text stops being JSON or YAML. Everything before that place has been yielded."""


class Outline:
    """The scalars in the head of a document, from which a format knows its own."""

    def __init__(self, found: Iterable[tuple[str, Any]], is_yaml: bool = False) -> None:
        self.is_yaml = is_yaml
        self._values: dict[str, list[Any]] = {}
        for path, value in found:
            if value is not END:
                self._values.setdefault(path, []).append(value)
        self.paths = self._values.keys()
        self.keys = {path.partition(".")[0] for path in self.paths}  # at the top level

    def has(self, path: str) -> bool:
        """Whether there is a scalar at this path or under it."""
        return path in self.paths or any(known.startswith(f"{path}.") for known in self.paths)

    def values(self, path: str) -> list[Any]:
        return self._values.get(path, [])


class Document(Struct):
    """A file to be read once, as JSON or as YAML alike."""

    name: str
    chunks: Iterable[str]
    layout: Layout
    tally: Tally
    warn: Warn
    config_maps: list[dict[str, Any]] = []  # YuniKorn's, once it has been read

    def parts(self, whole: Callable[[str], bool]) -> Iterator[tuple[str, Any]]:
        """As `walk`. A document that is cut short is an error."""
        return complete(walk(self.chunks, self.name, whole, self.layout.container is SavedAs.YAML))

    def values(self, path: str) -> Iterator[Any]:
        """Each list, object or scalar at a path. A document that is cut short is an error."""
        return (value for at, value in self.parts(path.__eq__) if at == path and value is not END)

    def records(self, type_: type[T]) -> Iterator[tuple[str, T | None]]:
        """Each top-level value of a stream, with its origin. One that is damaged is None, and is counted."""
        for origin, record in self._line_records(type_) if self.layout.by_line else self._records(type_):
            self.tally.not_understood += record is None
            yield origin, record

    def _line_records(self, type_: type[T]) -> Iterator[tuple[str, T | None]]:
        decode = msgspec.json.Decoder(type_).decode
        for number, line in enumerate(chain.from_iterable(split_lines(self.chunks, self.name)), 1):
            if line.strip():
                check_nesting(line, origin := f"{self.name}:{number}")
                try:
                    record = decode(line)
                except msgspec.DecodeError:
                    record = None
                yield origin, record

    def _records(self, type_: type[T]) -> Iterator[tuple[str, T | None]]:
        try:
            for number, value in enumerate(self.values(""), 1):
                try:
                    record = msgspec.convert(value, type_)
                except msgspec.ValidationError:
                    record = None
                yield f"{self.name}:record:{number}", record
        except BrokenDocument as error:
            self.warn(f"{error} Reading what comes before.")


def convert(value: Any, type_: type[T], name: str, what: str) -> T:
    try:
        return msgspec.convert(value, type_)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {what} is malformed: {error}.") from error


def complete(parts: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The parts, forgiving a prompt or other text after a whole document."""
    value = None
    try:
        for path, value in parts:
            yield path, value
    except BrokenDocument:
        if value is not END:
            raise


def walk(
    chunks: Iterable[str], name: str, whole: Callable[[str], bool], is_yaml: bool = False
) -> Iterator[tuple[str, Any]]:
    """Each list or object whose path `whole` accepts, and every scalar outside those."""
    outer: list[str] = []  # the paths of the containers that are being passed through
    building: list[Any] = []  # the containers that are being built, outermost first
    path = key = ""
    unyielded_chars = 0
    for events, chars, line in (_yaml_events if is_yaml else _json_events)(chunks, name):
        unyielded_chars += chars
        for event, value in events:
            if event == "map_key":
                key = value
                if not building:
                    path = f"{outer[-1]}.{key}" if outer[-1] else key
            elif event in ("end_map", "end_array"):
                if not building:
                    path = outer.pop()
                elif len(building) > 1:
                    building.pop()
                else:
                    unyielded_chars = 0
                    yield path, building.pop()
                if not outer and not building:
                    yield "", END
            else:
                opens = event in ("start_map", "start_array")
                if opens:
                    value = {} if event == "start_map" else []
                    if len(outer) + len(building) >= MAX_NESTING:
                        raise too_deep(f"{name}:{line}")
                if building:
                    parent = building[-1]
                    if type(parent) is dict:
                        parent[key] = value
                    else:
                        parent.append(value)
                    if opens:
                        building.append(value)
                elif not opens:
                    unyielded_chars = 0
                    yield path, value
                elif whole(path):
                    building.append(value)
                else:
                    outer.append(path)
                    if event == "start_array":
                        path = f"{path}.item" if path else "item"
        if unyielded_chars > MAX_RECORD_CHARS:
            raise too_long(f"{name}:{line}")


def _json_events(chunks: Iterable[str], name: str) -> Iterator[tuple[list[tuple[str, Any]], int, int]]:
    """The parser's events for each chunk, with the chunk's length and the line it begins on."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True, use_float=True)
    line = 1
    try:
        for chunk in chunks:
            parser.send(chunk.encode())
            yield events, len(chunk), line
            events.clear()
            line += chunk.count("\n")
        parser.close()
    except (ijson.JSONError, ValueError) as error:
        yield events, 0, line
        cause = str(error).partition("\n")[0].rstrip(".")
        raise BrokenDocument(
            f"{name}: the JSON is cut short or broken at or after line {line} ({cause})."
        ) from error


def _yaml_events(chunks: Iterable[str], name: str) -> Iterator[tuple[list[tuple[str, Any]], int, int]]:
    try:
        yield from yaml_events(chunks, name)
    except NotYaml as error:
        raise BrokenDocument(
            f"{name}: the YAML is broken at or after line {error.line} ({error.cause})."
        ) from error


def scalars(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """What `walk` would yield for a value that is already in memory."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from scalars(child, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for child in value:
            yield from scalars(child, f"{path}.item" if path else "item")
    else:
        yield path, value
