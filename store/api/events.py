"""List a log's events."""

from collections.abc import Iterator

from hindcast.core.errors import InputError
from hindcast.store.forensics.names import require_known
from hindcast.store.log.positions import index_or_time, latest_ns
from hindcast.store.log.reader import At, EventRow, Log, LogOrLocation, open_log


def events(
    log: LogOrLocation,
    *,
    start: At | None = None,
    to: At | None = None,
    app: str | None = None,
    node: str | None = None,
    key: str | None = None,
) -> Iterator[EventRow]:
    """The events from `start` to `to` that match every filter, read as they are needed.

    `key` is an allocation key or `namespace/pod`. A name that no event has is an `InputError`.
    """
    if "" in (app, node, key):  # the log stores an absent name as empty
        raise InputError("--app, --node and --key need a name, but one is empty.")
    with open_log(log) as opened:
        first, last = 1 if start is None else _first_from(opened, start), opened.resolve(to)
        if start is not None and first > last:
            raise InputError(f"{opened.name}: the range starts at event {first}, after its end at {last}.")
        rows = opened.events(first, last, app=app, node=node)
        keys = [] if key is None else opened.keys_of(key)
        if key is not None:
            # A pod that was made again under the same name has a key for each life.
            lives = (opened.events(first, last, app=app, node=node, key=each) for each in keys)
            rows = iter(sorted((row for life in lives for row in life), key=lambda row: row.idx))
        if (head := next(rows, None)) is None:
            require_known(opened, application=app, node=node, pod=keys[0] if keys else key)
            return
        yield head
        yield from rows


def _first_from(log: Log, start: At) -> int:
    """Many events can share a printed time, and a list from that time has them all."""
    idx, at = log.index_of(start), index_or_time(start)
    if not isinstance(at, int):
        idx = min(idx, max(log.last_by(latest_ns(at, log.name) // 1000 * 1000 - 1) + 1, log.first_idx))
    return max(idx, 1)
