"""Follow a running YuniKorn into a log."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Event

from hindcast.core.errors import InputError
from hindcast.core.invariants.violations import Violation
from hindcast.store.files.reading import FilePath, Warn
from hindcast.store.files.tokens import read_token
from hindcast.store.log.location import Location
from hindcast.store.log.recorder import Recorder
from hindcast.store.sources.capture.client import Client
from hindcast.store.sources.capture.recording import Recording
from hindcast.store.sources.importing import Recorded, recorded_fields


class Captured(Recorded, kw_only=True):
    records: int  # received, those that the log already held included
    not_understood: int
    dumps: int
    violations: list[Violation]  # proven by this capture, as they were then


def capture(
    url: str,
    log: Location,
    *,
    stop: Event,
    dump_every: float | None = None,
    token: str | None = None,
    token_file: FilePath | None = None,
    ca_file: FilePath | None = None,
    on_violation: Callable[[Violation], None] = lambda violation: None,
    warn: Warn = lambda message: None,
) -> Captured:
    """Record until `stop` is set, going on from the log's end if it has one.

    `on_violation` hears of each newly proven violation once it is durable, and `warn` of each failed request.
    """
    if dump_every is not None and not dump_every > 0:
        raise InputError(f"--dump-every {dump_every:g}: give a positive number of seconds.")

    bearer = partial(read_token, token, token_file)
    bearer()  # a bad token is refused before the log is made
    with closing(Client(url, bearer, ca_file)) as client, Recorder(log, append=True) as recorder:
        before = recorder.durable_idx
        recording = Recording(recorder, log, client, stop, dump_every, on_violation, warn)
        summary = recording.run()
    tally = recording.tally
    return Captured(
        **recorded_fields(summary, log),
        events=recorder.durable_idx - before,
        records=tally.used + tally.ignored + tally.not_understood,
        not_understood=tally.not_understood,
        dumps=recording.dumps,
        violations=recording.told,
    )
