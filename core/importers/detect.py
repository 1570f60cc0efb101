"""Naming a file's format, and how it was saved, from its head."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.importers.source_format import DocumentFormat, LogFormat, SourceFormat
from hindcast.core.importers.unread import UNREAD_FILES
from hindcast.core.importers.wrappers.documents import BrokenDocument, Outline, scalars, walk
from hindcast.core.importers.wrappers.layout import COLOUR, Layout, SavedAs
from hindcast.core.importers.wrappers.unwrap import as_written
from hindcast.core.text.csv_rows import CsvError, csv_reader
from hindcast.core.text.input_limits import MIB, check_nesting

HEAD_CHARS = MIB
CSV_HEAD_CHARS = HEAD_CHARS // 4
SAMPLE_RECORDS = 200
UNKNOWN_FORMAT = "this is in no format that Hindcast reads"

Detected = tuple[SourceFormat, Layout]

_JSON_START = re.compile(r'^[ \t]*(?:\{\s*["}]|\[\s*[\[\]{"])', re.MULTILINE)
# A first key, perhaps under a prompt and comments.
_YAML_START = re.compile(r"(.*\n)??(?:(?:#.*|---)?\r?\n)*+(?:- )?[A-Za-z]\w*:\s")
_USUAL_FIELDS = ("log", "line", "message", "@message", "textPayload")


class Unrecognised(InputError):
    """Not evidence at all, as opposed to evidence that cannot be read."""

    def __init__(self, name: str, cause: str, formats: Sequence[SourceFormat] = ()) -> None:
        super().__init__(f"{name}: {cause}; {expected(formats)}." if formats else f"{name}: {cause}.")
        self.cause = cause


def expected(formats: Sequence[SourceFormat]) -> str:
    *others, last = dict.fromkeys(format_.title for format_ in formats)
    return f"expected {', '.join(others)}, or {last}" if others else f"expected {last}"


def detect(chunks: Iterable[str], name: str, formats: Sequence[SourceFormat], field: str | None) -> Detected:
    """`field` names the one to read, in an export that has log lines in several."""
    head = ""
    for chunk in chunks:
        head += chunk
        if len(head) >= HEAD_CHARS:
            break
    head = re.sub(r"\r(?!\n)", "\n", head).replace("\xa0", " ")
    if not head.strip():
        raise Unrecognised(name, "the file is empty", formats)
    for unread in UNREAD_FILES:
        if unread.misleads and unread.matches(head):
            raise Unrecognised(name, f"this is {unread.what}", () if ";" in unread.what else formats)
    detector = _Detector(name, formats, field)
    if (
        found := detector.as_yaml(head)
        or detector.as_json(head)
        or detector.as_csv(head)
        or detector.as_text(head)
    ):
        return found
    for unread in UNREAD_FILES:
        if unread.matches(head):
            raise Unrecognised(name, f"this is {unread.what}")
    raise Unrecognised(name, UNKNOWN_FORMAT, formats)


class _Detector:
    def __init__(self, name: str, formats: Sequence[SourceFormat], field: str | None) -> None:
        self._name, self._formats, self._field = name, formats, field
        self._text_logs = [
            (format_, format_.line_start, format_.own_line)
            for format_ in formats
            if isinstance(format_, LogFormat) and format_.line_start and format_.own_line
        ]

    def as_text(self, head: str) -> Detected | None:
        format_ = self._log_format(head)
        if format_ is None or format_.line_start is None:
            return None
        starts = map(format_.line_start.search, _unescaped(head).split("\n"))
        bare = (
            "\x1b" not in head and "#011" not in head and not any(start.start() for start in starts if start)
        )
        return format_, Layout(SavedAs.PLAIN if bare else SavedAs.PREFIXED)

    def as_yaml(self, head: str) -> Detected | None:
        if (start := _YAML_START.match(head)) is None:
            return None
        skip = len(start[1] or "")
        found = list(self._document_scalars("\n" * bool(skip) + head[skip:], is_yaml=True))
        document = Layout(SavedAs.YAML, skip)
        if detected := self._as_document(Outline(found, is_yaml=True), document):
            return detected
        if len({path for path, _ in found if path}) < 2:
            return None  # log lines behind a prefix that looks like a key
        chosen = self._choose_field([(path, value) for path, value in found if isinstance(value, str)])
        return chosen and (chosen[0], replace(document, path=chosen[1]))

    def as_json(self, head: str) -> Detected | None:
        start = _JSON_START.search(head)
        if start is None:
            return None
        above, text = head[: start.start()], head[start.start() :]
        if self._log_format(above.partition("\n")[2]):  # the first line may be the end of a record
            return None
        first_lines = [line for line in text.split("\n", 3)[:3] if line.strip()][:2]
        by_line = text.startswith("{") and any(map(_object, first_lines))
        text = "\n" * above.count("\n") + text  # so that errors name the right line
        found = list(_line_scalars(text) if by_line else self._document_scalars(text))
        document = Layout(SavedAs.JSON, len(above), by_line=by_line)
        if detected := self._as_document(Outline(found), document):
            return detected
        texts = [(path, value) for path, value in found if isinstance(value, str)]
        if (chosen := self._choose_field(texts)) is None:
            return None
        format_, path = chosen
        terminated = path == "log" and any(value.endswith("\n") for at, value in texts if at == path)
        if by_line:
            return format_, Layout(SavedAs.JSON_LINES, path=path, terminated=terminated)
        return format_, replace(document, path=path)

    def _as_document(self, outline: Outline, layout: Layout) -> Detected | None:
        for format_ in self._formats:
            if isinstance(format_, DocumentFormat) and format_.recognises(outline):
                return format_, layout
            if isinstance(format_, LogFormat) and (path := format_.record_path(outline)) is not None:
                if layout.by_line and not path:
                    return format_, Layout(SavedAs.PLAIN, of_records=True)
                return format_, replace(layout, path=path, of_records=True)
        return None

    def _document_scalars(self, text: str, is_yaml: bool = False) -> Iterator[tuple[str, Any]]:
        with suppress(BrokenDocument):  # the head of a long document is always cut short
            yield from walk([text], self._name, lambda path: False, is_yaml)

    def _log_format(self, text: str) -> LogFormat | None:
        """Whose log lines the text holds, under any prefix or inside one more layer of JSON."""
        bare = _unescaped(text)
        return next((format_ for format_, _, own in self._text_logs if own.search(bare)), None)

    def _choose_field(self, texts: list[tuple[str, str]]) -> tuple[LogFormat, str] | None:
        """The field that holds log lines most often, among those that `field` names."""
        field = self._field
        holders = (
            (format_, path)
            for path, value in texts
            if len(value) > 30 and (format_ := self._log_format(value))
        )
        votes = Counter(islice(holders, SAMPLE_RECORDS))
        named = [vote for vote in votes if field is None or f".{field}.".lower() in f".{vote[1]}.".lower()]
        if votes and not named:
            holding = ", ".join(sorted({repr(path) for _, path in votes}))
            raise InputError(f"{self._name}: no field {field!r} holds log lines; they are in {holding}.")
        # Cutting the sample short may cost a field one vote.
        best = [vote for vote in named if votes[vote] + 1 >= max(votes[other] for other in named)]
        return max(best, key=lambda vote: vote[1].rpartition(".")[2] in _USUAL_FIELDS, default=None)

    def as_csv(self, head: str) -> Detected | None:
        head = head[:CSV_HEAD_CHARS]
        for delimiter in ",;\t|":
            rows: list[list[str]] = []
            with suppress(CsvError):
                rows.extend(
                    islice(
                        csv_reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True),
                        SAMPLE_RECORDS,
                    )
                )
            holding = [n for n, row in enumerate(rows) if any(map(self._log_format, row))]
            if not holding:
                continue
            width = len(rows[holding[0]])
            header = next((row for row in rows[: holding[0]] if len(row) == width and all(row[1:])), None)
            # A plain log splits at its commas too, but not into rows of one width, quoted or under a header.
            if any(len(rows[n]) != width for n in holding[:-1]):
                continue
            quoted = (
                f'(?m)(?:^|[{delimiter}] ?)"(?:{{""|{start.pattern})' for _, start, _ in self._text_logs
            )
            if not (header and width > 1 and len(holding) > 1) and not any(
                re.search(q, head) for q in quoted
            ):
                continue
            names = [title.strip() or str(n + 1) for n, title in enumerate(header or [""] * width)]
            cells = [cell for n in holding for cell in zip(names, rows[n], strict=False)]
            if chosen := self._choose_field(cells):
                return chosen[0], Layout(SavedAs.CSV, column=names.index(chosen[1]), delimiter=delimiter)
        return None


def _unescaped(text: str) -> str:
    return COLOUR.sub("", as_written(text).replace("\\\\t", "\t").replace("\\t", "\t"))


def _object(line: str) -> dict[str, Any] | None:
    try:
        check_nesting(line, "")
        return msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.DecodeError, InputError):  # reading the file will say where
        return None


def _line_scalars(text: str) -> Iterator[tuple[str, Any]]:
    for line in text.split("\n"):
        yield from scalars(_object(line) or {})
