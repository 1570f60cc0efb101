"""The files, folders and standard input given to an import, as sources of source events.

Everything is read through once before anything is written, so bad input is refused while the log is
still untouched.
"""

import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import tzinfo
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from hindcast.core.errors import InputError
from hindcast.core.importers.detect import UNKNOWN_FORMAT, Unrecognised, detect, expected
from hindcast.core.importers.formats import FORMATS
from hindcast.core.importers.kubernetes.config_maps import ConfigMaps, queues_of
from hindcast.core.importers.log_reading import parsed, within
from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.source_format import DocumentFormat, LogFormat, SourceFormat
from hindcast.core.importers.wrappers import order
from hindcast.core.importers.wrappers.documents import Document
from hindcast.core.importers.wrappers.layout import Layout, SavedAs
from hindcast.core.importers.wrappers.order import FileSummary, Piece, SavedFile
from hindcast.core.importers.wrappers.stitch import stitch
from hindcast.core.importers.wrappers.unwrap import document_text
from hindcast.core.text.wording import listed, plural
from hindcast.store.execution.progress import Progress
from hindcast.store.files.reading import STDIN, FilePath, Warn, display_name, open_bytes, read_chunks
from hindcast.store.sources.documents import DocumentEvents
from hindcast.store.sources.spool import DiskSpool

Text = Callable[[], Iterator[str]]
Substitute = Callable[[Iterable[SourceEvent]], Iterable[SourceEvent]]


_MOST_NAMED = 10


class Evidence(ExitStack):
    """Add the paths, then take the sources. Leaving it removes its temporary files."""

    def __init__(
        self,
        field: str | None,
        zone: tzinfo,
        warn: Warn,
        progress: Progress,
        formats: Sequence[SourceFormat] = FORMATS,
    ) -> None:
        super().__init__()
        self._known = formats
        self.formats: list[SourceFormat] = []  # of the files that were added, in their order
        self._field, self._zone, self._warn, self._progress = field, zone, warn, progress
        self._spool = self.enter_context(closing(DiskSpool()))
        self._summaries: list[FileSummary] = []
        self._logs: list[SavedFile] = []
        self._pieces: dict[LogFormat, list[Piece]] = defaultdict(list)
        self._documents = self.enter_context(closing(DocumentEvents()))
        self._config_maps: list[tuple[str, dict[str, Any]]] = []  # with the names of their files
        self._stage, self.read_bytes = "Reading", 0
        self._total_bytes: int | None = None

    def add(self, path: FilePath) -> None:
        if path == STDIN or not os.path.isdir(path):
            return self._add_file(path)
        known, unrelated = len(self._summaries), list[str]()
        for inner in files_under(path):
            try:
                self._add_file(inner)
            except Unrecognised as error:
                if error.cause == UNKNOWN_FORMAT:
                    unrelated.append(os.path.relpath(inner, path))
                else:
                    self._warn(f"{display_name(inner)}: skipped; {error.cause}.")
        if len(self._summaries) == known:
            problem = "Hindcast can read no file in this folder"
            raise InputError(f"{display_name(path)}: {problem}; {expected(self._known)}.")
        if unrelated:
            names, rest = unrelated[:_MOST_NAMED], unrelated[_MOST_NAMED:]
            self._warn(
                f"{display_name(path)}: skipped {plural(len(unrelated), 'file')} in no format that Hindcast "
                f"reads: {listed([*names, f'{len(rest):,} more'] if rest else names)}."
            )

    def config(self) -> str | None:
        """The queues.yaml in the ConfigMaps among the files. YuniKorn ignores a bad one, and so does this."""
        if not self._config_maps:
            return None
        names = ", ".join(dict.fromkeys(name for name, _ in self._config_maps))
        try:
            return queues_of([found for _, found in self._config_maps])
        except ValueError as problem:
            self._warn(f"{names}: not used as the configuration: {problem}.")
            return None

    def sources(
        self,
        since_ns: int | None,
        until_ns: int | None,
        held_until_ns: int = 0,
        instead: Substitute | None = None,
    ) -> list[Iterable[SourceEvent]]:
        """`held_until_ns` is the end of the log that they are for. `instead` stands in for the longest log."""
        self._stage, self.read_bytes, self._total_bytes = "Importing", 0, self.read_bytes
        ranked: list[tuple[int, Iterable[SourceEvent]]] = []
        for format_ in self._pieces:
            events = self.parsed_log(format_, since_ns, until_ns)
            ranked.append(
                (format_.rank, instead(events) if instead and format_ is self.longest_log() else events)
            )
        start_ns, end_ns = self.span_ns()
        self._documents.date(max(start_ns, since_ns or 0), end_ns)
        ranked += self._documents.sources(since_ns, until_ns, held_until_ns)
        return [source for _, source in sorted(ranked, key=itemgetter(0))]

    def parsed_log(
        self, format_: LogFormat, since_ns: int | None, until_ns: int | None
    ) -> Iterator[SourceEvent]:
        parser, blocks = format_.parser(self._zone), stitch(self._pieces[format_], self._warn)
        if since_ns and format_.begun_at:
            return format_.begun_at(parsed(parser, within(blocks, None, until_ns)), since_ns)
        return parsed(parser, within(blocks, since_ns, until_ns))

    def longest_log(self) -> LogFormat | None:
        def lines(format_: LogFormat) -> int:
            return sum(file.lines for file in self._logs if file.summary.format == format_.id)

        return max(self._pieces, key=lines, default=None)

    def adopt(self, summaries: list[FileSummary], warnings: list[str]) -> None:
        """Take the account of the longest log from a process that has parsed it."""
        longest = self.longest_log()
        for mine, theirs, format_ in zip(self._summaries, summaries, self.formats, strict=True):
            for name in mine.__struct_fields__ if format_ is longest else ():
                setattr(mine, name, getattr(theirs, name))
        for warning in warnings:
            self._warn(warning)

    def span_ns(self) -> tuple[int, int]:
        """The first and last times in all the files."""
        times = [at for pieces in self._pieces.values() for p in pieces for at in (p.first_ns, p.last_ns)]
        times += self._documents.times_ns()
        if not times:
            names = ", ".join(summary.path for summary in self._summaries)
            raise InputError(
                f"{names}: nothing here has a time; add the state dump or the log that goes with it."
            )
        return min(times), max(times)

    def summaries(self) -> list[FileSummary]:
        """Each file's account, once the sources have been read."""
        for file in self._logs:
            summary = file.summary
            summary.ignored = max(summary.ignored, file.lines - summary.used - summary.not_understood)
        return self._summaries

    def _add_file(self, path: FilePath) -> None:
        name = display_name(path)
        if path == STDIN or not os.path.isfile(path):
            path = self._copy_of(path)
        format_, layout = detect(
            read_chunks(path, name=name, warn=self._warn), name, self._known, self._field
        )
        text = partial(read_chunks, path, name=name, warn=self._warn, advance=self.advance)
        summary = FileSummary(path=name, format=format_.id, saved_as=layout.container)
        if isinstance(format_, LogFormat):
            self._add_log(summary, format_, layout, text)
        elif isinstance(format_, DocumentFormat):
            document = Document(name, document_text(text(), layout), layout, summary, self._warn)
            self._documents.add(summary, format_, format_.read(document))
            if isinstance(format_, ConfigMaps) and not document.config_maps:
                raise Unrecognised(name, "none of its ConfigMaps is YuniKorn's")
            self._config_maps += [(name, found) for found in document.config_maps]
        self._summaries.append(summary)
        self.formats.append(format_)
        if format_.platform != self.formats[0].platform:
            first = self._summaries[0]
            raise InputError(
                f"{name}: a {format_.id} cannot join the {first.format} {first.path}; "
                "a log holds one scheduler's history, so import them separately."
            )

    def _add_log(self, summary: FileSummary, format_: LogFormat, layout: Layout, text: Text) -> None:
        name = summary.path
        is_export = format_.exportable and layout.container is not SavedAs.PLAIN and not layout.terminated
        file = SavedFile(
            summary,
            origin=f"{name}:record" if layout.container in (SavedAs.JSON, SavedAs.YAML) else name,
            read=partial(format_.dated, lambda: format_.lines(text(), layout, name, self._warn), self._zone),
            clock=format_.clock(self._zone),
            exported=is_export or format_.has_many_writers,
            holds_json=format_.holds_json,
            opens_piece=format_.is_header,
            written_in_order=format_.written_in_order,
            has_many_writers=format_.has_many_writers,
        )
        if not (pieces := order.cut(file, self._spool)):
            raise Unrecognised(name, f"it begins as a {format_.id}, but holds no whole record with a time")
        self._logs.append(file)
        self._pieces[format_] += pieces

    def _copy_of(self, pipe: FilePath) -> str:
        """A pipe can be read only once, so its bytes are kept in a temporary file."""
        with open_bytes(pipe) as source:
            copy = self.enter_context(tempfile.NamedTemporaryFile(prefix="hindcast-"))  # noqa: SIM115
            shutil.copyfileobj(source, copy)
        copy.flush()
        return copy.name

    def advance(self, size: int) -> None:
        self.read_bytes += size
        self._progress(self._stage, self.read_bytes, self._total_bytes)


def files_under(folder: FilePath) -> list[Path]:
    paths = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    return [
        path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
