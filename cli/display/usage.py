"""Resource-hours, for a person or a spreadsheet."""

from collections import Counter, defaultdict
from typing import Any

from hindcast.cli.output import print_columns, print_csv, say, suggest
from hindcast.core.text.shell import command_line
from hindcast.core.text.times import moment
from hindcast.core.text.wording import unit
from hindcast.store.log.reader import Log

_GIB = 2**30
_UNKNOWN = "(unknown)"


def _hours(resource: str, amount_seconds: float) -> float:
    return amount_seconds / unit(resource, _GIB)[1] / 3600


def _hours_unit(resource: str) -> str:
    """`vcore-hours`, `memory GiB-hours`."""
    return f"{resource} {unit(resource, _GIB)[0]}".rstrip() + "-hours"


def _figure(hours: float) -> str:
    return f"{hours:,.1f}" if hours >= 100 else f"{hours:.3f}" if hours >= 0.001 or not hours else "<0.001"


def print_usage_csv(rows: list[dict[str, Any]], by: str, every: str | None) -> None:
    keys = [by, *(["period"] if every else []), "resource", "amount_seconds"]
    lines = (
        [*map(row.get, keys), _hours(row["resource"], row["amount_seconds"]), _hours_unit(row["resource"])]
        for row in rows
    )
    print_csv([*keys, "hours", "unit"], lines)


def show_usage(rows: list[dict[str, Any]], by: str, every: str | None, log: Log) -> None:
    if rows:
        _show_table(rows, by, every)
        say()
    else:
        say("No pod held anything in that time.")
    if log.last_idx:
        first, last = (moment(log.time_of(idx)) for idx in (max(log.first_idx - 1, 1), log.last_idx))
        say(f"The log runs from {first} to {last}; nothing outside that is counted.")
    if any(row[by] is None for row in rows):
        source = (
            "the scheduler's events"
            if by == "node"
            else "a pod watch, the scheduler's console log or a state dump"
        )
        say(f"{_UNKNOWN}: the log does not give these pods' {by}. Importing {source} as well may.")
    if rows and not every:
        suggest(("Day by day:", command_line("usage", log.name, "--by", by, "--every", "day")))


def _show_table(rows: list[dict[str, Any]], by: str, every: str | None) -> None:
    """A column for each resource. Within a period, the largest users of the first come first."""
    resources = sorted({row["resource"] for row in rows}, key=lambda r: (r != "vcore", r != "memory", r))
    lines, total = defaultdict[tuple[str, str], Counter[str]](Counter), Counter[str]()
    for row in rows:
        period = (
            row.get("period", "")[: len("2026-01-31")]
            if every == "day"
            else row.get("period", "").replace(":00.000000", "")
        )
        for sums in (lines[period, row[by] or _UNKNOWN], total):
            sums[row["resource"]] += row["amount_seconds"]
    ordered = sorted(lines.items(), key=lambda line: (line[0][0], -line[1][resources[0]]))
    table = [
        [*([period] if every else []), name, *(_figure(_hours(r, sums[r])) for r in resources)]
        for (period, name), sums in [*ordered, (("", "total"), total)]
    ]
    units = list(map(_hours_unit, resources))
    print_columns([*([every] if every else []), by, *units], table, right=units)
