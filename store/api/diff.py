"""What changed between two events."""

from msgspec import Struct

from hindcast.core.forensics.diff import BookChange, Inventory, ObjectChange, changed_objects, moved_books
from hindcast.store.log.reader import At, LogOrLocation, open_log


class Diff(Struct, frozen=True):
    from_idx: int
    to_idx: int
    objects: list[ObjectChange]
    books: list[BookChange]


def diff(log: LogOrLocation, start: At, to: At) -> Diff:
    """Compare the state after `start` with the state after `to`. 0 is before the first event."""
    with open_log(log) as opened:
        from_idx, to_idx = opened.resolve(start), opened.resolve(to)
        before, after = (Inventory(opened.history_at(idx).state) for idx in (from_idx, to_idx))
    return Diff(from_idx, to_idx, list(changed_objects(before, after)), list(moved_books(before, after)))
