"""Taking a scheduler's own lines out of whatever they were saved in.

Lines travel in blocks, so that a plain log costs nothing for each line here.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from hindcast.core.errors import InputError
from hindcast.core.importers.wrappers.documents import BrokenDocument, Warn, scalars, walk
from hindcast.core.importers.wrappers.layout import COLOUR, Layout, SavedAs
from hindcast.core.text.csv_rows import CsvError, csv_reader
from hindcast.core.text.input_limits import MAX_RECORD_CHARS, check_nesting, split_lines, too_long

BLOCK_LINES = 500
FRAGMENT = "?"  # stands for a broken record, whose escaped text must not be taken for a line

Numbered = tuple[int, str]  # a line, or a record of a document, counted from 1
Lines = tuple[Sequence[int], list[str]]

_CRI = re.compile(r"\S+ (stdout|stderr) ([PF])(?: |$)")
_OPENING = re.compile(r'\{\s*"')
_MOST_OPENINGS = 3  # a prefix may have labels in braces
_IN_STRING = re.compile(r'": ?"$')
_LAST_COLUMN = re.compile(r"\t\d{13}\s*$")
_KUBECTL_PREFIX = re.compile(r"(?:\[pod/\S+\] )?(?:\d{4}-\d\d-\d\dT\S+ )?")


def unwrap_text(
    chunks: Iterable[str], layout: Layout, name: str, warn: Warn, start: re.Pattern[str]
) -> Iterator[Lines]:
    """The bare lines of a log, each of which begins with `start`, in the file's order."""
    if layout.container is SavedAs.PLAIN:
        return _plain(chunks, name, is_json=False)
    if layout.container in (SavedAs.JSON, SavedAs.YAML):
        texts = _document_field(_parts(chunks, layout, name, warn), layout.path)
    elif layout.container is SavedAs.JSON_LINES:
        texts = _line_field(_numbered(chunks, name), layout, name)
    elif layout.container is SavedAs.CSV:
        texts = _column(_numbered(chunks, name), layout, name)
    else:
        texts = _numbered(chunks, name)
    return in_blocks(_bare(texts, start, name))


def unwrap_records(
    chunks: Iterable[str],
    layout: Layout,
    name: str,
    warn: Warn,
    as_lines: Callable[[Iterable[tuple[str, Any]], str], Iterator[Numbered]],
) -> Iterator[Lines]:
    """The JSON records of a log, a line each, in the file's order."""
    if layout.container is SavedAs.PLAIN:
        return _plain(chunks, name, is_json=True)
    return in_blocks(as_lines(_parts(chunks, layout, name, warn), layout.path))


def in_blocks(numbered: Iterable[Numbered]) -> Iterator[Lines]:
    numbered = iter(numbered)
    while block := list(islice(numbered, BLOCK_LINES)):
        yield [number for number, _ in block], [line for _, line in block]


def document_text(chunks: Iterable[str], layout: Layout) -> Iterator[str]:
    """The text with whatever stands above the document blanked, so that lines keep their numbers."""
    skip = layout.skip_chars
    for chunk in chunks:
        yield re.sub(".", " ", chunk[:skip]) + chunk[skip:]
        skip = max(0, skip - len(chunk))


def _plain(chunks: Iterable[str], name: str, is_json: bool) -> Iterator[Lines]:
    first = 1
    # As `_tidy`, without a call for each line.
    for lines in split_lines(chunks if is_json else (chunk.replace("\xa0", " ") for chunk in chunks), name):
        yield range(first, first + len(lines)), lines if is_json else list(map(str.rstrip, lines))
        first += len(lines)


def _tidy(line: str) -> str:
    """Without the spaces that terminals and web pages put in."""
    return line.rstrip().replace("\xa0", " ")


def _numbered(chunks: Iterable[str], name: str) -> Iterator[Numbered]:
    return enumerate(chain.from_iterable(split_lines(chunks, name)), 1)


def _parts(chunks: Iterable[str], layout: Layout, name: str, warn: Warn) -> Iterator[tuple[str, Any]]:
    try:
        yield from walk(
            document_text(chunks, layout), name, layout.path.__eq__, layout.container is SavedAs.YAML
        )
    except BrokenDocument as error:
        warn(f"{error} Reading what comes before.")


def _document_field(parts: Iterable[tuple[str, Any]], wanted: str) -> Iterator[Numbered]:
    return enumerate(_texts_at(parts, wanted), 1)


def _texts_at(parts: Iterable[tuple[str, Any]], wanted: str) -> Iterator[str]:
    # Loki's [time, line] and CloudWatch's {"field", "value"} keep other things at the line's path.
    shared = wanted.endswith((".item.item", ".item.item.value"))
    for path, value in parts:
        if path == wanted and isinstance(value, str) and not (shared and len(value.split(None, 2)) < 3):
            yield value


def _decode(text: str, where: str) -> Any:
    check_nesting(text, where)
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return None


def _line_field(lines: Iterable[Numbered], layout: Layout, name: str) -> Iterator[Numbered]:
    begun, begun_at = "", 0
    for number, line in lines:
        record = _decode(line, f"{name}:{number}")
        if not isinstance(record, dict):
            yield number, FRAGMENT if line.strip() else ""
            continue
        text = record.get(layout.path)
        for piece in [text] if isinstance(text, str) else _texts_at(scalars(record), layout.path):
            if layout.terminated and not piece.endswith("\n"):
                begun, begun_at = _joined(begun, piece, name, number), begun_at or number
            else:
                yield begun_at or number, begun + piece
                begun, begun_at = "", 0
    if begun:
        yield begun_at, begun


def _joined(begun: str, piece: str, name: str, number: int) -> str:
    if len(begun) + len(piece) > MAX_RECORD_CHARS:
        raise too_long(f"{name}:{number}")
    return begun + piece


def _column(lines: Iterable[Numbered], layout: Layout, name: str) -> Iterator[Numbered]:
    rows = csv_reader((line + "\n" for _, line in lines), delimiter=layout.delimiter, skipinitialspace=True)
    number = 1
    try:
        for row in rows:
            if len(row) > layout.column:
                yield number, row[layout.column]
            number = rows.line_num + 1
    except CsvError as error:
        raise InputError(f"{name}:{number}: the CSV is broken: {error}.") from error


def as_written(text: str) -> str:
    """With the control characters that rsyslog escapes."""
    return text.replace("#011", "\t").replace("#012", "\n").replace("#015", "").replace("#033", "\x1b")


class _ShippersRecords:
    """A log shipper's JSON records, each behind any prefix or kept whole in an export's field."""

    def __init__(self, start: re.Pattern[str]) -> None:
        self._start = start
        self._path: str | None = None  # of the line, which is how one without a time is found

    def line_in(self, text: str, where: str) -> str:
        """The text itself, if it is no such record."""
        found = self._start.search(text)
        openings = _OPENING.finditer(text, 0, found.start() if found else len(text))
        for opening in islice(openings, _MOST_OPENINGS):
            record = _decode(text[opening.start() : text.rfind("}") + 1], where)
            texts = {path: value for path, value in scalars(record) if isinstance(value, str)}
            if self._path not in texts or not self._holds_line(texts[self._path]):
                self._path = next((path for path in texts if self._holds_line(texts[path])), self._path)
            if self._path in texts:
                inner = texts[self._path]
                return _ShippersRecords(self._start).line_in(inner, where) if inner[:1] == "{" else inner
        return FRAGMENT if found and _IN_STRING.search(text, 0, found.start()) else text

    def _holds_line(self, value: str) -> bool:
        return self._start.search(value.replace("\\t", "\t")) is not None


def _bare(texts: Iterable[Numbered], start: re.Pattern[str], name: str) -> Iterator[Numbered]:
    """Each text's lines from the scheduler's own timestamp on, with CRI's pieces joined."""
    begun: dict[str, Numbered] = {}  # by output stream
    records = _ShippersRecords(start)
    for number, text in texts:
        if '{"' in text or text.startswith("{"):
            text = records.line_in(text, f"{name}:{number}")
        if "#011" in text:
            text = as_written(text)
        for line in text.rstrip("\r\n").split("\n"):
            first = number
            if cri := _CRI.match(line):
                first, earlier = begun.pop(cri[1], (number, ""))
                line = _joined(earlier, line[cri.end() :], name, number)
                if cri[2] == "P":
                    begun[cri[1]] = first, line
                    continue
            if "\x1b" in line:
                line = COLOUR.sub("", line)
            if line.startswith("EVENTS\t"):  # `aws logs --output text` puts columns on both sides
                line = _LAST_COLUMN.sub("", line)
            found = start.search(line := _tidy(line))
            yield (
                first,
                line[found.start() :] if found else _KUBECTL_PREFIX.sub("", line, count=1),
            )
