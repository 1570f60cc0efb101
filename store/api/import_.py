"""Turn another scheduler's output into a log."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from zoneinfo import ZoneInfo

import msgspec

from hindcast.core.errors import InputError
from hindcast.core.importers.kubernetes.config_maps import ConfigMaps
from hindcast.core.importers.wrappers.order import FileSummary
from hindcast.core.model.events import Event
from hindcast.core.model.events.observations import Covered, Observed
from hindcast.core.text.times import in_seconds, iso_time_ns, time_span_ns
from hindcast.core.text.wording import plural
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.files.inputs import read_config
from hindcast.store.files.reading import STDIN, FilePath, one_or_more
from hindcast.store.log.location import Location
from hindcast.store.log.reader import Log
from hindcast.store.log.recorder import Recorder
from hindcast.store.sources.evidence import Evidence
from hindcast.store.sources.importing import Recorded, open_timeline, recorded_fields
from hindcast.store.sources.read_ahead import ReadingTask, read_ahead, received

_WHOLE_OBJECTS = (
    "Add `kubectl get pods,nodes -A -o json`; an audit log has them only at the level RequestResponse."
)


class Imported(Recorded, kw_only=True):
    skipped: int  # reports that the log already held
    files: list[FileSummary]
    warnings: list[str]


def import_files(
    files: FilePath | Iterable[FilePath],
    log: Location,
    *,
    config: FilePath | None = None,
    append: bool = False,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    field: str | None = None,
    tz: str | None = None,
    progress: Progress = silent,
) -> Imported:
    """Import files, folders or standard input (`-`), in any order, as one history.

    `tz` is the zone of times that name none: YARN's, `since` and `until`. It is UTC by default.
    With `append`, an import that was interrupted is finished, given the same input.
    """
    paths = one_or_more(files)
    if not paths or [*paths, config].count(STDIN) > 1:
        raise InputError("Give at least one file to import, and standard input (-) at most once.")
    zone = _zone(tz)
    since_ns, until_ns = _span_ns("--since", since, zone)[0], _span_ns("--until", until, zone)[1]
    if since_ns is not None and until_ns is not None and since_ns > until_ns:
        raise InputError(f"--since {since} is later than --until {until}.")
    config_text = None if config is None else read_config(config)
    warnings: dict[str, None] = {}  # files are read twice, and warn twice

    with (
        read_ahead(ReadingTask(paths, field, zone, since_ns, until_ns)) as parsed,
        Evidence(field, zone, warnings.setdefault, progress) as evidence,
    ):
        for path in paths:
            evidence.add(path)
        config_text = evidence.config() if config is None else config_text
        with Recorder(log, append=append, job="import") as recorder:
            state = recorder.history.state
            before = state.idx
            cluster_only = not any(format_.from_scheduler for format_ in evidence.formats)
            earlier = _coverage_events(recorder.log, before) if before else None
            timeline = open_timeline(recorder, config_text, earlier, cluster_only)
            instead = None if parsed is None else partial(received, parsed, evidence)
            timeline.merge(evidence.sources(since_ns, until_ns, state.now_ns, instead))
            summaries = evidence.summaries()
            formats = zip(summaries, evidence.formats, strict=True)
            if not any(file.used for file, format_ in formats if not isinstance(format_, ConfigMaps)):
                raise _nothing_used(evidence, summaries, since_ns is not None or until_ns is not None)
            summary = timeline.finish()
    if len(summary.partitions) > 1:
        warnings[
            f"The partitions {', '.join(summary.partitions)} were imported as one: queues of the same path are "
            "added up, and only one partition's limits are known. Leaks are still found, but `explain` and a "
            "re-run may mislead."
        ] = None
    if state.cluster_only and (
        unsized := sum(not real.seen.resources for real in state.cluster.pods.values())
    ):
        warnings[
            f"The size of {plural(unsized, 'pod')} is unknown, so no usage or wait is counted. {_WHOLE_OBJECTS}"
        ] = None
    return Imported(
        **recorded_fields(summary, log),
        events=state.idx - before,
        files=summaries,
        skipped=summary.skipped,
        warnings=list(warnings),
    )


def _coverage_events(log: Log, last: int) -> Iterator[tuple[int, Event]]:
    """What says which times the log's sources and dumps covered."""
    for row in log.events(1, last, types=("covered", "observed")):
        if row.type == "covered":
            yield row.at_ns, msgspec.convert(row.body, Covered)
        elif taken_ns := row.body.get("taken_ns"):
            yield row.at_ns, Observed(row.body["source"], taken_ns=taken_ns)


def _nothing_used(evidence: Evidence, summaries: list[FileSummary], windowed: bool) -> InputError:
    names = ", ".join(summary.path for summary in summaries)
    first, last = map(iso_time_ns, evidence.span_ns())
    if windowed:
        return InputError(
            f"{names}: nothing happens between --since and --until; the records run from {first} to {last}."
        )
    if not any(format_.from_scheduler for format_ in evidence.formats):
        return InputError(f"{names}: no record describes a pod or a node. {_WHOLE_OBJECTS}")
    ignored, unknown = sum(s.ignored for s in summaries), sum(s.not_understood for s in summaries)
    return InputError(
        f"{names}: no line says anything about nodes, applications or allocations ({ignored:,} ignored, "
        f"{unknown:,} not understood); expected the scheduler's own output, at level INFO or DEBUG."
    )


def _zone(name: str | None) -> tzinfo:
    if name is None or name.upper() in ("UTC", "Z"):
        return UTC
    try:
        if re.fullmatch(r"[+-]\d\d(:?\d\d)?", name):
            return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError) as error:
        raise InputError(f"--tz {name}: no such zone; give one like Europe/Berlin or +05:30.") from error


def _span_ns(option: str, given: str | datetime | None, zone: tzinfo) -> tuple[int, int] | tuple[None, None]:
    if given is None:
        return None, None
    if not (isinstance(given, str) and in_seconds(given)):
        with suppress(ValueError):
            return time_span_ns(given, zone)
    raise InputError(f"{option} {given}: not an ISO 8601 time, such as 2026-12-25T10:41:00Z.")
