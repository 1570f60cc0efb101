"""The kinds of file that can be imported. Each format is a subclass of one of them, listed in `formats.py`.

A *log* has a time on every line or record. So it can be taken out of an export, put in order, and joined
with other files of its format without their overlap; `wrappers` does all that before the format's parser
sees a line. A *document* is JSON or YAML that only its format knows how to read.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import tzinfo
from typing import Any, Protocol

import msgspec

from hindcast.core.importers.source_events import SourceEvent, Tally
from hindcast.core.importers.wrappers.documents import Document, Outline, Warn
from hindcast.core.importers.wrappers.layout import Layout
from hindcast.core.importers.wrappers.order import Clock
from hindcast.core.importers.wrappers.unwrap import Lines, Numbered, unwrap_records, unwrap_text


class LineParser(Protocol):
    """Reads one log, which may come in several files."""

    def read(self, path: str, lines: Iterable[Numbered], tally: Tally) -> Iterator[SourceEvent]: ...


class SourceFormat:
    id: str  # in the import's summary, and so promised
    title: str  # for people, as in "expected a YuniKorn state dump"
    platform = "Kubernetes"  # one log cannot hold the history of two platforms
    from_scheduler = True  # False for what the cluster says, whichever scheduler it runs
    rank: int  # of two reports with the same time, that of the lower rank is taken first
    # For a source whose records before --since are still needed: its source events, as if it began then.
    begun_at: Callable[[Iterable[SourceEvent], int], Iterator[SourceEvent]] | None = None


class LogFormat(SourceFormat):
    """Lines of text, JSON records, or records that are known both ways."""

    # Where a line begins, behind any prefix. With `own_line`, it finds text in every kind of export.
    line_start: re.Pattern[str] | None = None
    own_line: re.Pattern[str] | None = None  # a line that no other program with this layout would write
    holds_json = True  # its parser decodes JSON, so the nesting of each line is checked
    # Whether an export of it may be in a query's order. If not, a time that steps back is a clock's.
    exportable = True
    has_many_writers = False  # so its lines are sorted by time, and files of one time need share none

    # Pairs of texts. Where two lines of one instant hold them, that with the first was written first.
    written_in_order: tuple[tuple[str, str], ...] = ()

    def record_path(self, outline: Outline) -> str | None:
        """Where a JSON file keeps this format's records: "" if they are its top-level values."""
        return None

    def record_lines(self, parts: Iterable[tuple[str, Any]], path: str) -> Iterator[Numbered]:
        """The records among a document's parts, as a line each."""
        records = (value for at, value in parts if at == path and isinstance(value, dict))
        return enumerate((msgspec.json.encode(record).decode() for record in records), 1)

    # Knows a line that has no time, and that the records after it cannot be read without.
    is_header: Callable[[str], bool] | None = None

    def clock(self, zone: tzinfo) -> Clock:
        """`zone` is that of times that name none."""
        raise NotImplementedError

    def dated(self, read: Callable[[], Iterator[Lines]], zone: tzinfo) -> Iterator[Lines]:
        """A file's lines, each with a time that the clock can read without the others."""
        return read()

    def parser(self, zone: tzinfo) -> LineParser:
        raise NotImplementedError

    def lines(self, chunks: Iterable[str], layout: Layout, name: str, warn: Warn) -> Iterator[Lines]:
        if layout.of_records or self.line_start is None:
            return unwrap_records(chunks, layout, name, warn, self.record_lines)
        return unwrap_text(chunks, layout, name, warn, self.line_start)


class DocumentFormat(SourceFormat):
    """JSON or YAML: one value, or any number one after another.

    A source event whose time is 0 is undated, and takes the time of the last one that `dates_others`.
    """

    # A stream's source events keep their order, and each file is a source. Others describe a moment:
    # those of all files of one rank are sorted by time, and are one source.
    is_stream = False
    dates_others = False

    def recognises(self, outline: Outline) -> bool:
        raise NotImplementedError

    def read(self, document: Document) -> Iterable[SourceEvent]:
        raise NotImplementedError
