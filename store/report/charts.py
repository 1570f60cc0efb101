"""Charts as SVG images. No name from a log goes into one: captions are the page's job."""

import base64
import io
import math
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.wording import time_unit, unit
from hindcast.store.log.reader import EventRow
from hindcast.store.report.trace import BookSample

_RECORDED, _RECOUNTED, _BLAME = "#c2410c", "#1d4ed8", "#111827"
_FEWEST_TIMES = 8  # a scenario may happen all in one instant; then events make the better axis
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hindcast",  # the same log gives the same page
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9ca3af",
}


def seldom_reported(samples: Sequence[BookSample]) -> bool:
    """A book known only from a state dump is too short a line to see, and is drawn as dots."""
    return sum(sample.recorded is not None for sample in samples) < len(samples) / 10


def usage_chart(samples: Sequence[BookSample], resource: str, blamed: EventRow | None) -> str:
    """A data URL: recorded against recounted, with their difference below."""
    recounted = [sample.recounted.get(resource, 0) for sample in samples]
    recorded = [math.nan if s.recorded is None else s.recorded.get(resource, 0) for s in samples]
    symbol, size = unit(resource, max(map(abs, recounted)))
    start_ns, span_ns = samples[0].at_ns, samples[-1].at_ns - samples[0].at_ns
    by_time = len({sample.at_ns for sample in samples}) >= _FEWEST_TIMES
    time_symbol, tick_ns = time_unit(max(span_ns // 3, SECOND_NS))

    def position(point: BookSample | EventRow) -> float:
        return (point.at_ns - start_ns) / tick_ns if by_time else point.idx

    x = [position(sample) for sample in samples]
    excess = [(says - should) / size for says, should in zip(recorded, recounted, strict=True)]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.4, 3), layout="constrained")
        usage, drift = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        for values, color, width, label in (
            (recorded, _RECORDED, 2.4, "recorded"),
            (recounted, _RECOUNTED, 1.1, "recounted"),
        ):
            scaled = [value / size for value in values]
            usage.step(x, scaled, where="post", color=color, linewidth=width, label=label)
        drift.fill_between(x, excess, step="post", color=_RECORDED, alpha=0.2, linewidth=0)
        drift.step(x, excess, where="post", color=_RECORDED, linewidth=1.2)
        if seldom_reported(samples):
            usage.plot(x, [value / size for value in recorded], "o", color=_RECORDED, markersize=4)
            drift.plot(x, excess, "o", color=_RECORDED, markersize=4)
        if blamed is not None:
            for axes in (usage, drift):
                label = f"event {blamed.idx}"
                axes.axvline(position(blamed), color=_BLAME, linestyle="--", linewidth=0.9, label=label)
        for axes in (usage, drift):
            axes.axhline(0, color="#d1d5db", linewidth=0.6, zorder=0)
            ticks = MaxNLocator(5 if axes is usage else 3, steps=(1, 2, 2.5, 5, 10), integer=size == 1)
            axes.yaxis.set_major_locator(ticks)
        usage.set_ylabel(symbol)
        usage.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderaxespad=0)
        drift.margins(y=0.2)
        drift.set_ylabel("off by")
        drift.set_xlabel(f"time since the first event ({time_symbol})" if by_time else "event")
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
