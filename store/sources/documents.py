"""The source events of documents. They wait on disk, so that many dumps cost no more memory than one."""

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.importers.source_events import ClusterEvent, SourceEvent
from hindcast.core.importers.source_format import DocumentFormat
from hindcast.core.importers.wrappers.order import FileSummary


class _StoredEvent(Struct, gc=False):
    at_ns: int  # 0 until it is dated
    offset: int
    is_inferred: bool


class _StoredFile(Struct):
    summary: FileSummary
    format: DocumentFormat
    events: list[_StoredEvent]


class DocumentEvents:
    def __init__(self) -> None:
        self._disk = tempfile.TemporaryFile()  # noqa: SIM115
        self._files: list[_StoredFile] = []

    def close(self) -> None:
        self._disk.close()

    def add(self, summary: FileSummary, format_: DocumentFormat, events: Iterable[SourceEvent]) -> None:
        stored = []
        for event in events:
            is_inferred = isinstance(event, ClusterEvent) and event.is_inferred
            stored.append(_StoredEvent(event.at_ns, self._disk.tell(), is_inferred))
            pickle.dump(event, self._disk)
        self._files.append(_StoredFile(summary, format_, stored))

    def times_ns(self) -> list[int]:
        return [e.at_ns for file in self._files for e in file.events if e.at_ns and not e.is_inferred]

    def date(self, start_ns: int, end_ns: int) -> None:
        """Give what has no time that of the last dump in its folder, or else of any, or else `end_ns`.

        What is inferred to be older than `start_ns` is placed there.
        """
        latest: dict[str, int] = {}
        for file in self._files:
            for event in file.events if file.format.dates_others else ():
                folder = os.path.dirname(file.summary.path)
                latest[folder] = max(latest.get(folder, 0), event.at_ns)
        for file in self._files:
            at_ns = latest.get(os.path.dirname(file.summary.path)) or max(latest.values(), default=end_ns)
            for event in file.events:
                event.at_ns = max(event.at_ns or at_ns, start_ns if event.is_inferred else 0)

    def sources(
        self, since_ns: int | None, until_ns: int | None, held_until_ns: int
    ) -> Iterator[tuple[int, Iterable[SourceEvent]]]:
        """Each source with its rank. `held_until_ns` is the end of the log that they are for."""
        # Dumps from before that end are a source apart, which is skipped or refused as a whole.
        moments: dict[tuple[int, bool], list[_StoredEvent]] = {}
        for file in self._files:
            until = [e for e in file.events if until_ns is None or e.at_ns <= until_ns]
            events = [e for e in until if e.at_ns >= (since_ns or 0)]
            # What a list says of earlier times would bring back pods that went between it and `since_ns`.
            is_over = since_ns and not any(e.at_ns >= since_ns and not e.is_inferred for e in file.events)
            if file.events and (is_over or not events):
                file.summary.used, file.summary.ignored = 0, file.summary.used + file.summary.ignored
            elif since_ns and file.format.begun_at:
                yield file.format.rank, file.format.begun_at(map(self._load, until), since_ns)
            elif file.format.is_stream:
                yield file.format.rank, map(self._load, events)
            else:
                for event in events:
                    is_old_dump = file.format.dates_others and event.at_ns <= held_until_ns
                    moments.setdefault((file.format.rank, is_old_dump), []).append(event)
        for (rank, _), events in moments.items():
            yield rank, map(self._load, sorted(events, key=attrgetter("at_ns")))

    def _load(self, stored: _StoredEvent) -> SourceEvent:
        self._disk.seek(stored.offset)
        event: SourceEvent = pickle.load(self._disk)
        return replace(event, at_ns=stored.at_ns)
