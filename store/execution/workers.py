"""Where independent tasks run: in this process, on local cores, or on a Dask cluster.

A task is a pure function of its arguments, and results come back in the order of the tasks. So no
result depends on where it was computed, and one whose worker died can simply be computed again.
"""

import gc
import hashlib
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import hindcast.core
from hindcast.core.errors import InputError

CONNECT_TIMEOUT_S = 10
FIRST_WORKER_TIMEOUT_S = 120

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


class Executor(Protocol):
    def __call__(self, function: Callable[[_Task], _Result], tasks: Sequence[_Task], /) -> Iterator[_Result]:
        """Like `map`. The function and the tasks must pickle."""


def open_executor(workers: int | None = None, dask: str | None = None) -> AbstractContextManager[Executor]:
    """By default, as many local processes as there are cores to use."""
    if dask is not None:
        if workers is not None:
            raise InputError("--workers counts local processes, so it cannot be given with --dask")
        return _dask_cluster(dask)
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}")
    return nullcontext(_in_this_process) if workers == 1 else _local_cores(workers)


def _in_this_process(function: Callable[[_Task], _Result], tasks: Sequence[_Task], /) -> Iterator[_Result]:
    return map(function, tasks)


@contextmanager
def _local_cores(workers: int | None) -> Iterator[Executor]:
    # Unlike multiprocessing, loky heeds a container's CPU quota and does not run the caller's script again.
    import loky

    pools = []

    def run(function: Callable[[_Task], _Result], tasks: Sequence[_Task], /) -> Iterator[_Result]:
        processes = min(workers or loky.cpu_count(), len(tasks))
        if processes <= 1:
            return _in_this_process(function, tasks)
        pools.append(pool := start_pool(processes))
        return (future.result() for future in [pool.submit(function, task) for task in tasks])

    try:
        yield run
    except BrokenProcessPool as error:
        raise InputError(
            "a worker process was killed, perhaps for want of memory; try fewer --workers"
        ) from error
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def start_pool(processes: int, set_up: Callable[..., None] | None = None) -> Any:
    import loky

    inherited = (os.getpid(), gc.get_threshold())
    return loky.ProcessPoolExecutor(processes, initializer=set_up or set_up_worker, initargs=inherited)


def set_up_worker(parent_pid: int, gc_thresholds: tuple[int, int, int]) -> None:
    gc.set_threshold(*gc_thresholds)
    _end_with(parent_pid)


def _end_with(parent_pid: int) -> None:
    """A parent that is killed cannot shut its pool down, and the workers would wait for it for ever.

    A timer watches for that, because a second thread would slow every lock, and SQLite takes some for each value.
    """

    def end_if_orphaned(*_: object) -> None:
        if os.getppid() != parent_pid:
            os._exit(1)

    signal.signal(signal.SIGALRM, end_if_orphaned)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)


@contextmanager
def _dask_cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--dask needs the extra: pip install 'hindcast-scheduler[dask]'") from error
    if not address.strip():
        raise InputError("--dask needs the address of a Dask scheduler, such as tcp://127.0.0.1:8786")
    # In two steps, so that one which fails to connect can be closed here. Left to the garbage
    # collector, it may be closed while Dask holds a lock that closing needs, and deadlock.
    client = Client.__new__(Client)
    try:
        Client.__init__(client, address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        client.close()  # type: ignore[no-untyped-call]
        raise InputError(f"--dask {address}: cannot connect to a Dask scheduler: {error}") from error

    def run(function: Callable[[_Task], _Result], tasks: Sequence[_Task], /) -> Iterator[_Result]:
        # Dask would look inside a task that is a tuple or a list, so each goes in a wrapper.
        futures = client.map(_Remote.run, [_Remote(function, task) for task in tasks], pure=False)
        try:
            # Only now, because an adaptive cluster starts workers once it has tasks.
            client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise InputError(f"--dask {address}: no worker joined in {FIRST_WORKER_TIMEOUT_S} s") from error
        return (future.result() for future in futures)

    with client:
        try:
            yield run
        except KilledWorker as error:
            raise InputError(
                f"--dask {address}: a task outlived several workers; they may lack memory"
            ) from error
        except CancelledError as error:
            raise InputError(f"--dask {address}: the cluster dropped the work: {error}") from error


class _Remote(Generic[_Task, _Result]):
    """A task that refuses to run on other code than its sender's, which could decide differently."""

    def __init__(self, function: Callable[[_Task], _Result], task: _Task) -> None:
        self._function, self._task, self._fingerprint = function, task, _fingerprint()

    def run(self) -> _Result:
        if self._fingerprint != _fingerprint():
            raise InputError(
                "a Dask worker has another version of hindcast; install this one on every worker"
            )
        return self._function(self._task)


@cache
def _fingerprint() -> str:
    sources = sorted(Path(hindcast.core.__file__).parent.rglob("*.py"))
    return hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in sources).encode()).hexdigest()
