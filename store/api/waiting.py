"""Every pod that waits, and why."""

from typing import NamedTuple

from hindcast.core.explain.imports import blind_spots_of_list
from hindcast.core.explain.waiting import WaitingPod, waiting_pods
from hindcast.store.forensics.waiting import context_at
from hindcast.store.log.reader import At, LogOrLocation, open_log


class WaitingAt(NamedTuple):
    idx: int
    at_ns: int
    pods: list[WaitingPod]
    cannot_know: list[str]


def waiting(log: LogOrLocation, *, at: At | None = None) -> list[WaitingPod]:
    """The pods that waited after event `at`, by reason and then the longest wait first."""
    return waiting_at(log, at).pods


def waiting_at(log: LogOrLocation, at: At | None) -> WaitingAt:
    with open_log(log) as opened:
        context = context_at(opened, opened.resolve(at))
        doubts = [*filter(None, [opened.unfinished]), *blind_spots_of_list(context)]
        return WaitingAt(context.state.idx, context.state.now_ns, waiting_pods(context), doubts)
