"""Maps a scenario's virtual clock to the real time of a test.

A scenario may wait a quarter of an hour for a gang's timeout, and a test should not. But the real core
has real timers, which cannot be fired on demand. So the scenario is first run on our scheduler, to
learn which timers fire and between which requests. Each instant at which something happens then gets
just enough real time for its scheduling cycles, and each timer is shortened so that it still fires
between the same two instants. A timer that does not fire in the scenario is set far beyond its end.

On a machine too slow for this pace, a timer fires early. A correct core keeps its books right all the
same, so the test may then miss a bug but does not invent one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hindcast.core.fold import Touched
from hindcast.core.gotest.refusals import Inexpressible
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.workloads.scenario.writer import Timed, format_seconds

_LONGEST_MS = 240_000  # `go test` gives up after ten minutes, and a race needs several attempts
_CYCLE_MS = 120  # YuniKorn sleeps for 100 ms after each cycle that a test asks for
_IDLE_CYCLES = 2  # that it takes to see that nothing more will be decided
_MS_NS = 1_000_000
_TAKE_A_CYCLE = (d.Allocated, d.Reserved, d.Unreserved, d.SwapStarted, d.Releasing)


@dataclass(eq=False)
class Instant:
    """All that happens at one time on the scenario's clock."""

    at_ns: int
    requests: list[r.AnyRequest] = field(default_factory=list)
    raced: set[int] = field(default_factory=set)  # the positions of the requests whose cycle proposed a pod
    reserving: list[str] = field(default_factory=list)  # the asks that reserve a node
    cycles: int = _IDLE_CYCLES
    fired: list["FiredTimer"] = field(default_factory=list)
    preemptors_asked: list["Instant"] = field(default_factory=list)  # when those that preempt now were sent
    start_ms: int = 0  # of real time since the test began
    pinned: bool = False  # the test must not get here before `start_ms`

    @property
    def end_ms(self) -> int:
        return self.start_ms + self.cycles * _CYCLE_MS


@dataclass(eq=False)
class FiredTimer:
    kind: d.TimerKind
    partition: str
    app: str
    submitted: Instant  # when the application was, since that request carries a gang's timeout
    started: Instant
    duration_ms: int = 0


def paced(scenario: Sequence[Timed]) -> list[Instant]:
    history = History()
    observer = _InstantCollector()
    history.listeners.append(observer.follow)
    Scheduler(history).play(scenario)
    instants = observer.instants
    now_ms = 0
    for instant in instants:
        instant.start_ms = now_ms
        for timer in instant.fired:
            # It may start at any moment of its instant, and must fire after the one before this.
            timer.duration_ms = max(1, now_ms - timer.started.start_ms)
            instant.start_ms = max(instant.start_ms, timer.started.end_ms + timer.duration_ms)
            instant.pinned = timer.started.pinned = True
        for asked in instant.preemptors_asked:
            # The delay before preemption is a queue's property, so it stays as the scenario has it.
            instant.start_ms = max(instant.start_ms, asked.end_ms + (instant.at_ns - asked.at_ns) // _MS_NS)
            instant.pinned = True
        if (now_ms := instant.end_ms) > _LONGEST_MS:
            raise Inexpressible(
                f"the requests up to {format_seconds(instant.at_ns)} s cannot be part of a Go test: they "
                f"would take more than {_LONGEST_MS // 60_000} minutes of real time; shrink the scenario first"
            )
    return instants


class _InstantCollector:
    def __init__(self) -> None:
        self.instants: list[Instant] = []
        self._submitted: dict[tuple[str, str], Instant] = {}
        self._timers: dict[tuple[str, str, str], Instant] = {}
        self._asked: dict[tuple[str, str], Instant] = {}

    def follow(self, records: list[Record], touched: Touched) -> None:
        for record in records:
            self._see(record)

    def _instant(self, record: Record) -> Instant:
        if not self.instants or self.instants[-1].at_ns != record.at_ns:
            self.instants.append(Instant(record.at_ns))
        return self.instants[-1]

    def _see(self, record: Record) -> None:
        event, partition = record.event, record.event.partition
        if isinstance(event, _TAKE_A_CYCLE):
            self._instant(record).cycles += 1
        if isinstance(event, r.AnyRequest) and _is_sent_by_test(event):
            self._instant(record).requests.append(event)
        match event:
            case d.AppAdded(app=app):
                self._submitted[partition, app] = self._instant(record)
            case d.AskAdded(key=key):
                self._asked[partition, key] = self._instant(record)
            case d.Proposed():
                instant = self._instant(record)
                instant.raced.add(len(instant.requests) - 1)
                instant.cycles += 1
            case d.Reserved(key=key):
                self._instant(record).reserving.append(key)
            case d.PreemptionTried(key=key, triggered=True):
                self._instant(record).preemptors_asked.append(self._asked[partition, key])
            case d.TimerSet(timer="gang" | "completing" as kind, name=app):
                self._timers[partition, kind, app] = self._instant(record)
            case d.TimerEnded(timer="gang" | "completing" as kind, name=app, fired=True):
                submitted, started = self._submitted[partition, app], self._timers[partition, kind, app]
                self._instant(record).fired.append(FiredTimer(kind, partition, app, submitted, started))
            case d.TimerEnded(timer=kind, name=name, fired=True):
                raise Inexpressible(
                    f"the {kind} timer of {name}, which fires at {format_seconds(record.at_ns)} s, cannot be "
                    "part of a Go test: YuniKorn 1.6.0 has no such timer, and a test cannot shorten it"
                )


def _is_sent_by_test(request: r.AnyRequest) -> bool:
    """Of what the built-in resource manager sends, the harness makes only the confirmations itself."""
    if isinstance(request, r.Release) and request.sender == "manager":
        return request.reason == "STOPPED_BY_RM"
    return request.sender != "during" and not isinstance(request, r.Wait)
