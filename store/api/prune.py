"""`prune`: drop a log's oldest events."""

from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from hindcast.core.errors import LogError
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.location import Location
from hindcast.store.log.positions import index_or_time, latest_ns
from hindcast.store.log.reader import At, Log
from hindcast.store.log.recorder import Recorder


class Pruned(Struct, frozen=True):
    removed: int  # events, by this call
    first_idx: int  # every event from here on remains
    last_idx: int
    kept: int  # earlier events that remain, as evidence of what is still live or still wrong


def prune(log: Location, before: At, *, progress: Progress = silent) -> Pruned:
    """Drop the steps before the one that holds an event, or those before a time. Later indexes stay the same."""
    with Recorder(log, append=True, progress=progress, may_create=False) as recorder:
        opened, removed = recorder.log, 0
        if (cut := _last_to_drop(opened, before)) >= opened.first_idx:
            # From the events, because a snapshot that is wrong must not become the log's beginning.
            removed = recorder.prune(opened.fold_verified(opened.base_history(), cut, progress))
            recorder.sweep()
            with suppress(LogError):  # it needs room for a copy. Without it, later events use the space.
                opened.database.reclaim_space()
        kept = opened.database.scalar("select count(*) from event_log where idx < ?", opened.first_idx)
        return Pruned(removed, opened.first_idx, opened.last_idx, kept)


def _last_to_drop(log: Log, before: At) -> int:
    """The last step always stays."""
    at = index_or_time(before)
    if isinstance(at, str | datetime):
        at = min(log.last_by(latest_ns(at, log.name) // 1000 * 1000 - 1) + 1, log.last_idx)
    return 0 if 0 <= at <= log.first_idx else log.step_bounds(at)[0] - 1
