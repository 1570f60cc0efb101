"""`copy`: move a log between files and databases."""

from msgspec import Struct

from hindcast.core.errors import InputError, PrunedError
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.location import Location
from hindcast.store.log.reader import Log, LogOrLocation, open_log
from hindcast.store.log.recorder import Recorder


class Copied(Struct, frozen=True):
    events: int
    head_hash: str  # the original's, unless it was redacted


def copy(
    log: LogOrLocation,
    out: Location,
    *,
    redact: bool = False,
    append: bool = False,
    progress: Progress = silent,
) -> Copied:
    """Carry the log's events into a new one. Each is verified first, so damage cannot gain a valid hash.

    With `append`, `out` may hold the beginning of the same copy, which is then finished or brought up to date.
    """
    with open_log(log) as source:
        if redact and source.first_idx > 1:
            raise PrunedError(
                f"{source.name}: a pruned log cannot be redacted, because it begins with a state and not with "
                "events. To share a finding, redact the log that `hindcast shrink --out-log` writes."
            )
        with Recorder(out, append, job="copy") as recorder:
            steps = source.verified_steps("Copying", progress)
            if redact:
                from hindcast.core.redaction import Redactor

                named = source.verified_steps("Finding names", progress)
                redactor = Redactor(record for step in named for record in step.records)
                for step in steps:
                    recorder.history.feed(map(redactor.record, step.records))
            else:
                _start_alike(source, recorder)
                for step in steps:
                    recorder.carry(step)
            recorder.mark_on_exit = source.head.unfinished_job, source.head.unfinished_idx
    return Copied(recorder.durable_idx - source.first_idx + 1, recorder.head_hash.hex())


def _start_alike(source: Log, recorder: Recorder) -> None:
    held = recorder.durable_idx
    if not held:
        if source.first_idx > 1:
            recorder.carry_base(source)
    elif recorder.log.first_idx != source.first_idx:
        raise PrunedError(
            f"{recorder.name}: it or {source.name} was pruned since the copy; choose a new log."
        )
    elif held > source.last_idx or source.hash_at(held) != recorder.head_hash:
        raise InputError(f"{recorder.name}: it is not the beginning of {source.name}; choose a new log.")
