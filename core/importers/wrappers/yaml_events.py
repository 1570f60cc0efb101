"""YAML as the events of a JSON parser, so that a document is read alike in either syntax."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from hindcast.core.text.input_limits import MAX_RECORD_CHARS, too_long

_JSON_LITERAL = re.compile(r"null|true|false|-?(?:0|[1-9]\d{0,18})(?:\.\d+)?")
_BRACKETS = {
    "MappingStartEvent": "start_map",
    "MappingEndEvent": "end_map",
    "SequenceStartEvent": "start_array",
    "SequenceEndEvent": "end_array",
}


class NotYaml(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause


class _ChunkStream:
    """The `read` that the parser wants. It also stops one endless scalar, which the parser would keep."""

    def __init__(self, chunks: Iterable[str], name: str) -> None:
        self._chunks, self._name = filter(None, chunks), name
        self.unparsed_chars, self.line = 0, 1

    def read(self, size: int = -1, /) -> str:
        if self.unparsed_chars > MAX_RECORD_CHARS:
            raise too_long(f"{self._name}:{self.line}")
        chunk = next(self._chunks, "")
        self.unparsed_chars += len(chunk)
        return chunk


def yaml_events(chunks: Iterable[str], name: str) -> Iterator[tuple[list[tuple[str, Any]], int, int]]:
    """Each event, with the length of the text that was read for it and its line."""
    import yaml  # most imports read no YAML, and should not wait for it to load

    stream = _ChunkStream(chunks, name)
    key_is_next: list[bool | None] = [None]  # for each open container; None unless it is a mapping
    try:
        for event in yaml.parse(stream, yaml.CBaseLoader):
            stream.line = event.start_mark.line + 1 if event.start_mark else stream.line
            kind, value, is_key = _BRACKETS.get(type(event).__name__), None, key_is_next[-1]
            if isinstance(event, yaml.CollectionEndEvent):
                key_is_next.pop()
            elif isinstance(event, yaml.NodeEvent):
                if isinstance(event, yaml.ScalarEvent):
                    kind, value = ("map_key", event.value) if is_key else ("scalar", _scalar(event))
                elif is_key or kind is None:
                    raise NotYaml(stream.line, "aliases, and keys that are not text, cannot be read here")
                key_is_next[-1] = None if is_key is None else not is_key
                if isinstance(event, yaml.CollectionStartEvent):
                    key_is_next.append(kind == "start_map" or None)
            if kind:
                chars, stream.unparsed_chars = stream.unparsed_chars, 0
                yield [(kind, value)], chars, stream.line
    except yaml.YAMLError as error:
        cause = getattr(error, "problem", None) or getattr(error, "reason", "not YAML")
        raise NotYaml(stream.line, str(cause)) from error


def _scalar(event: Any) -> Any:
    """Programs quote any text that could be taken for a number or a boolean. Times stay text."""
    if event.style:
        return event.value
    if event.value in ("", "~"):
        return None
    return msgspec.json.decode(event.value) if _JSON_LITERAL.fullmatch(event.value) else event.value
