"""The files, folders and standard input given to an import, as sources of sightings.

Everything is read through once before anything is written, so bad input is refused while the log is
still untouched.
"""

import os
import pickle
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from datetime import tzinfo
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.importers.kubernetes.pods import read_pod_list
from hindcast.core.importers.saved import order, snapshots, sources
from hindcast.core.importers.saved.detect import EXPECTED, Container, Format, Layout, Unrecognised, detect
from hindcast.core.importers.saved.order import FileSummary, Piece, SavedFile
from hindcast.core.importers.saved.stitch import stitch
from hindcast.core.importers.saved.unwrap import document_text, unwrap
from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.yunikorn.dumps import read_dump
from hindcast.store.execution.progress import Progress
from hindcast.store.files.reading import STDIN, FilePath, Warn, display_name, open_bytes, read_chunks
from hindcast.store.sources.spool import DiskSpool

Text = Callable[[], Iterator[str]]


class _Snapshot(Struct):
    """A dump or a pod list. Its content waits on disk, so that many cost no more memory than one."""

    summary: FileSummary
    sighting: Sighting  # without its detail
    offset: int


class Evidence(ExitStack):
    """Add the paths, then take the sources. Leaving it removes its temporary files."""

    def __init__(self, field: str | None, zone: tzinfo, warn: Warn, progress: Progress) -> None:
        super().__init__()
        self._field, self._zone, self._warn, self._progress = field, zone, warn, progress
        self._spool = self.enter_context(closing(DiskSpool()))
        self._summaries: list[FileSummary] = []
        self._logs: list[SavedFile] = []
        self._pieces: dict[Format, list[Piece]] = defaultdict(list)
        self._snapshots: list[_Snapshot] = []
        self._shelf = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._stage, self._read_bytes = "Reading", 0
        self._total_bytes: int | None = None

    def add(self, path: FilePath) -> None:
        if path == STDIN or not os.path.isdir(path):
            return self._add_file(path)
        known = len(self._summaries)
        for inner in _files_under(Path(path)):
            try:
                self._add_file(inner)
            except Unrecognised as error:
                self._warn(f"{display_name(inner)}: skipped; {error.cause}.")
        if len(self._summaries) == known:
            raise InputError(f"{display_name(path)}: nothing usable in this folder; {EXPECTED}.")

    def sources(
        self, since_ns: int | None, until_ns: int | None, held_until_ns: int = 0
    ) -> list[Iterable[Sighting]]:
        """`held_until_ns` is the end of the log that they are for."""
        self._stage, self._read_bytes, self._total_bytes = "Importing", 0, self._read_bytes
        found: list[Iterable[Sighting]] = []
        for format_ in sorted(self._pieces):
            blocks = sources.within(stitch(self._pieces[format_], self._warn), since_ns, until_ns)
            found.append(sources.sightings(format_, blocks, self._zone))
        later = []
        for snapshot in sorted(self._snapshots, key=lambda snapshot: snapshot.sighting.at_ns):
            summary, sighting = snapshot.summary, snapshot.sighting
            if not (since_ns or 0) <= sighting.at_ns <= (sighting.at_ns if until_ns is None else until_ns):
                summary.used, summary.ignored = 0, summary.used + summary.ignored
            elif sighting.saw is Saw.DUMP and sighting.at_ns <= held_until_ns:
                found.append([sighting])  # it will be skipped or refused unread
            else:
                later.append(snapshot)
        return [*found, map(self._load, later)] if later else found

    def _load(self, snapshot: _Snapshot) -> Sighting:
        self._shelf.seek(snapshot.offset)
        return replace(snapshot.sighting, detail=pickle.load(self._shelf))

    def span_ns(self) -> tuple[int, int]:
        """The first and last times in all the files."""
        times = [at for pieces in self._pieces.values() for p in pieces for at in (p.first_ns, p.last_ns)]
        times += [snapshot.sighting.at_ns for snapshot in self._snapshots]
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
        layout = detect(read_chunks(path, name=name, warn=self._warn), name, self._field)
        text = partial(read_chunks, path, name=name, warn=self._warn, advance=self._advance)
        summary = FileSummary(path=name, format=layout.format, saved_as=layout.container)
        if layout.format in (Format.DUMP, Format.PODS):
            self._add_snapshots(summary, layout, text)
        else:
            self._add_log(summary, layout, text)
        self._summaries.append(summary)
        self._refuse_mixture(summary)

    def _add_log(self, summary: FileSummary, layout: Layout, text: Text) -> None:
        name, is_events = summary.path, layout.format in (Format.STREAM, Format.BATCH)
        file = SavedFile(
            summary,
            origin=f"{name}:record" if layout.container is Container.JSON else name,
            read=lambda: unwrap(text(), layout, name, self._warn),
            clock=sources.clock_of(layout.format, self._zone),
            exported=not is_events and layout.container is not Container.PLAIN and not layout.terminated,
            holds_json=layout.format is not Format.YARN,
            opens_piece=sources.is_header if is_events else None,
        )
        if not (pieces := order.cut(file, self._spool)):
            raise Unrecognised(
                name, f"it begins as a {layout.format}, but holds no whole record with a time", expected=False
            )
        self._logs.append(file)
        self._pieces[layout.format] += pieces

    def _add_snapshots(self, summary: FileSummary, layout: Layout, text: Text) -> None:
        name, chunks = summary.path, document_text(text(), layout)
        found: Iterable[Sighting]
        if layout.format is Format.PODS:
            found = read_pod_list(snapshots.read_pods(chunks, name), name, summary)
        else:
            found = (s for dump in snapshots.read_dumps(chunks, name) for s in read_dump(dump, name, summary))
        for sighting in found:
            self._snapshots.append(_Snapshot(summary, replace(sighting, detail=None), self._shelf.tell()))
            pickle.dump(sighting.detail, self._shelf)

    def _refuse_mixture(self, latest: FileSummary) -> None:
        first = self._summaries[0]
        if (first.format == Format.YARN) != (latest.format == Format.YARN):
            raise InputError(
                f"{latest.path}: a {latest.format} cannot join the {first.format} {first.path}; "
                "a log holds one scheduler's history, so import them separately."
            )

    def _copy_of(self, pipe: FilePath) -> str:
        """A pipe can be read only once, so its bytes are kept in a temporary file."""
        with open_bytes(pipe) as source:
            copy = self.enter_context(tempfile.NamedTemporaryFile(prefix="hindcast-"))  # noqa: SIM115
            shutil.copyfileobj(source, copy)
        copy.flush()
        return copy.name

    def _advance(self, size: int) -> None:
        self._read_bytes += size
        self._progress(self._stage, self._read_bytes, self._total_bytes)


def _files_under(folder: Path) -> list[Path]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [
        path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
