"""Turns a log's requests into a workload that does not depend on how it was scheduled.

A recorded release says when a pod ended, but that depends on when it was placed. So releases are
dropped, and each pod is given the time for which it ran.

The full length of a preempted pod is unknown. It takes the median of the pods in its queue that ran longer,
and if there are none, it runs until its application is removed. A pod that was withdrawn before it was placed
leaves at the same time, placed or not. One that was still there when the log ended stays once it is placed. A
scenario's `duration` is used wherever the log does not show the whole run time.
"""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from statistics import median_low

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.model.events import requests as r
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.tags import POD_CREATED
from hindcast.core.text.wording import plural
from hindcast.core.whatif.lifetimes import Lifetime, Name
from hindcast.core.workloads.scenario.writer import Timed

_GANG_ENDINGS = ("PLACEHOLDER_REPLACED", "TIMEOUT")
_ASSUMED = {
    "victims": ("preempted pod", "would have run as long as the median of the queue's longer pods."),
    "endless": ("pod", "still running when the log ends ran on until the re-run ended."),
    "cancelled": ("pod", "withdrawn before placement left at the recorded time, placed or not."),
    "untimed": ("pod", "still waiting when the log ends ran, if placed, until the re-run ended."),
    "binds": ("failed bind", "did not happen."),
    "restarts": ("restart", "of the scheduler did not happen."),
}


class StartPoint(Struct, frozen=True):
    idx: int
    at_ns: int


class Workload(Struct, frozen=True):
    past: list[Timed]  # these rebuild the state at `start`, under the recorded configuration
    future: list[Timed]
    start: StartPoint
    end_ns: int
    recorded: dict[Name, Lifetime]  # by the key in the requests, where each lifetime has its own
    owed: set[Name]  # pods whose whole run time is known, and that a removal must wait for
    assumptions: list[str]


def recorded_workload(
    past: Iterable[Timed],
    future: Iterable[Timed],
    lifetimes: Sequence[Lifetime],
    start: StartPoint,
    end_ns: int,
) -> Workload:
    """`past` are the outside requests up to `start`, and `lifetimes` what the whole log shows of the pods."""
    retimer = _Retimer(lifetimes, start)
    before, after = retimer.retime(past, is_past=True), retimer.retime(future, is_past=False)
    counts = retimer.counts
    assumptions = [
        f"{plural(counts[kind], noun)} {rest}" for kind, (noun, rest) in _ASSUMED.items() if counts[kind]
    ]
    if start.idx:
        assumptions.insert(
            0, f"Pods stood where they did after event {start.idx}; reservations and timers began afresh."
        )
    after = sorted(chain(after, retimer.cancellations, [(end_ns, r.Wait())]), key=itemgetter(0))
    return Workload(
        sorted(before, key=itemgetter(0)), after, start, end_ns, retimer.recorded, retimer.owed, assumptions
    )


class _Retimer:
    def __init__(self, lifetimes: Sequence[Lifetime], start: StartPoint) -> None:
        self._start = start
        self._coming: dict[Name, deque[Lifetime]] = defaultdict(deque)
        self._run_times: dict[Name, list[int]] = defaultdict(list)  # of each queue's completed pods
        for lifetime in lifetimes:
            self._coming[lifetime.partition, lifetime.key].append(lifetime)
            if (
                (run_ns := _run_ns(lifetime)) is not None
                and not lifetime.placeholder
                and not lifetime.preempted
            ):
                self._run_times[lifetime.partition, lifetime.queue].append(run_ns)
        for run_times in self._run_times.values():
            run_times.sort()
        self._sent: dict[Name, tuple[r.Ask, Lifetime | None]] = {}  # the latest, by recorded key
        # Asks that the recorded scheduler refused, by application.
        self._refused: dict[Name, dict[str, r.Ask]] = defaultdict(dict)
        self._uses: Counter[Name] = Counter()
        self.recorded: dict[Name, Lifetime] = {}
        self.owed: set[Name] = set()
        self.cancellations: list[Timed] = []
        self.counts: Counter[str] = Counter()

    def retime(self, requests: Iterable[Timed], is_past: bool) -> list[Timed]:
        retimed: list[Timed] = []
        for at_ns, request in requests:
            for change in request.during if isinstance(request, r.Schedule) else (request,):
                if isinstance(change, r.Ask):
                    retimed += (
                        (max(at_ns, self._start.at_ns), ask) for ask in self._ask(at_ns, change, is_past)
                    )
                elif isinstance(change, r.Release) and change.app:
                    retimed += ((at_ns, release) for release in self._release(change.app, change))
                elif isinstance(change, r.Restart):
                    self.counts["restarts"] += 1
                elif not isinstance(change, r.Wait):
                    retimed.append((at_ns, change))
        return retimed

    def _ask(self, at_ns: int, ask: r.Ask, is_past: bool) -> Iterator[r.Ask]:
        name = ask.partition, ask.key
        coming = self._coming[name]
        lifetime = (
            coming.popleft() if coming and coming[0].asked_ns <= at_ns and coming[0].app == ask.app else None
        )
        earlier, earlier_lifetime = self._sent.get(name, (None, None))
        if lifetime is None and earlier and earlier_lifetime and _lasts_until(earlier_lifetime, at_ns):
            if earlier.app == ask.app and (changed := _updated(earlier, ask)) != earlier:
                self._sent[name] = changed, earlier_lifetime
                yield from [changed] * ((ask.partition, changed.key) in self.recorded)
            return
        # Two pods that had one key in turn may now overlap.
        self._uses[name] += 1
        renamed = ask if self._uses[name] == 1 else replace(ask, key=f"{ask.key}~{self._uses[name]}")
        if lifetime is None:
            if not is_past:
                self._refused[ask.partition, ask.app][ask.key] = renamed
                yield renamed
        elif 0 < lifetime.ended_idx <= self._start.idx:
            self._sent[name] = renamed, lifetime
        else:
            self._sent[name] = (timed := self._timed(renamed, lifetime, is_past)), lifetime
            yield timed

    def _timed(self, ask: r.Ask, lifetime: Lifetime, is_past: bool) -> r.Ask:
        self.recorded[ask.partition, ask.key] = lifetime
        duration = self._duration(ask, lifetime)
        if is_past:
            ask = replace(ask, tags={POD_CREATED: str(lifetime.asked_ns // SECOND_NS)} | (ask.tags or {}))
        if lifetime.placed_ns is not None and lifetime.placed_idx <= self._start.idx:
            left = (
                None
                if duration is None
                else max(0, duration - (self._start.at_ns - lifetime.placed_ns) / SECOND_NS)
            )
            return replace(ask, node=lifetime.node, duration=left)
        return replace(ask, duration=duration)

    def _duration(self, ask: r.Ask, lifetime: Lifetime) -> float | None:
        run_ns = _run_ns(lifetime)
        if lifetime.reason in _GANG_ENDINGS and (lifetime.placeholder or ask.duration is not None):
            return ask.duration  # the scheduler will decide that ending again
        if run_ns is not None and not lifetime.preempted:
            if not lifetime.placeholder:
                self.owed.add((ask.partition, ask.key))
            return run_ns / SECOND_NS
        if lifetime.placed_ns is None and lifetime.ended_ns is not None:
            self.counts["cancelled"] += 1
            self.cancellations.append(
                (lifetime.ended_ns, r.Release(ask.app, ask.key, partition=ask.partition))
            )
        elif ask.duration is None and not lifetime.placeholder:
            if run_ns is not None:
                self.counts["victims"] += 1
                return self._uninterrupted(lifetime, run_ns)
            self.counts["untimed" if lifetime.placed_ns is None else "endless"] += 1
        return ask.duration

    def _uninterrupted(self, victim: Lifetime, run_ns: int) -> float | None:
        """Ending it when it was preempted would make every preemption look needless."""
        run_times = self._run_times[victim.partition, victim.queue]
        longer = range(bisect_right(run_times, run_ns), len(run_times))
        return run_times[median_low(longer)] / SECOND_NS if longer else None

    def _release(self, app: str, release: r.Release) -> Iterator[r.Release]:
        """Only for a pod that the recorded scheduler refused: nothing else says how long it lasts."""
        if release.reason == "SCHEDULING_FAILED_ON_RM":
            self.counts["binds"] += 1
            return
        refused = self._refused.get((release.partition, app), {})
        for key in [release.key] if release.key else list(refused):
            if ask := refused.pop(key, None):
                yield r.Release(app, ask.key, partition=ask.partition)


def _updated(earlier: r.Ask, update: r.Ask) -> r.Ask:
    """Whether it is terminating is left out, since that belongs to the recorded ending."""
    return replace(
        earlier,
        resources=update.resources,
        labels=earlier.labels if update.labels is None else update.labels,
        constraints=update.constraints or earlier.constraints,
    )


def _run_ns(lifetime: Lifetime) -> int | None:
    return (
        None
        if lifetime.placed_ns is None or lifetime.ended_ns is None
        else lifetime.ended_ns - lifetime.placed_ns
    )


def _lasts_until(lifetime: Lifetime, at_ns: int) -> bool:
    return lifetime.ended_ns is None or lifetime.ended_ns >= at_ns


def without_restarts(derived: Iterable[Timed]) -> list[Timed]:
    """A derived restart removes everything, to add it again. Keep only the removals of nodes that stay away."""
    kept: list[Timed] = []
    added_later: set[str] = set()
    restart_ns = None
    for at_ns, request in reversed(list(derived)):
        if at_ns != restart_ns or not isinstance(request, r.RemoveApp | r.RemoveNode):
            restart_ns = at_ns if isinstance(request, r.Restart) else None
        elif isinstance(request, r.RemoveApp) or request.node in added_later:
            continue
        if isinstance(request, r.AddNode):
            added_later.add(request.node)
        kept.append((at_ns, request))
    return kept[::-1]
