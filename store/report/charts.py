"""The geometry of charts, which `templates/charts.html` draws as SVG.

A chart is lanes stacked over one axis. Its lines are stretched to whatever width there is, and its words
are placed by percentage and never scaled, so the same markup reads on a phone and on a wall.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.times import is_virtual, iso_time_ns
from hindcast.core.text.wording import duration
from hindcast.store.overview.axis import Axis

WIDTH, HEIGHT = 1000, 100  # a lane's own coordinates
_MOST_TICKS = 8
_WORD_PERCENT = 6
_DAY_NS = 86_400 * SECOND_NS
_TICK_STEPS_NS = (
    *(leading * 10**power for power in range(3, 10) for leading in (1, 2, 5)),
    *(count * unit * SECOND_NS for unit in (1, 60) for count in (1, 2, 5, 10, 15, 30)),
    *(hours * 3600 * SECOND_NS for hours in (1, 2, 3, 6, 12)),
    *(days * _DAY_NS for days in (1, 2, 7, 14, 30, 90, 365, 3650, 36_500)),
)
_TICK_STEPS_EVENTS = tuple(leading * 10**power for power in range(19) for leading in (1, 2, 5))

Point = tuple[float, int | None]  # a share of the axis, and the value from there on; None is unknown
Style = Literal["recounted", "recorded", "leaked", "pending"]
Series = tuple[Style, Sequence[Point]]


class Layer(NamedTuple):
    """SVG paths."""

    style: Style
    line: str
    area: str
    dots: str  # readings too brief to show as a line


class Lane(NamedTuple):
    title: str
    scale: str  # what its height stands for
    layers: list[Layer]
    tall: bool = False


class Mark(NamedTuple):
    """A moment or a period. Places are percentages of the axis."""

    kind: str
    start: float
    end: float
    text: str
    idx: int


class Tick(NamedTuple):
    place: float
    text: str


class Chart(NamedTuple):
    caption: str
    lanes: list[Lane]
    ticks: list[Tick]
    marks: Sequence[Mark] = ()


def clear_of(mark: Mark, marks: Sequence[Mark]) -> bool:
    """Whether there is room for a word before it, or after it if it is at the very start."""
    left = mark.start if mark.start < 10 else round(mark.start - _WORD_PERCENT, 3)
    on_top = next(other for other in reversed(marks) if other.start == mark.start)
    return on_top is mark and not any(
        other.start != mark.start and other.end > left and other.start < left + _WORD_PERCENT
        for other in marks
    )


def percent(share: float) -> float:
    return round(100 * min(max(share, 0), 1), 3)


def layers(*series: Series) -> list[Layer]:
    """Step lines on one scale, which includes zero. The last is drawn on top."""
    values = [0, *(value for _, points in series for _, value in points if value is not None)]
    low, high = min(values), max(values)
    return [_layer(style, points, low, high if high > low else 1) for style, points in series]


def _layer(style: Style, points: Sequence[Point], low: int, high: int) -> Layer:
    def y(value: int) -> str:
        return f"{HEIGHT * (high - value) / (high - low):.1f}"

    line = area = dots = ""
    for run in _known_runs(points):
        (start, first), (end, _) = run[0], run[-1]
        changes = [next(alike) for _, alike in groupby(run, lambda point: y(point[1]))][1:]
        steps = "".join(f"H{x:.1f}V{y(value)}" for x, value in changes) + f"H{end:.1f}"
        line += f"M{start:.1f} {y(first)}{steps}"
        area += f"M{start:.1f} {y(0)}V{y(first)}{steps}V{y(0)}Z"
        if end - start < WIDTH / 100 and len(run) < len(points):
            dots += f"M{start:.1f} {y(first)}h0"
    return Layer(style, line, area, dots)


def _known_runs(points: Sequence[Point]) -> Iterator[list[tuple[float, int]]]:
    placed = [(percent(share) * WIDTH / 100, value) for share, value in points]
    for _, run in groupby(placed, lambda point: point[1] is None):
        if known := [(x, value) for x, value in run if value is not None]:
            yield known


def ticks(axis: Axis) -> list[Tick]:
    """At round times, or at round indexes."""
    span = max(axis.end - axis.start, 1)
    steps = _TICK_STEPS_NS if axis.by_time else _TICK_STEPS_EVENTS
    step = min(step for step in steps if span / step <= _MOST_TICKS)
    places = range(-(-axis.start // step) * step, axis.end + 1, step)
    return [
        Tick(percent(axis.share(at, at)), _tick_text(at, step) if axis.by_time else f"event {at}")
        for at in places
    ]


def _tick_text(at_ns: int, step_ns: int) -> str:
    day, _, time = iso_time_ns(at_ns).partition("T")
    if at_ns % _DAY_NS == 0:
        return day if not is_virtual(at_ns) else duration(at_ns) if at_ns else "0"
    shown = ((60 * SECOND_NS, "hh:mm"), (SECOND_NS, "hh:mm:ss"), (10**6, "hh:mm:ss.mmm"))
    return next((time[: len(form)] for least_ns, form in shown if step_ns >= least_ns), time[3:-1])
