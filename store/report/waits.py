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


def summarise_waits(log: Log, history: History, text: str = "") -> WaitSummary:
    """Of the pods that have `text` in their name, key, application or queue."""
    context = context_at(log, history.state.idx, history)
    pods = [pod for pod in waiting_pods(context) if _is_named(pod, text.lower())]
    held = sorted((pod for pod in pods if pod.leak), key=lambda pod: -pod.seconds)
    return WaitSummary(
        [_group(HEADINGS[reason], list(alike)) for reason, alike in groupby(pods, attrgetter("reason"))],
        _group("Held by a leak", held) if held else None,
        list(blind_spots_of_list(context)),
    )


def _is_named(pod: WaitingPod, text: str) -> bool:
    names = (pod.pod and f"{pod.namespace}/{pod.pod}", pod.alloc_key, pod.app_id, pod.queue)
    return any(text in (name or "").lower() for name in names)


def _group(title: str, pods: Sequence[WaitingPod]) -> WaitGroup:
    return WaitGroup(title, len(pods), pods[:_MOST_LISTED])
