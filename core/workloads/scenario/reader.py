"""Reading requests from JSON Lines, from YAML and from an HTTP body.

Most lines are decoded straight into their struct, once `at` has been cut out of the text. A line
that this cannot take, whether for a quantity like "2Gi" or for an error, is read again field by field.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from itertools import chain, islice

import msgspec

from hindcast.core.errors import InputError
from hindcast.core.model.events.requests import AnyRequest
from hindcast.core.text.input_limits import MAX_RECORD_CHARS, MIB, check_nesting
from hindcast.core.text.suggest import quoted
from hindcast.core.text.yaml_tree import YamlError, YamlNode, read_documents
from hindcast.core.workloads.scenario.checks import MAX_TIME_S, FieldError, FieldPath, RequestChecker
from hindcast.core.workloads.scenario.fields import Unquoted, to_request, to_time_ns
from hindcast.core.workloads.scenario.writer import Timed, format_seconds

_PLAIN_SECONDS = re.compile(r" ?(0|[1-9][0-9]{0,9})(?:\.([0-9]{1,9}))?")
_MAX_TIME_NS = to_time_ns(MAX_TIME_S)
_BATCH = 2000
_decode = msgspec.json.Decoder(AnyRequest).decode


class Scenario:
    """Requests that have all been read and checked, packed to a few bytes each until they are wanted."""

    def __init__(self, requests: Iterable[Timed]) -> None:
        self._batches: list[bytes] = []
        self._length = 0
        remaining = iter(requests)
        while batch := list(islice(remaining, _BATCH)):
            self._batches.append(zlib.compress(msgspec.msgpack.encode(batch), level=1))
            self._length += len(batch)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Timed]:
        decode = msgspec.msgpack.Decoder(list[Timed]).decode
        return chain.from_iterable(decode(zlib.decompress(batch)) for batch in self._batches)


def read_lines(
    lines: Iterable[str], source: str, *, start_ns: int = 0, resource_types: Iterable[str] = ()
) -> Iterator[Timed]:
    """The requests of a scenario in either format.

    When it continues a history, `start_ns` and `resource_types` are that history's clock and types.
    """
    remaining, opening = iter(lines), []
    for line in remaining:
        opening.append(line)
        if not _is_blank(line):
            break
    reader, lines = _Reader(source, start_ns, resource_types), chain(opening, remaining)
    if opening and opening[-1].lstrip().startswith(("-", "[", "%YAML")):
        return reader.yaml(_joined(lines, source))
    return reader.json_lines(lines)


def decode_requests(body: bytes | str, *, resource_types: Iterable[str] = ()) -> list[AnyRequest]:
    """A JSON list of requests that have no `at`."""
    try:
        items = _parse_json(body if isinstance(body, str) else body.decode("utf-8-sig"), "the body")
    except (FieldError, UnicodeDecodeError) as error:
        raise InputError(f"the body: {error}") from None
    if not isinstance(items, list):
        raise InputError("the body must be a JSON list of requests; put [ ] around a single one")
    checker, requests = RequestChecker(resource_types), []
    for number, item in enumerate(items, 1):
        try:
            checker.check(request := to_request(item))
        except FieldError as error:
            raise InputError(f"request {number}: {error}") from None
        requests.append(request)
    return requests


class _Reader:
    def __init__(self, source: str, start_ns: int, resource_types: Iterable[str]) -> None:
        self.source, self.now_ns = source, start_ns
        self.checker = RequestChecker(resource_types)

    def json_lines(self, lines: Iterable[str]) -> Iterator[Timed]:
        check, current_stamp = self.checker.check, None
        for number, line in enumerate(lines, 1):
            try:
                before, timed, after = line.partition('"at":')
                stamp, _, rest = after.partition(",")
                try:
                    if "\\u0000" in line or (timed and before != "{" and before.count("{") != 1):
                        raise ValueError("a NUL, or an `at` that may belong to an inner object")
                    request = _decode(before + rest)
                    if timed and stamp != current_stamp:
                        self.advance(_plain_time_ns(stamp))
                        current_stamp = stamp
                except (msgspec.DecodeError, ValueError, RecursionError):
                    if _is_blank(line):
                        continue
                    request, current_stamp = self.request(_parse_json(line, f"{self.source}:{number}")), None
                check(request)
            except FieldError as error:
                raise InputError(f"{self.source}:{number}: {error}") from None
            yield self.now_ns, request

    def yaml(self, text: str) -> Iterator[Timed]:
        try:
            documents = read_documents(text)
        except YamlError as error:
            raise InputError(f"{self.source}:{error.line}: {error.message}") from None
        for document in documents:
            if not isinstance(document.value, list):
                raise InputError(f"{self.source}:{document.line}: a YAML scenario must be a list of requests")
            for node in document.value:
                try:
                    self.checker.check(request := self.request(_values(node)))
                except FieldError as error:
                    raise InputError(f"{self.source}:{_line_of(node, error.path)}: {error}") from None
                yield self.now_ns, request

    def request(self, value: object) -> AnyRequest:
        if isinstance(value, dict) and (at := value.pop("at", None)) is not None:
            self.advance(to_time_ns(at))
        return to_request(value)

    def advance(self, at_ns: int) -> None:
        if at_ns < self.now_ns:
            times = f"{format_seconds(at_ns)} is before {format_seconds(self.now_ns)}"
            raise FieldError(("at",), f"{times}, where the clock already is; time never goes back")
        self.now_ns = at_ns


def _plain_time_ns(stamp: str) -> int:
    match = _PLAIN_SECONDS.fullmatch(stamp)
    if not match or (at_ns := int(match[1] + (match[2] or "").ljust(9, "0"))) > _MAX_TIME_NS:
        raise ValueError(stamp)
    return at_ns


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _joined(lines: Iterable[str], source: str) -> str:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line) + 1) > MAX_RECORD_CHARS:
            raise InputError(f"{source}: YAML is limited to {MAX_RECORD_CHARS // MIB} MiB; use JSON Lines")
    return "\n".join(kept) + "\n"


def _parse_json(text: str, where: str) -> object:
    check_nesting(text, where)
    try:
        return json.loads(text, parse_float=Decimal)
    except json.JSONDecodeError as error:
        place = f"column {error.colno}" if "\n" not in text else f"line {error.lineno}, column {error.colno}"
        unfinished = error.pos >= len(text.rstrip()) and "\n" not in text
        advice = "; each request must be whole and on one line"
        if not unfinished:
            advice = f"; found {quoted(text[error.pos : error.pos + 20])}"
        raise FieldError((), f"not valid JSON at {place}: {error.msg}{advice}") from None
    except (ValueError, InvalidOperation):
        raise FieldError((), "a number has too many digits") from None


def _values(node: YamlNode) -> object:
    if isinstance(node.value, dict):
        return {key: _values(child) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_values(child) for child in node.value]
    return Unquoted(node.value) if node.plain and node.value is not None else node.value


def _line_of(node: YamlNode, path: FieldPath) -> int:
    for part in path:
        if isinstance(node.value, dict) and str(part) in node.value:
            node = node.value[str(part)]
        elif isinstance(node.value, list) and isinstance(part, int):
            node = node.value[part]
    return node.line
