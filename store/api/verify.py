"""`verify`: check that a log is as it was written."""

from msgspec import Struct

from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.reader import LogOrLocation, open_log
from hindcast.store.log.verification import check_log


class Verified(Struct, frozen=True):
    events: int
    steps: int
    head_hash: str  # it vouches for every event, on either database
    first_idx: int = 1
    base_hash: str | None = None  # of a pruned log: it vouches for what stands in for the earlier events
    unfinished: str | None = None


def verify(log: LogOrLocation, *, progress: Progress = silent) -> Verified:
    """Check every step against the hash chain, and the derived rows against the events.

    Raises `LogError`, naming the first damage.
    """
    with open_log(log) as opened:
        steps, base_hash = check_log(opened, progress)
        events, head_hash = opened.last_idx - opened.first_idx + 1, opened.head.hash.hex()
        return Verified(
            events,
            steps,
            head_hash,
            opened.first_idx,
            base_hash.hex() if base_hash else None,
            opened.unfinished,
        )
