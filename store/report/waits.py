"""Who waits and why, cut down to what a page can show."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from hindcast.core.explain.imports import blind_spots_of_list
from hindcast.core.explain.waiting import HEADINGS, WaitingPod, waiting_pods
from hindcast.core.history import History
from hindcast.store.forensics.waiting import context_at
from hindcast.store.log.reader import Log

_MOST_LISTED = 20


class WaitGroup(NamedTuple):
    title: str
    pods: int
    longest: Sequence[WaitingPod]


class WaitSummary(NamedTuple):
    by_reason: Sequence[WaitGroup] = ()
    held_by_leaks: WaitGroup | None = None
    cannot_know: Sequence[str] = ()


def summarise_waits(log: Log, history: History) -> WaitSummary:
    context = context_at(log, history.state.idx, history)
    pods = waiting_pods(context)
    held = sorted((pod for pod in pods if pod.leak), key=lambda pod: -pod.seconds)
    return WaitSummary(
        [_group(HEADINGS[reason], list(alike)) for reason, alike in groupby(pods, attrgetter("reason"))],
        _group("Held by a leak", held) if held else None,
        list(blind_spots_of_list(context)),
    )


def _group(title: str, pods: Sequence[WaitingPod]) -> WaitGroup:
    return WaitGroup(title, len(pods), pods[:_MOST_LISTED])
