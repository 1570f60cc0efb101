"""`copy`: move a log between files and databases."""

from msgspec import Struct

from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.location import Location
from hindcast.store.log.reader import LogOrLocation, open_log
from hindcast.store.log.recorder import Recorder


class Copied(Struct, frozen=True):
    events: int
    head_hash: str  # the original's, unless it was redacted


def copy(log: LogOrLocation, out: Location, *, redact: bool = False, progress: Progress = silent) -> Copied:
    """Carry the log's events into a new one. Each is verified first, so damage cannot gain a valid hash."""
    with open_log(log) as source, Recorder(out) as recorder:
        steps = source.verified_steps("Copying", progress)
        if redact:
            from hindcast.core.redaction import Redactor

            redactor = Redactor()
            for step in steps:
                recorder.history.feed(map(redactor.record, step.records))
        else:
            for step in steps:
                recorder.carry(step)
        recorder.flush()
        return Copied(recorder.durable_idx, recorder.head_hash.hex())
