"""Work that one process does beside the main one: task after task, or a stream of results."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

from hindcast.core.errors import HindcastError
from hindcast.store.execution.workers import set_up_worker, start_pool

_NICENESS = 5  # where cores are short, the main process comes first

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


class Sidecar:
    """One process beside this one, for task after task. It is started when a task needs it."""

    def __init__(self) -> None:
        self._pool: Any = None
        self._lock, self._closed = threading.Lock(), False

    def run(self, function: Callable[[_Task], _Result], task: _Task) -> _Result:
        return self.start(function, task)()

    def start(self, function: Callable[[_Task], _Result], task: _Task) -> Callable[[], _Result]:
        """What is returned waits for the result."""
        with self._translating(), self._lock:
            if self._closed:
                raise CancelledError
            self._pool = self._pool or start_pool(1, _set_up_sidecar)
            future = self._pool.submit(function, task)

        def result() -> _Result:
            with self._translating():
                return cast(_Result, future.result())

        return result

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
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


def _set_up_sidecar(parent_pid: int, gc_thresholds: tuple[int, int, int], niceness: int = _NICENESS) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches it too, but its parent ends it
    os.nice(niceness)
    set_up_worker(parent_pid, gc_thresholds)


@contextmanager
def stream_from_spare_core(
    function: Callable[[_Task], Iterator[_Result]], task: _Task, *, niceness: int = _NICENESS
) -> Iterator[Iterator[_Result]]:
    """Run a generator beside this process, a little ahead. If it fails or is killed, the items end early."""
    from loky.backend import get_context

    context = get_context("loky")
    receiving, sending = context.Pipe(duplex=False)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # the usual 64 KiB makes the two processes wait for each other
            fcntl.fcntl(sending.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)
    process = context.Process(
        target=_send_all, args=(sending, function, task, os.getpid(), gc.get_threshold(), niceness)
    )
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
    parent_pid: int,
    gc_thresholds: tuple[int, int, int],
    niceness: int,
) -> None:
    _set_up_sidecar(parent_pid, gc_thresholds, niceness)
    with suppress(HindcastError, MemoryError, OSError):  # the parent meets the same error, or has gone
        for item in function(task):
            pipe.send_bytes(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))


def has_spare_core() -> bool:
    import loky

    # A daemon, such as the worker of a multiprocessing pool, may not start a process.
    return bool(loky.cpu_count() > 1) and not multiprocessing.current_process().daemon
