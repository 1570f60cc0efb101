"""The answer to a what-if, for a person."""

from collections.abc import Iterator, Sequence

from hindcast.cli.output import heading, print_columns, say
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.model.resources import to_ns
from hindcast.core.text.wording import duration, plural
from hindcast.core.whatif.measures import Fidelity, Figures, Run
from hindcast.store.api.whatif import Forecast

_MOST_RESOURCES = 3


def show_forecast(forecast: Forecast) -> None:
    fidelity = forecast.fidelity
    inexact = forecast.imported or fidelity.alike < fidelity.pods
    runs = [forecast.recorded, *forecast.runs] if inexact else forecast.runs
    shares = forecast.runs[0].total.utilisation
    resources = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])[
        :_MOST_RESOURCES
    ]
    figures = (
        "pods",
        "unplaced",
        "median",
        "p95",
        "worst",
        *(f"{name} used" for name in resources),
        "preempted",
        "rejected",
    )
    since = f" after event {forecast.from_idx}" if forecast.from_idx else ""
    say(f"Waits{since}, and the mean share of the cluster used", bold=True)
    print_columns(("queue", "config", *figures), _rows(runs, resources), right=figures)
    if late := [run for run in forecast.runs if run.overrun_s]:
        heading("Work goes on after the log's end")
        print_columns((), [(run.config, f"for {_span(run.overrun_s)}") for run in late], indent=2)
    if inexact:
        heading("How far the unchanged re-run is from the log")
        for line in _describe(fidelity):
            say(f"  {line}")
    if forecast.assumptions:
        heading("Assumed")
        for assumption in forecast.assumptions:
            say(f"  {assumption}")
    if forecast.imported:
        say()
        say("The re-runs use Hindcast's model of YuniKorn, not the code that wrote the log.")


def _rows(runs: Sequence[Run], resources: Sequence[str]) -> Iterator[tuple[object, ...]]:
    tables = [{(row.partition, row.queue): row for row in run.queues} for run in runs]
    groups: list[tuple[str, list[Figures]]] = [
        (
            queue if partition == DEFAULT_PARTITION else f"[{partition}]{queue}",
            [table.get((partition, queue), Figures()) for table in tables],
        )
        for partition, queue in sorted({name for table in tables for name in table})
    ]
    if len(groups) != 1:
        groups.append(("all", [run.total for run in runs]))
    for label, rows in groups:
        for run, row in zip(runs, rows, strict=True):
            waits = (row.wait_median_s, row.wait_p95_s, row.wait_max_s)
            yield (
                label if run is runs[0] else "",
                run.config,
                row.pods,
                row.unplaced,
                *(_span(wait) if row.pods else "" for wait in waits),
                *(f"{row.utilisation.get(name, 0):.1%}" for name in resources),
                row.preemptions,
                row.rejections,
            )


def _describe(fidelity: Fidelity) -> Iterator[str]:
    yield f"{fidelity.alike:,} of {plural(fidelity.pods, 'pod')} fared as in the log, to within a second."
    yield (
        f"Waits differ by {_span(fidelity.wait_error_median_s)} at the median, "
        f"{_span(fidelity.wait_error_p95_s)} at p95 and {_span(fidelity.wait_error_max_s)} at worst."
    )
    if fidelity.placed_only_in_log or fidelity.placed_only_in_rerun:
        yield (
            f"Placed only in the log: {fidelity.placed_only_in_log:,}. "
            f"Only in the re-run: {fidelity.placed_only_in_rerun:,}."
        )


def _span(seconds: float) -> str:
    return duration(to_ns(seconds)) if seconds else "0"
