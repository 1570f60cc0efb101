"""Naming a file's format, and how it was saved, from its head."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.importers.saved.documents import BrokenDocument, scalars, walk
from hindcast.core.importers.yarn import layouts as yarn_lines
from hindcast.core.text.csv_rows import CsvError, csv_reader
from hindcast.core.text.input_limits import MIB, check_nesting

HEAD_CHARS = MIB
CSV_HEAD_CHARS = HEAD_CHARS // 4
SAMPLE_RECORDS = 200


class Format(StrEnum):
    CONSOLE = "yunikorn-log"
    STREAM = "yunikorn-event-stream"
    BATCH = "yunikorn-event-batch"
    DUMP = "yunikorn-state-dump"
    PODS = "pod-list"
    YARN = "yarn-log"


class Container(StrEnum):
    PLAIN = "plain"
    PREFIXED = "prefixed lines"
    JSON_LINES = "JSON lines"
    JSON = "JSON"
    CSV = "CSV"


class Layout(Struct, frozen=True):
    format: Format
    container: Container
    skip_chars: int = 0  # a prompt or HTTP headers, above a JSON document
    path: str = ""  # where JSON keeps the line or the record
    column: int = 0
    delimiter: str = ","
    terminated: bool = False  # as in Docker's files: a value without a newline goes on in the next


class Unrecognised(InputError):
    """Not evidence at all, as opposed to evidence that cannot be read."""

    def __init__(self, name: str, cause: str, expected: bool = True) -> None:
        super().__init__(f"{name}: {cause}; {EXPECTED}." if expected else f"{name}: {cause}.")
        self.cause = cause


EXPECTED = (
    "expected a YuniKorn console log, event stream, event batch or state dump, "
    "a YARN ResourceManager log, or the output of `kubectl get pods -A -o json`"
)

_CONSOLE_START = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+(?:Z|[+-]\d\d:?\d\d)\s+(?:DEBUG|INFO|WARN|ERROR|DPANIC|PANIC|FATAL)\s"
LINE_START = {Format.CONSOLE: re.compile(_CONSOLE_START), Format.YARN: yarn_lines.START}
COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")

# Other programs use the same layouts, so a file is known by its loggers.
_OWN_LINE = {
    Format.CONSOLE: re.compile(_CONSOLE_START + r"\s*(?:core|shim)\b"),
    Format.YARN: yarn_lines.RESOURCE_MANAGER_LINE,
}
_JSON_START = re.compile(r'^[ \t]*(?:\{\s*["}]|\[\s*[\[\]{"])', re.MULTILINE)
_DUMP_KEYS = {"partitions", "appHistory", "clusterInfo", "containerHistory", "rmDiagnostics"}
# These can hold whole log lines, and would pass for a log with prefixes.
_QUOTING_FILES = {
    "a SQLite database": re.compile("SQLite format 3\0|7\x7f\x06"),
    "an archive, to be unpacked first": re.compile(r"(?s)PK\x03\x04|.{200,257}ustar[\0 ]"),
    "a web page": re.compile(r"(?i)\s*<(?:!doctype )?html"),
}
_MISTAKEN_FILES = {
    "a queue configuration, which goes with --config": re.compile(r"(?m)^ *partitions: *\r?$"),
    "a console log without logger names, as of YuniKorn 1.3 and earlier; only 1.4 and later can be read": re.compile(
        _CONSOLE_START + r"\s*(?:scheduler/(?:partition|context)|objects/(?:application|queue))\.go:"
    ),
}
_USUAL_FIELDS = ("log", "line", "message", "@message")


def detect(chunks: Iterable[str], name: str, field: str | None = None) -> Layout:
    head = ""
    for chunk in chunks:
        head += chunk
        if len(head) >= HEAD_CHARS:
            break
    head = re.sub(r"\r(?!\n)", "\n", head).replace("\xa0", " ")
    if not head.strip():
        raise Unrecognised(name, "the file is empty")
    for what, signature in _QUOTING_FILES.items():
        if signature.match(head):
            raise Unrecognised(name, f"this is {what}")
    layout = _as_json(head, name, field) or _as_csv(head, name, field) or _as_text(head)
    if layout is None:
        for what, signature in _MISTAKEN_FILES.items():
            if signature.search(head):
                raise Unrecognised(name, f"this is {what}", expected=False)
        raise Unrecognised(name, "nothing usable from line 1 on")
    return layout


def _log_format(text: str) -> Format | None:
    """Whose log lines the text holds, under any prefix or inside one more layer of JSON."""
    bare = COLOUR.sub("", text.replace("\\t", "\t"))
    return next((format_ for format_, own in _OWN_LINE.items() if own.search(bare)), None)


def _as_text(head: str) -> Layout | None:
    if (format_ := _log_format(head)) is None:
        return None
    starts = (LINE_START[format_].search(line) for line in head.split("\n"))
    bare = "\x1b" not in head and not any(start.start() for start in starts if start)
    return Layout(format_, Container.PLAIN if bare else Container.PREFIXED)


def _as_json(head: str, name: str, field: str | None) -> Layout | None:
    start = _JSON_START.search(head)
    if start is None:
        return None
    above, text = head[: start.start()], head[start.start() :]
    if _log_format(above.partition("\n")[2]):  # the first line may be the end of a record
        return None
    first_lines = [line for line in text.split("\n", 3)[:3] if line.strip()][:2]
    by_line = text.startswith("{") and any(map(_object, first_lines))
    text = "\n" * above.count("\n") + text  # so that errors name the right line
    found = list(_line_scalars(text) if by_line else _document_scalars(text, name))
    paths = {path for path, _ in found}
    keys = {path.partition(".")[0] for path in paths}

    def document(format_: Format, path: str = "") -> Layout:
        return Layout(format_, Container.JSON, skip_chars=len(above), path=path)

    if keys & {"EventRecords", "LowestID"}:
        return document(Format.BATCH, "EventRecords.item")
    if "item.timestampNano" in paths:
        return document(Format.BATCH, "item")
    if "timestampNano" in paths:
        return Layout(Format.STREAM, Container.PLAIN) if by_line else document(Format.STREAM)
    dumped = keys & _DUMP_KEYS or "applications.item.applicationID" in paths  # sorted keys put these first
    if dumped and "partitions.item.queues.item.name" not in paths:  # that is a configuration
        return document(Format.DUMP)
    if "items.item.metadata.uid" in paths and any(path.startswith("items.item.spec.") for path in paths):
        return document(Format.PODS)
    texts = [(path, value) for path, value in found if isinstance(value, str)]
    if (chosen := _choose_field(texts, name, field)) is None:
        return None
    format_, path = chosen
    terminated = path == "log" and any(value.endswith("\n") for at, value in texts if at == path)
    if by_line:
        return Layout(format_, Container.JSON_LINES, path=path, terminated=terminated)
    return document(format_, path)


def _object(line: str) -> dict[str, Any] | None:
    try:
        check_nesting(line, "")
        return msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.DecodeError, InputError):  # reading the file will say where
        return None


def _line_scalars(text: str) -> Iterator[tuple[str, Any]]:
    for line in text.split("\n"):
        yield from scalars(_object(line) or {})


def _document_scalars(text: str, name: str) -> Iterator[tuple[str, Any]]:
    with suppress(BrokenDocument):  # the head of a long document is always cut short
        yield from walk([text], name, lambda path: False)


def _choose_field(texts: list[tuple[str, str]], name: str, field: str | None) -> tuple[Format, str] | None:
    """The field that holds log lines most often, among those that `field` names."""
    holders = (
        (format_, path) for path, value in texts if len(value) > 30 and (format_ := _log_format(value))
    )
    votes = Counter(islice(holders, SAMPLE_RECORDS))
    named = [vote for vote in votes if field is None or f".{field}.".lower() in f".{vote[1]}.".lower()]
    if votes and not named:
        holding = ", ".join(sorted({repr(path) for _, path in votes}))
        raise InputError(f"{name}: no field {field!r} holds log lines; they are in {holding}.")
    # Cutting the sample short may cost a field one vote.
    best = [vote for vote in named if votes[vote] + 1 >= max(votes[other] for other in named)]
    return max(best, key=lambda vote: vote[1].rpartition(".")[2] in _USUAL_FIELDS, default=None)


def _as_csv(head: str, name: str, field: str | None) -> Layout | None:
    head = head[:CSV_HEAD_CHARS]
    for delimiter in ",;\t|":
        rows: list[list[str]] = []
        with suppress(CsvError):
            rows.extend(islice(csv_reader(io.StringIO(head), delimiter=delimiter), SAMPLE_RECORDS))
        holding = [n for n, row in enumerate(rows) if any(map(_log_format, row))]
        if not holding:
            continue
        width = len(rows[holding[0]])
        header = next((row for row in rows[: holding[0]] if len(row) == width and all(row[1:])), None)
        # A plain log splits at its commas too, but not into rows of one width, quoted or under a header.
        if any(len(rows[n]) != width for n in holding[:-1]):
            continue
        quoted = (f'(?m)(?:^|[{delimiter}])"{start.pattern}' for start in LINE_START.values())
        if not (header and width > 1 and len(holding) > 1) and not any(re.search(q, head) for q in quoted):
            continue
        names = [title.strip() or str(n + 1) for n, title in enumerate(header or [""] * width)]
        cells = [cell for n in holding for cell in zip(names, rows[n], strict=False)]
        if chosen := _choose_field(cells, name, field):
            return Layout(chosen[0], Container.CSV, column=names.index(chosen[1]), delimiter=delimiter)
    return None
