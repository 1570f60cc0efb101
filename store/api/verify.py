"""`verify`: check that a log is as it was written."""

from msgspec import Struct

from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.reader import LogOrLocation, open_log


class Verified(Struct, frozen=True):
    events: int
    steps: int
    head_hash: str  # it vouches for every event, on either database


def verify(log: LogOrLocation, *, progress: Progress = silent) -> Verified:
    """Check every step against the hash chain. Raises `LogError`, naming the first damaged one."""
    with open_log(log) as opened:
        steps = sum(1 for _ in opened.verified_steps("Verifying", progress))
        opened.check_storage()
        return Verified(opened.last_idx, steps, opened.head.hash.hex())
