"""The few figures of a what-if that matter, and the words for them."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.model.resources import to_ns
from hindcast.core.text.wording import duration, plural
from hindcast.core.whatif.measures import FigureRange, Forecast, Run
from hindcast.core.whatif.ranges import JUDGED

LABELS = {
    "pods": "pods",
    "wait_mean_s": "mean wait",
    "wait_median_s": "median wait",
    "wait_p95_s": "p95 wait",
    "wait_max_s": "worst wait",
    "unplaced": "pods never placed",
    "rejections": "applications rejected",
    "preemptions": "pods preempted",
    "asked_again": "pods asked for again",
}
_ALWAYS_SHOWN = ("wait_mean_s", "wait_max_s")
_ALWAYS_TABULATED = ("pods", "wait_mean_s", "wait_p95_s", "wait_max_s")
_MOST_QUEUES = 3


class Comparison(Struct, frozen=True):
    """One figure of one queue, or of the whole cluster, in each run."""

    ranges: list[FigureRange]

    @property
    def title(self) -> str:
        first = self.ranges[0]
        return f"{figure_label(first.figure).capitalize()}, {queue_label(first)}"

    @property
    def largest(self) -> float:
        return max(each.high for each in self.ranges)

    @property
    def differs(self) -> bool:
        return any(each.verdict in ("better", "worse") for each in self.ranges)


def comparisons(runs: Sequence[Run]) -> list[Comparison]:
    return [Comparison(list(ranges)) for ranges in zip(*(run.ranges for run in runs), strict=True)]


def leading(runs: Sequence[Run]) -> list[Comparison]:
    """The whole cluster's waits and whatever else changed for it; then the queues that it does not speak for."""
    judged = [each for each in comparisons(runs) if each.ranges[0].figure in JUDGED]
    totals = {each.ranges[0].figure: each for each in judged if each.ranges[0].queue is None}
    shown = [each for figure, each in totals.items() if figure in _ALWAYS_SHOWN or each.differs]

    def surprise(comparison: Comparison) -> float:
        """The largest relative change of those that the whole cluster's verdict does not foretell."""
        before, total = comparison.ranges[0], totals[comparison.ranges[0].figure]
        return max(
            abs(own.median - before.median) / (own.median + before.median)
            if own.verdict in ("better", "worse") and own.verdict != whole.verdict
            else 0
            for own, whole in zip(comparison.ranges, total.ranges, strict=True)
        )

    most_surprising: dict[str, Comparison] = {}
    for comparison in sorted(filter(surprise, judged), key=surprise, reverse=True):
        most_surprising.setdefault(queue_label(comparison.ranges[0]), comparison)
    return shown + list(most_surprising.values())[:_MOST_QUEUES]


def by_queue(runs: Sequence[Run]) -> tuple[list[str], list[tuple[str, str, list[FigureRange]]]]:
    """The figures that are not zero throughout, with the busiest resource; and a row for each queue and run."""
    totals = [each for each in comparisons(runs) if each.ranges[0].queue is None]
    shares = [each for each in totals if each.ranges[0].figure.startswith("utilisation.")]
    busiest = max(shares, key=lambda each: each.largest, default=None)
    figures = [
        figure
        for each in totals
        if (figure := each.ranges[0].figure) in _ALWAYS_TABULATED
        or (each.largest and (each is busiest or figure in JUDGED))
    ]
    cells: dict[tuple[str, int], list[FigureRange]] = {}
    for comparison in comparisons(runs):
        for number, each in enumerate(comparison.ranges):
            if each.figure in figures:
                cells.setdefault((queue_label(each), number), []).append(each)
    return figures, [(queue, runs[number].config, row) for (queue, number), row in cells.items()]


def caveats(forecast: Forecast) -> Iterator[str]:
    """How far the re-runs are from the log."""
    fidelity = forecast.fidelity
    if forecast.imported:
        yield "The re-runs use Hindcast's model of YuniKorn, not the code that wrote the log."
    if forecast.imported or fidelity.alike < fidelity.pods:
        errors = (fidelity.wait_error_median_s, fidelity.wait_error_p95_s, fidelity.wait_error_max_s)
        median, p95, worst = map(_span, errors)
        yield (
            f"In the unchanged re-run, {fidelity.alike:,} of {plural(fidelity.pods, 'pod')} fared as in the log, "
            f"to within a second. Waits differ by {median} at the median, {p95} at p95 and {worst} at worst."
        )
        real = forecast.recorded.total
        yield (
            f"The log itself has a mean wait of {_span(real.wait_mean_s)}, a worst of {_span(real.wait_max_s)}, "
            f"{plural(real.unplaced, 'pod')} never placed and {real.preemptions:,} preempted."
        )
    if fidelity.placed_only_in_log or fidelity.placed_only_in_rerun:
        yield (
            f"{plural(fidelity.placed_only_in_log, 'pod')} got a node only in the log, and "
            f"{fidelity.placed_only_in_rerun:,} only in the re-run."
        )
    for run in forecast.runs:
        if run.overrun_s:
            yield f"With {run.config}, work goes on for {_span(run.overrun_s)} after the log's end."


def method(forecast: Forecast) -> str:
    since = f" Only what follows event {forecast.from_idx} is measured." if forecast.from_idx else ""
    if forecast.repeats == 1:
        return f"Each was run once, so any difference may be chance.{since}"
    return (
        f"Each was run {forecast.repeats} times, with ties between nodes broken differently. "
        f"Figures are medians and ranges.{since}"
    )


def conclusion(run: Run) -> str:
    """For a run other than the unchanged one."""
    if not any(each.verdict for each in run.ranges):
        return "one run cannot tell a difference from noise"
    parts = []
    for verdict in ("better", "worse"):
        found = [each for each in run.ranges if each.verdict == verdict]
        if overall := [figure_label(each.figure) for each in found if each.queue is None]:
            parts.append(f"{verdict} in {', '.join(overall)}")
        elif queues := list(dict.fromkeys(map(queue_label, found))):
            more = f" and {len(queues) - _MOST_QUEUES:,} more" if queues[_MOST_QUEUES:] else ""
            parts.append(f"{verdict} for {', '.join(queues[:_MOST_QUEUES])}{more}")
    return "; ".join(parts) or "every difference is within noise"


def queue_label(of: FigureRange) -> str:
    if of.queue is None:
        return "all queues"
    return of.queue if of.partition == DEFAULT_PARTITION else f"[{of.partition}]{of.queue}"


def figure_label(figure: str) -> str:
    return LABELS.get(figure) or f"{figure.partition('.')[2]} used"


def value_text(figure: str, value: float) -> str:
    if figure.startswith("wait_"):
        return _span(value)
    return f"{value:.1%}" if figure.startswith("utilisation.") else f"{value:,.0f}"


def median_and_range(of: FigureRange) -> str:
    middle, span = value_text(of.figure, of.median), range_text(of)
    return middle if span == middle else f"{middle} ({span})"


def range_text(of: FigureRange) -> str:
    return " to ".join(dict.fromkeys(value_text(of.figure, value) for value in (of.low, of.high)))


def _span(seconds: float) -> str:
    return duration(to_ns(seconds)) if seconds else "0"
