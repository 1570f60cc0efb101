"""What `import` and `capture` share: a timeline on a recorder, and the account of what it covered."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.forensics.coverage import Coverage
from hindcast.core.importers.builder import Timeline
from hindcast.core.importers.timeline.summary import Summary
from hindcast.core.model.events import Event
from hindcast.core.text.times import iso_time_ns
from hindcast.store.forensics.details import coverage_of
from hindcast.store.log.location import Location
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder


class SourceGap(Struct):
    """A late start, a restart, a hole in a source, or a time that no source covers."""

    kind: str
    start: str | None
    end: str
    reason: str


class Recorded(Struct, kw_only=True):
    events: int  # added to the log
    start: str | None
    end: str | None
    gaps: list[SourceGap]
    coverage: Coverage | None  # of the whole log, as `bisect` gives it


def open_timeline(
    recorder: Recorder,
    config: str | None = None,
    earlier: Iterable[tuple[int, Event]] | None = None,
    cluster_only: bool = False,
    heard_ns: int | None = None,
) -> Timeline:
    state = recorder.history.state
    if state.idx and not state.imported:
        raise InputError(
            f"{recorder.name}: this log was written by Hindcast's own scheduler, "
            "so another's records cannot be added; choose another log."
        )
    return Timeline(recorder.history, config, earlier, cluster_only, heard_ns)


def recorded_fields(summary: Summary, log: Location) -> dict[str, Any]:
    with open_log(log) as reader:
        coverage = coverage_of(reader, reader.last_idx)
    return {
        "start": _time(summary.first_ns),
        "end": _time(summary.last_ns),
        "gaps": [
            SourceGap(gap.kind, _time(gap.from_ns), iso_time_ns(gap.to_ns), gap.reason)
            for gap in summary.gaps
        ],
        "coverage": coverage,
    }


def _time(at_ns: int | None) -> str | None:
    return None if at_ns is None else iso_time_ns(at_ns)
