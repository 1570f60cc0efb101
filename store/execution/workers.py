"""Where independent tasks run: in this process, on local cores, or on a Dask cluster.

A task is a pure function of its arguments, and results come back in the order of the tasks. So no
result depends on where it was computed, and one whose worker died can simply be computed again.
"""

import gc
import hashlib
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

import hindcast.core
from hindcast.core.errors import HindcastError, InputError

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
        pools.append(pool := _start_pool(processes))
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


@contextmanager
def on_spare_core(
    function: Callable[[_Task], _Result], task: _Task
) -> Iterator[Callable[[], _Result | None]]:
    """Start a task beside this process. What is yielded waits for its result, or None if it was killed."""
    pool = _start_pool(1)
    future = pool.submit(function, task)

    def result() -> _Result | None:
        with suppress(BrokenProcessPool):
            return cast(_Result, future.result())
        return None

    try:
        yield result
    finally:
        pool.shutdown(kill_workers=True)


class Sidecar:
    """One process beside this one, for a program that stays up. It is started when a task needs it."""

    def __init__(self) -> None:
        self._pool: Any = None
        self._lock, self._closed = threading.Lock(), False

    def run(self, function: Callable[[_Task], _Result], task: _Task) -> _Result:
        try:
            with self._lock:
                if self._closed:
                    raise CancelledError
                self._pool = self._pool or _start_pool(1, _set_up_sidecar)
                future = self._pool.submit(_collecting, function, task)
            return cast(_Result, future.result())
        except (BrokenProcessPool, CancelledError) as error:
            self.rest()
            raise HindcastError("a worker process was killed, perhaps for want of memory.") from error
        except RuntimeError as error:  # how loky fails the task of a pool that was shut down
            if self._closed:
                raise HindcastError("the work was stopped.") from error
            raise

    def rest(self) -> None:
        """End the process, whatever it is doing."""
        with self._lock:
            pool, self._pool = self._pool, None
        if pool is not None:
            pool.shutdown(kill_workers=True)

    def close(self) -> None:
        self._closed = True
        self.rest()


def _set_up_sidecar(parent_pid: int, gc_thresholds: tuple[int, int, int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches it too, but its parent ends it
    os.nice(5)
    _set_up_worker(parent_pid, gc_thresholds)


def _collecting(function: Callable[[_Task], _Result], task: _Task) -> _Result:
    """A state is full of cycles. Left to the collector's own pace, several would pile up."""
    try:
        return function(task)
    finally:
        gc.collect()


@contextmanager
def stream_from_spare_core(
    function: Callable[[_Task], Iterator[_Result]], task: _Task
) -> Iterator[Iterator[_Result]]:
    """Run a generator beside this process, an item ahead. If it fails or is killed, the items end early."""
    from loky.backend import get_context

    context = get_context("loky")
    receiving, sending = context.Pipe(duplex=False)
    process = context.Process(target=_send_all, args=(sending, function, task, gc.get_threshold()))
    process.start()
    sending.close()

    def items() -> Iterator[_Result]:
        with suppress(EOFError, OSError):
            while True:
                yield pickle.loads(receiving.recv_bytes())

    try:
        yield items()
    finally:
        process.terminate()
        process.join()
        receiving.close()


def _send_all(
    pipe: Any,
    function: Callable[[_Task], Iterator[_Result]],
    task: _Task,
    gc_thresholds: tuple[int, int, int],
) -> None:
    gc.set_threshold(*gc_thresholds)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends this
    with suppress(InputError, OSError):  # the parent meets the same error, or has gone
        for item in function(task):
            pipe.send_bytes(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))


def has_spare_core() -> bool:
    import loky

    # A daemon, such as the worker of a multiprocessing pool, may not start a process.
    return bool(loky.cpu_count() > 1) and not multiprocessing.current_process().daemon


def _start_pool(processes: int, set_up: Callable[..., None] | None = None) -> Any:
    import loky

    inherited = (os.getpid(), gc.get_threshold())
    return loky.ProcessPoolExecutor(processes, initializer=set_up or _set_up_worker, initargs=inherited)


def _set_up_worker(parent_pid: int, gc_thresholds: tuple[int, int, int]) -> None:
    gc.set_threshold(*gc_thresholds)
    _end_with(parent_pid)


def _end_with(parent_pid: int) -> None:
    """A parent that is killed cannot shut its pool down, and the workers would wait for it for ever."""

    def watch() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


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
