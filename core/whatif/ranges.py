"""Tells a difference from chance.

Where a pod goes often rests on a tie between nodes, and one other choice moves all that follows. So each
variant is run several times, and a figure is the range of its values. Waits have long tails, so two variants
are compared by rank (the Mann-Whitney test): of all pairs of one repeat from each, nearly all must favour
the same variant. With five repeats or fewer that means every pair, so the ranges must not meet. On an
imported log a pair counts only if its gap is wider than the model's own error, which is how far the log's
figure lies outside the unchanged range.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction
from statistics import NormalDist, median

from msgspec.structs import replace

from hindcast.core.whatif.lifetimes import Name
from hindcast.core.whatif.measures import FigureRange, Figures, Outcome, Run

_FALSE_VERDICTS = 0.01
_COUNTS = ("unplaced", "rejections", "preemptions", "asked_again")
# Less of each is better. The other figures are neither good nor bad in themselves.
JUDGED = ("wait_mean_s", "wait_median_s", "wait_p95_s", "wait_max_s", *_COUNTS)


def with_ranges(
    variants: Sequence[Sequence[Run]], loads: Sequence[Fraction], recorded: Run | None
) -> list[Run]:
    """Each variant's first repeat, with the ranges of them all. The first variant is the unchanged one.

    `loads` has each variant's share of the log's arrivals. `recorded` is what another scheduler really did.
    """
    runs = [run for repeats in variants for run in repeats]
    queues = sorted({(row.partition, row.queue) for run in runs for row in run.queues})
    resources = sorted({resource for run in runs for resource in run.total.utilisation})
    figures = ("pods", *JUDGED, *(f"utilisation.{resource}" for resource in resources))
    subjects = [(queue, figure) for queue in (None, *queues) for figure in figures]

    def samples(repeats: Sequence[Run]) -> list[list[float]]:
        tables = [_table(run) for run in repeats]
        return [
            [_value(table.get(queue, Figures()), figure) for table in tables] for queue, figure in subjects
        ]

    unchanged = samples(variants[0])
    real = samples([recorded]) if recorded else unchanged
    result = []
    for repeats, load in zip(variants, loads, strict=True):
        ranges = []
        for (queue, figure), new, old, fact in zip(subjects, samples(repeats), unchanged, real, strict=True):
            judged = repeats is not variants[0] and len(repeats) > 1 and figure in JUDGED
            error = max(0, min(old) - max(fact), min(fact) - max(old))
            verdict = _verdict(new, old, error) if judged else None
            if figure in _COUNTS and verdict in ("better", "worse"):
                per_load = [float(Fraction(value) / load) for value in new]
                if _verdict(per_load, old, error) != verdict:  # it only grew or shrank with the load
                    verdict = None
            partition, path = queue or (None, None)
            ranges.append(FigureRange(partition, path, figure, min(new), median(new), max(new), verdict))
        result.append(replace(repeats[0], ranges=ranges))
    return result


def _table(run: Run) -> dict[Name | None, Figures]:
    return {None: run.total, **{(row.partition, row.queue): row for row in run.queues}}


def _value(figures: Figures, name: str) -> float:
    field, _, resource = name.partition(".")
    value: float = figures.utilisation.get(resource, 0) if resource else getattr(figures, field)
    return value


def _verdict(new: list[float], old: list[float], error: float) -> Outcome:
    allowed = most_dissenting_pairs(len(new))
    if _pairs_not_below([value + error for value in new], old) <= allowed:
        return "better"
    return "worse" if _pairs_not_below([value + error for value in old], new) <= allowed else "within noise"


def _pairs_not_below(lower: list[float], higher: list[float]) -> float:
    """A tie counts as half."""
    ranked = sorted(higher)
    return sum(bisect_left(ranked, value) + bisect_right(ranked, value) for value in lower) / 2


def most_dissenting_pairs(repeats: int) -> int:
    """So few that chance gives that at most once in a hundred times, from five repeats on."""
    pairs = repeats * repeats
    by_chance = NormalDist(pairs / 2, math.sqrt(pairs * (2 * repeats + 1) / 12))
    return max(0, math.floor(by_chance.inv_cdf(_FALSE_VERDICTS / 2) - 0.5))
