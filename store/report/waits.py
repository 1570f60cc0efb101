"""Who waits and why, cut down to what a page can show."""

from typing import NamedTuple

from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.waits import waits_among
from hindcast.store.log.reader import Log

_MOST_LISTED = 20


class WaitRow(NamedTuple):
    partition: str
    key: str
    name: str
    app: str | None
    queue: str | None
    waited_ns: int
    detail: str
    leak: bool


class WaitGroup(NamedTuple):
    title: str
    pods: int
    longest: list[WaitRow]


def waits_by_reason(log: Log, idx: int) -> list[WaitGroup]:
    context = ExplainContext(log.history_at(idx), log.violations(idx), log.violations())
    groups = []
    for name, partition in context.state.partitions.items():
        for w in waits_among(context, partition.pods.values())[0]:
            reason, queue = w.reasons[0], partition.pods[w.key].app.queue
            row = WaitRow(name, w.key, w.key, w.app, queue, w.waited_ns, reason.text, reason.leak)
            groups.append(WaitGroup(reason.cause, w.asks, [row]))
    return groups


def held_by_leaks(log: Log) -> WaitGroup:
    """At the end of the log."""
    held = [group for group in waits_by_reason(log, log.last_idx) if group.longest[0].leak]
    return WaitGroup("", sum(group.pods for group in held), [row for g in held for row in g.longest])
