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
        history = opened.history_at(from_idx)
        before = Inventory(history.state)
        is_on_the_way = opened.snapshot_before(to_idx) <= from_idx <= to_idx
        after = Inventory(
            (opened.fold(history, to_idx) if is_on_the_way else opened.history_at(to_idx)).state
        )
    return Diff(from_idx, to_idx, list(changed_objects(before, after)), list(moved_books(before, after)))
