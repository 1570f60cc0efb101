"""Record a running YuniKorn, its cluster, or both."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from msgspec.structs import asdict

from hindcast.core.errors import InputError
from hindcast.core.invariants.violations import Violation
from hindcast.store.api.import_ import import_files
from hindcast.store.files.reading import FilePath, Warn, display_name
from hindcast.store.files.tokens import read_token
from hindcast.store.log.location import Location
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.log.retention import Retention
from hindcast.store.sources.capture.client import Client
from hindcast.store.sources.capture.once import save_evidence
from hindcast.store.sources.capture.recording import Recording
from hindcast.store.sources.capture.scheduler_pod import SchedulerName
from hindcast.store.sources.capture.sources import Wanted
from hindcast.store.sources.capture.status import DUMPS, CaptureStatus
from hindcast.store.sources.importing import Recorded, recorded_fields

_NO_POD = "none"


class Captured(Recorded, kw_only=True):
    records: int  # received, those that the log already held included
    not_understood: int
    dumps: int
    violations: list[Violation]  # proven by this capture, as they were then
    missing: dict[str, str] = {}  # the sources that were never heard, with the reason


def capture(
    url: str | None,
    log: Location,
    *,
    stop: Event | None = None,
    dump_every: float | None = None,
    token: str | None = None,
    token_file: FilePath | None = None,
    ca_file: FilePath | None = None,
    kubeconfig: FilePath | None = None,
    in_cluster: bool = False,
    scheduler_pod: str | None = None,
    once: bool = False,
    save: FilePath | None = None,
    keep: str | None = None,
    on_violation: Callable[[Violation], None] = lambda violation: None,
    warn: Warn = lambda message: None,
    monitor: Callable[[CaptureStatus], AbstractContextManager[object]] = nullcontext,
) -> Captured:
    """Record until `stop` is set, going on from the log's end if it has one; or, with `once`, what exists now.

    `on_violation` hears of each newly proven violation once it is durable, and `warn` of each failed request.
    The recording runs inside the context that `monitor` returns, while the log is open.
    """
    uses_cluster = kubeconfig is not None or in_cluster
    for is_wrong, problem in (
        (url is None and not uses_cluster, "Give YuniKorn's URL, --kubeconfig or --in-cluster."),
        (kubeconfig is not None and in_cluster, "Give --kubeconfig or --in-cluster, not both."),
        (
            scheduler_pod is not None and not uses_cluster,
            "--scheduler-pod needs --kubeconfig or --in-cluster.",
        ),
        (dump_every is not None and url is None, "--dump-every needs YuniKorn's URL."),
        (dump_every is not None and once, "--once takes one dump, so leave out --dump-every."),
        (keep is not None and once, "--once prunes nothing, so leave out --keep."),
        (save is not None and not once, "--save needs --once: the files would otherwise grow for ever."),
    ):
        if is_wrong:
            raise InputError(problem)
    if dump_every is not None and not dump_every > 0:
        raise InputError(f"--dump-every {dump_every:g}: give a positive number of seconds.")
    retention = None if keep is None else Retention(keep)
    console = None if scheduler_pod is None else scheduler_pod != _NO_POD
    scheduler = SchedulerName.parse(scheduler_pod or "") if console else SchedulerName()
    stop, client, server = stop or Event(), None, None
    if uses_cluster:
        from hindcast.store.kubernetes.client import ApiServer

        server = ApiServer(kubeconfig)
    with ExitStack() as stack:
        if url is not None:
            bearer = partial(read_token, token, token_file)
            bearer()  # a bad token is refused before the log is made
            client = stack.enter_context(closing(Client(url, bearer, ca_file)))
        wanted = Wanted(client, dump_every, server, scheduler, console)
        if once:
            folder = _empty_folder(save or stack.enter_context(TemporaryDirectory(prefix="capture-")))
            return _capture_once(wanted, folder, log, stop, on_violation, warn)
        with Recorder(log, append=True, commit_every=None) as recorder:
            before = recorder.durable_idx
            recording = Recording(recorder, log, wanted, retention, stop, on_violation, warn)
            with monitor(recording.status):
                summary = recording.run()
    sources = recording.status.sources
    return Captured(
        **recorded_fields(summary, log),
        events=recorder.durable_idx - before,
        records=sum(source.records for name, source in sources.items() if name != DUMPS),
        not_understood=sum(source.tally.not_understood for source in sources.values()),
        dumps=recording.dumps,
        violations=recording.told,
        missing={name: s.failure for name, s in sources.items() if s.failure and not s.heard_at_s},
    )


def _empty_folder(given: FilePath) -> Path:
    folder = Path(given)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"--save {display_name(given)}: the folder is not empty; name a new one.")
    except OSError as error:
        raise InputError(f"--save {display_name(given)}: cannot be a folder: {error.strerror}.") from error
    return folder


def _capture_once(
    wanted: Wanted,
    folder: Path,
    log: Location,
    stop: Event,
    on_violation: Callable[[Violation], None],
    warn: Warn,
) -> Captured:
    missing = save_evidence(wanted, folder, stop, warn)
    if not any(folder.iterdir()):
        cause = next(iter(missing.values()), "There are no nodes and no pods.")
        raise InputError(f"{cause} Nothing was recorded. {wanted.advice}")
    imported = import_files(folder, log, append=True)
    for warning in imported.warnings:
        warn(warning)
    with open_log(log) as reader:
        first_idx = reader.last_idx - imported.events
        proven = [v for v in reader.violations() if v.certainty == "proven" and v.detected_idx > first_idx]
    for violation in proven:
        on_violation(violation)
    dumps = [file for file in imported.files if os.path.basename(file.path).startswith("statedump")]
    others = [file for file in imported.files if file not in dumps]
    return Captured(
        **{name: value for name, value in asdict(imported).items() if name in Recorded.__struct_fields__},
        records=sum(file.used + file.ignored + file.not_understood for file in others),
        not_understood=sum(file.not_understood for file in others),
        dumps=len(dumps),
        violations=proven,
        missing=missing,
    )
