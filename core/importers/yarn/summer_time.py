"""The hour that repeats when summer time ends.

A ResourceManager's times name no zone, so within that hour each could mean two moments. The order of
the file tells which: its times step back once, and the lines before the step are the first time round.
Each such line is given its offset from UTC, so that all later stages can read it alone.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from hindcast.core.importers.wrappers.unwrap import Lines
from hindcast.core.importers.yarn.layouts import START, wall_time

Read = Callable[[], Iterator[Lines]]

_LEAST_STEP = timedelta(
    seconds=30
)  # threads stamp a line before they write it, so times do step back a little


@lru_cache(maxsize=64)
def _is_repeated(moment: datetime, zone: tzinfo) -> bool:
    first, second = (moment.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
    return first is not None and second is not None and first > second


def _local_time(line: str) -> tuple[datetime, int] | None:
    """The line's time and where that ends, unless it has none or names its zone."""
    start = START.match(line)
    moment = wall_time(start["second"]) if start and not start["offset"] else None
    return (moment, start.end("time")) if start and moment else None


def _steps_against(previous: datetime, moment: datetime, forward: bool) -> bool:
    return (previous - moment if forward else moment - previous) > _LEAST_STEP


def with_offsets(read: Read, zone: tzinfo) -> Iterator[Lines]:
    previous, was_repeated, forward, second_time = None, False, True, False
    for numbers, lines in read():
        for position, line in enumerate(lines):
            if (found := _local_time(line)) is None:
                continue
            moment, end = found
            if is_repeated := _is_repeated(moment, zone):
                if previous is None:
                    forward, second_time = _begins_within(_moments(read()), zone)
                elif not was_repeated:
                    forward = moment > previous
                    second_time = not forward
                elif _steps_against(previous, moment, forward):
                    second_time = forward
                offset = moment.replace(tzinfo=zone, fold=second_time).strftime("%z")
                lines[position] = line[:end] + offset + line[end:]
            previous, was_repeated = moment, is_repeated
        yield numbers, lines


def _moments(blocks: Iterable[Lines]) -> Iterator[datetime]:
    return (found[0] for _, lines in blocks for found in map(_local_time, lines) if found)


def _begins_within(moments: Iterator[datetime], zone: tzinfo) -> tuple[bool, bool]:
    """Whether a file that begins in the hour runs forward, and whether it begins the second time round.

    One that lies within the hour and has no step could be either, and is taken for the first time.
    """
    previous, rises, falls, steps, leaves = next(moments), 0, 0, {True: False, False: False}, False
    for moment in moments:
        if leaves := not _is_repeated(moment, zone):
            rises, falls = moment > previous, moment < previous
            break
        rises, falls = rises + (moment > previous), falls + (moment < previous)
        steps = {way: stepped or _steps_against(previous, moment, way) for way, stepped in steps.items()}
        previous = moment
    if rises >= falls:
        return True, leaves and not steps[True]
    return False, steps[False]
