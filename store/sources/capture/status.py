"""How a capture is doing, for its own decisions and for whoever monitors it."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hindcast.core.history import History
from hindcast.core.importers.source_events import Tally

# The sources' names, which the metrics promise.
EVENTS, CONSOLE, DUMPS = "events", "console", "dumps"
PODS, NODES, POD_EVENTS, CONFIGMAPS = "pods", "nodes", "pod_events", "configmaps"

_LONGEST_SILENCE_SECONDS = 120.0  # even on an idle cluster, a watch is renewed every minute
_LONGEST_TURN_SECONDS = 900.0


@dataclass(slots=True)
class SourceHealth:
    """Only the source's own thread changes it."""

    longest_silence_s: float  # of a source that is well
    heard_at_s: float = 0.0  # in Unix time; 0 if never
    failure: str | None = None  # of its latest request
    failure_lasts: bool = False
    failures: int = 0
    tally: Tally = field(default_factory=Tally)

    @property
    def records(self) -> int:
        return self.tally.used + self.tally.ignored + self.tally.not_understood

    @property
    def is_current(self) -> bool:
        return time.time() <= self.heard_at_s + self.longest_silence_s

    def heard(self) -> None:
        """It has answered, if only to say that nothing happened."""
        self.heard_at_s, self.failure = time.time(), None

    def failed(self, failure: str, lasts: bool = False) -> None:
        self.failure_lasts, self.failure = lasts, failure
        self.failures += 1


class CaptureStatus:
    """Any thread may read it."""

    def __init__(self, history: History) -> None:
        self.sources: dict[str, SourceHealth] = {}
        self.gaps = Counter(scheduler=0, cluster=0)  # written by this process
        self.scheduler_restarts = 0
        self.outage: str | None = None  # why the log cannot be written
        self.turned_s = time.monotonic()  # when the writer last went round its loop
        self.changing = threading.Lock()  # the writer holds it while it changes the history
        self.history = history

    def source(self, name: str, period_s: float = 0.0) -> SourceHealth:
        return self.sources.setdefault(name, SourceHealth(_LONGEST_SILENCE_SECONDS + period_s))

    @contextmanager
    def present(self) -> Iterator[History]:
        """The writer's own history, which may be half a second ahead of the log. The writer waits meanwhile."""
        with self.changing:
            yield self.history

    @property
    def alive(self) -> bool:
        return time.monotonic() < self.turned_s + _LONGEST_TURN_SECONDS

    @property
    def is_recording(self) -> bool:
        return self.outage is None and any(source.is_current for source in self.sources.copy().values())
