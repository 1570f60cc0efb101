"""Work that takes longer than a view may wait.

A view asks for a job's result, and gets either that or word that it is underway. The browser then asks
again. Results are kept, so the second request finds what the first one started. Jobs that fold a state run
in a process of their own: on a thread they would slow every move of the cursor, and `serve`'s scheduler.
"""

import gc
import threading
import time
import traceback
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hindcast.core.errors import HindcastError, InputError
from hindcast.store.execution.memory import OUT_OF_MEMORY
from hindcast.store.execution.spare_core import Sidecar
from hindcast.store.log.location import Location, display
from hindcast.store.log.reader import open_log
from hindcast.store.overview.caches import CoverageCache, FindingsCache

_MOST_KEPT = 32
_FORGOTTEN_AFTER_S = 5  # nobody has asked again, so the cursor has moved on
_IDLE_S = 600  # then the thread and its process end, and give their memory back


class Underway:
    pass


class JobFailure(NamedTuple):
    message: str
    lasting: bool  # asking again would give the same


class Job(NamedTuple):
    """`function` takes the open log, which seems to end at `last_idx`, and then the arguments."""

    function: Callable[..., Any]
    location: Location
    last_idx: int
    arguments: tuple[Any, ...]

    def run(self) -> Any:
        with open_log(self.location) as log:
            log.end_at(self.last_idx)
            return self.function(log, *self.arguments)


def _run_and_collect(job: Job) -> Any:
    """A state is full of cycles. Left to the collector's own pace, several would pile up."""
    try:
        return job.run()
    finally:
        gc.collect()


@dataclass
class _Order:
    job: Job
    asked_s: float = field(default_factory=time.monotonic)


class JobQueue:
    """Runs one job at a time, the one that was last asked for first."""

    def __init__(self, own_process: bool) -> None:
        self._sidecar = Sidecar() if own_process else None
        self._changed = threading.Condition()
        self._orders: dict[Hashable, _Order] = {}
        self._results = OrderedDict[Hashable, Any]()
        self._working = self._closed = False

    def result(self, key: Hashable, job: Job, patience_s: float) -> Any:
        """What the job returns, or a `JobFailure`, or `Underway` once patience has run out."""
        with self._changed:
            if key not in self._results and not self._closed:
                self._orders.setdefault(key, _Order(job)).asked_s = time.monotonic()
                if not self._working:
                    self._working = True
                    threading.Thread(target=self._work, name="page", daemon=True).start()
                self._changed.notify_all()
                self._changed.wait_for(lambda: key in self._results or self._closed, patience_s)
            if self._closed:
                return JobFailure("Hindcast is stopping.", lasting=False)
            if key not in self._results:
                return Underway()
            self._results.move_to_end(key)
            result = self._results[key]
            return self._results.pop(key) if isinstance(result, JobFailure) and not result.lasting else result

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if self._sidecar:
            self._sidecar.close()

    def _work(self) -> None:
        while taken := self._take():
            key, job = taken
            result = self._run(job)
            with self._changed:
                del self._orders[key]
                self._results[key] = result
                if len(self._results) > _MOST_KEPT:
                    self._results.popitem(last=False)
                self._changed.notify_all()

    def _take(self) -> tuple[Hashable, Job] | None:
        with self._changed:
            recent_s = time.monotonic() - _FORGOTTEN_AFTER_S
            self._orders = {key: order for key, order in self._orders.items() if order.asked_s > recent_s}
            if self._changed.wait_for(lambda: self._orders or self._closed, _IDLE_S) and not self._closed:
                key = max(self._orders, key=lambda key: self._orders[key].asked_s)
                return key, self._orders[key].job
            self._working = False
            if self._sidecar:
                self._sidecar.rest()
            return None

    def _run(self, job: Job) -> Any:
        try:
            return self._sidecar.run(_run_and_collect, job) if self._sidecar else job.run()
        except HindcastError as error:
            return JobFailure(
                str(error).removeprefix(f"{display(job.location)}: "), lasting=isinstance(error, InputError)
            )
        except MemoryError:
            return JobFailure(OUT_OF_MEMORY, lasting=False)
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            return JobFailure("This is a bug in Hindcast; its standard error has the details.", lasting=True)


class Background:
    """A queue for each pace, so that a long diagnosis holds up no explanation, nor either a chart.

    The caches are here too, since they last as long as the server.
    """

    def __init__(self) -> None:
        self.charts = JobQueue(own_process=False)  # their time is spent inside the database
        self.scans = JobQueue(own_process=False)
        self.states = JobQueue(own_process=True)
        self.diagnoses = JobQueue(own_process=True)
        self.findings = FindingsCache()
        self.coverage = CoverageCache()  # only the jobs of `scans` use it

    def close(self) -> None:
        for queue in (self.charts, self.scans, self.states, self.diagnoses):
            queue.close()
