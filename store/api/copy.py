"""`copy`: move a log between files and databases."""

from msgspec import Struct

from hindcast.core.errors import LogError
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.location import Location
from hindcast.store.log.reader import LogOrLocation, open_log
from hindcast.store.log.recorder import Recorder


class Copied(Struct, frozen=True):
    events: int
    head_hash: str  # the original's, unless it was redacted


def copy(log: LogOrLocation, out: Location, *, redact: bool = False, progress: Progress = silent) -> Copied:
    """Record the log's events in a new one. Each is verified first, so damage cannot gain a valid hash."""
    with open_log(log) as source, Recorder(out) as recorder:
        steps = source.verified_steps("Copying", progress)
        if redact:
            from hindcast.core.redaction import Redactor

            redacted = Redactor().record
            steps = (list(map(redacted, step)) for step in steps)
        for step in steps:
            recorder.history.feed(step)
        recorder.flush()
        if not redact and recorder.head_hash != source.head.hash:
            raise LogError(
                f"{source.name}: the log is too new: its events have fields that this Hindcast does not know, "
                f"so {recorder.name} is not a true copy. Remove that, and install a newer Hindcast."
            )
        return Copied(recorder.durable_idx, recorder.head_hash.hex())
