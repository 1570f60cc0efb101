"""The figures by which runs are compared."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from hindcast.core.model.events.requests import AddApp
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.whatif.lifetimes import UNKNOWN_QUEUE, Change, Lifetime, LifetimeTracker, Name
from hindcast.core.whatif.workload import Workload

CLOSE_ENOUGH_NS = SECOND_NS  # a real scheduler takes time to decide, and ours takes none

Outcome = Literal["better", "worse", "within noise"]


class Figures(Struct, frozen=True):
    pods: int = 0
    unplaced: int = 0
    wait_median_s: float = 0
    wait_p95_s: float = 0
    wait_max_s: float = 0
    utilisation: dict[str, float] = {}  # mean share of the cluster by resource, while the log lasted
    preemptions: int = 0
    rejections: int = 0  # of applications
    wait_mean_s: float = 0
    asked_again: int = 0  # pods that only the re-run took off their nodes


class QueueFigures(Figures, frozen=True, kw_only=True):
    partition: str
    queue: str


class FigureRange(Struct, frozen=True):
    """One figure over a variant's repeats."""

    partition: str | None  # None, like `queue`, for the total
    queue: str | None
    figure: str  # a field of `Figures`, or such as `utilisation.vcore`
    low: float
    median: float
    high: float
    verdict: Outcome | None = None  # against the unchanged run


class Run(Struct, frozen=True):
    """A variant, with the figures of the repeat that breaks ties as the scheduler usually does."""

    config: str  # the variant's name
    queues: list[QueueFigures]
    total: Figures
    overrun_s: float  # how long after the log's end its last timed pod ended
    ranges: list[FigureRange] = []
    missing_queues: list[str] = []  # those that held work in the log, and that its queue file lacks
    log: str | None = None  # where it was saved


class Fidelity(Struct, frozen=True):
    """How far a re-run is from the recording, pod by pod."""

    pods: int
    alike: int  # placed in both or in neither, after waits within a second of each other
    placed_only_in_log: int
    placed_only_in_rerun: int
    wait_error_median_s: float
    wait_error_p95_s: float
    wait_error_max_s: float


class Forecast(Struct, frozen=True):
    runs: list[Run]  # the unchanged one, then each of the others
    recorded: Run  # what the log itself shows
    fidelity: Fidelity  # of the unchanged re-run
    imported: bool
    from_idx: int
    assumptions: list[str]
    repeats: int


def measure(
    name: str,
    workload: Workload,
    lifetimes: LifetimeTracker,
    submissions: Mapping[Name, AddApp],
    start_idx: int,
    end_ns: int,
) -> Run:
    """What happened after event `start_idx` of the history that `lifetimes` followed."""
    by_queue: dict[Name, list[Lifetime]] = defaultdict(list)
    for lifetime in lifetimes.all:
        if not 0 < lifetime.ended_idx <= start_idx:
            by_queue[lifetime.partition, lifetime.queue].append(lifetime)
    # A rejected application has no queue. It counts where it ran in the log, or else where it asked to.
    homes = {app: request.queue or UNKNOWN_QUEUE for app, request in submissions.items()}
    homes |= {(lifetime.partition, lifetime.app): lifetime.queue for lifetime in workload.recorded.values()}
    rejections = Counter(
        (app[0], homes.get(app, UNKNOWN_QUEUE)) for idx, app in lifetimes.rejections if idx > start_idx
    )
    offered = _integral(lifetimes.capacity, workload)

    def figures(queues: Sequence[Name]) -> Figures:
        mine = [lifetime for queue in queues for lifetime in by_queue[queue]]
        waited = [
            lifetime
            for lifetime in mine
            if not lifetime.recovered and not 0 < lifetime.placed_idx <= start_idx
        ]
        used = _integral((change for queue in queues for change in lifetimes.usage.get(queue, ())), workload)
        return Figures(
            len(waited),
            sum(lifetime.placed_ns is None for lifetime in waited),
            *_spread(lifetime.wait_ns(end_ns) for lifetime in waited),
            {kind: used[kind] / whole for kind, whole in sorted(offered.items()) if whole > 0},
            sum(lifetime.preempted for lifetime in mine),
            sum(rejections[queue] for queue in queues),
            fmean([lifetime.wait_ns(end_ns) for lifetime in waited] or [0]) / SECOND_NS,
            sum(lifetime.again for lifetime in waited),
        )

    names = sorted({*by_queue, *rejections})
    rows = [QueueFigures(*astuple(figures([queue])), partition=queue[0], queue=queue[1]) for queue in names]
    return Run(name, rows, figures(names), (end_ns - workload.end_ns) / SECOND_NS)


def _integral(changes: Iterable[Change], workload: Workload) -> Counter[str]:
    """Amount times nanoseconds, from the workload's start to the log's end."""
    total: Counter[str] = Counter()
    for at_ns, change in changes:
        lasting_ns = max(0, workload.end_ns - max(at_ns, workload.start.at_ns))
        for kind, amount in change.items():
            total[kind] += amount * lasting_ns
    return total


def _spread(spans_ns: Iterable[int]) -> tuple[float, float, float]:
    """The median, the 95th percentile by nearest rank, and the largest, in seconds."""
    spans = sorted(spans_ns) or [0]
    return (
        median(spans) / SECOND_NS,
        spans[math.ceil(0.95 * len(spans)) - 1] / SECOND_NS,
        spans[-1] / SECOND_NS,
    )


def fidelity(workload: Workload, lifetimes: Iterable[Lifetime]) -> Fidelity:
    again = {(lifetime.partition, lifetime.key): lifetime for lifetime in lifetimes if not lifetime.again}
    errors_ns, placed = [], []
    for name, recorded in workload.recorded.items():
        if not recorded.recovered and not 0 < recorded.placed_idx <= workload.start.idx:
            # One that the re-run turned away is as far off as one that it never placed.
            lifetime = again.get(name) or Lifetime(*name, recorded.app, recorded.queue, recorded.asked_ns)
            errors_ns.append(abs(lifetime.wait_ns(workload.end_ns) - recorded.wait_ns(workload.end_ns)))
            placed.append((recorded.placed_ns is not None, lifetime.placed_ns is not None))
    alike = sum(
        was == now and error_ns <= CLOSE_ENOUGH_NS
        for (was, now), error_ns in zip(placed, errors_ns, strict=True)
    )
    return Fidelity(
        len(placed), alike, placed.count((True, False)), placed.count((False, True)), *_spread(errors_ns)
    )
