"""The answer to a what-if, for a person."""

from pathlib import Path

from hindcast.cli.display.next_steps import LONGEST_WAITS
from hindcast.cli.output import heading, print_columns, say, suggest
from hindcast.core.text.shell import command_line
from hindcast.core.whatif import summary
from hindcast.core.whatif.measures import FigureRange, Forecast

_BAR_WIDTH = 30
_MARKS = {"better": " (better)", "worse": " (worse)"}


def show_forecast(forecast: Forecast, page: Path | None, to_save: str) -> None:
    """`to_save` is the command that runs it again and keeps the logs."""
    runs = forecast.runs
    for run in runs[1:]:
        say(f"{run.config}: {summary.conclusion(run)}.", bold=True)
    say(summary.method(forecast))
    say()
    print_columns((), _chart_rows(forecast))
    say("Each bar starts at zero; o marks the median, and = the range.")

    heading("By queue")
    figures, rows = summary.by_queue(runs)
    header = [summary.figure_label(figure) for figure in figures]
    cells = [
        (queue if number % len(runs) == 0 else "", name, *map(_cell, ranges))
        for number, (queue, name, ranges) in enumerate(rows)
    ]
    print_columns(("queue", "run", *header), cells, indent=2)
    for title, lines in (
        ("How far to trust it", list(summary.caveats(forecast))),
        ("Assumed", forecast.assumptions),
    ):
        if lines:
            heading(title)
            for line in lines:
                say(f"  {line}")
    saved = [run.log for run in runs if run.log]
    if page or saved:
        say()
    if page:
        say(f"Wrote {page}.")
    if saved:
        say(f"Saved {', '.join(saved)}.")
        suggest(("Which pods waited longest?", command_line("sql", saved[-1], LONGEST_WAITS)))
    else:
        suggest(("To look into a surprise, keep each run's log:", to_save))


def _chart_rows(forecast: Forecast) -> list[tuple[str, ...]]:
    return [
        (
            comparison.title if run is forecast.runs[0] else "",
            run.config,
            _bar(each, comparison.largest),
            summary.median_and_range(each),
            each.verdict or "",
        )
        for comparison in summary.leading(forecast.runs)
        for run, each in zip(forecast.runs, comparison.ranges, strict=True)
    ]


def _bar(of: FigureRange, largest: float) -> str:
    """`|    ===o==     |`, from zero to `largest`, with the median as `o`."""
    low, middle, high = (round(value / (largest or 1) * _BAR_WIDTH) for value in (of.low, of.median, of.high))
    return f"|{' ' * low}{'=' * (middle - low)}o{'=' * (high - middle)}{' ' * (_BAR_WIDTH - high)}|"


def _cell(of: FigureRange) -> str:
    return summary.range_text(of) + _MARKS.get(of.verdict or "", "")
