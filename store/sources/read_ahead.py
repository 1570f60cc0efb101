"""Parsing the longest log on a spare core, while this process folds and stores what has been parsed.

Another process opens the same files as evidence of its own, and sends that log's source events in
batches. Reading is deterministic, so if it stops early for any reason, this process parses the log
itself and passes over as many events as it has had.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import tzinfo
from itertools import islice
from typing import NamedTuple

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.wrappers.order import FileSummary
from hindcast.store.execution.progress import silent
from hindcast.store.execution.spare_core import has_spare_core, stream_from_spare_core
from hindcast.store.files.reading import STDIN, FilePath
from hindcast.store.sources.event_columns import EventColumns, in_columns
from hindcast.store.sources.evidence import Evidence, files_under

LEAST_BYTES = 16 << 20  # below this, starting a process costs more than it saves
_BATCH_EVENTS = 1000  # two fit in the pipe


class ReadingTask(NamedTuple):
    paths: Sequence[FilePath]
    field: str | None
    zone: tzinfo
    since_ns: int | None
    until_ns: int | None


class _ParsedBatch(NamedTuple):
    columns: EventColumns
    read_bytes: int  # since the last batch


class _FinalAccount(NamedTuple):
    """Follows the last batch."""

    summaries: list[FileSummary]
    warnings: list[str]


Parsed = Iterator[_ParsedBatch | _FinalAccount]


def read_ahead(reading: ReadingTask) -> AbstractContextManager[Parsed | None]:
    """None if it would not pay, or if some file can be read only once."""
    files = [
        file for path in reading.paths for file in (files_under(path) if os.path.isdir(path) else [path])
    ]
    can_reread = STDIN not in files and all(map(os.path.isfile, files))
    if can_reread and sum(map(os.path.getsize, files)) >= LEAST_BYTES and has_spare_core():
        return stream_from_spare_core(_parse_longest_log, reading)
    return nullcontext()


def _parse_longest_log(reading: ReadingTask) -> Parsed:
    warnings: list[str] = []
    with Evidence(reading.field, reading.zone, warnings.append, silent) as evidence:
        for path in reading.paths:
            evidence.add(path)
        if (format_ := evidence.longest_log()) is None:
            return
        events, sent_bytes = (
            evidence.parsed_log(format_, reading.since_ns, reading.until_ns),
            evidence.read_bytes,
        )
        while batch := list(islice(events, _BATCH_EVENTS)):
            yield _ParsedBatch(in_columns(batch), evidence.read_bytes - sent_bytes)
            sent_bytes = evidence.read_bytes
        yield _FinalAccount(evidence.summaries(), warnings)


def received(parsed: Parsed, evidence: Evidence, own: Iterable[SourceEvent]) -> Iterator[SourceEvent]:
    """What `own`, the longest log of `evidence`, would give."""
    count = 0
    for part in parsed:
        if isinstance(part, _FinalAccount):
            return evidence.adopt(part.summaries, part.warnings)
        evidence.advance(part.read_bytes)
        count += len(part.columns.kinds)
        yield from part.columns.events()
    yield from islice(own, count, None)
