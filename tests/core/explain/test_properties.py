"""`explain` agrees with the scheduler, on every conformance scenario."""

from itertools import groupby
from operator import itemgetter

import pytest
from support.paths import DATA

from hindcast.core.explain.blocked import is_waiting
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.waits import wait_of
from hindcast.core.history import History
from hindcast.core.model.events.decisions import Allocated, PreemptionTried, SwapStarted
from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.files.inputs import read_scenario

SCENARIOS = sorted((DATA / "conformance").glob("*.jsonl"))
LONG_ENOUGH_TO_RESERVE_AND_PREEMPT_NS = 100 * 10**9


def waits(history):
    context = ExplainContext(history, [])
    pods = (pod for partition in history.state.partitions.values() for pod in partition.pods.values())
    return [wait_of(context, pod) for pod in pods if is_waiting(pod)]


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_every_ask_that_waits_at_rest_has_a_concrete_reason(path):
    history = History()
    scheduler = Scheduler(history)

    def check():
        before = history.state.idx
        for wait in waits(history):
            assert wait.reasons[0].cause not in ("nothing", "unknown"), wait
            assert not any(reason.leak for reason in wait.reasons), wait
            assert not any("came to rest" in line for line in wait.reasons[0].details), wait
        assert history.state.idx == before  # a dry run changes only its copy

    for at_ns, batch in groupby(read_scenario(path), key=itemgetter(0)):
        scheduler.submit(at_ns, map(itemgetter(1), batch))
        check()
    scheduler.advance(history.state.now_ns + LONG_ENOUGH_TO_RESERVE_AND_PREEMPT_NS)
    check()


@pytest.mark.parametrize(
    "path",
    [p for p in SCENARIOS if p.stem.startswith(("gang", "preemption", "reservation"))],
    ids=lambda p: p.stem,
)
def test_what_the_scheduler_does_next_was_never_said_to_be_impossible(path):
    history, steps = History(), []
    history.listeners.append(lambda records, touched: steps.append(records))
    Scheduler(history).play(read_scenario(path))

    again, checked = History(), 0
    for records in steps:
        for event in (record.event for record in records if records[0].event.kind == "decision"):
            placed = isinstance(event, SwapStarted) or (
                isinstance(event, Allocated) and event.how == "scheduled"
            )
            if placed or (isinstance(event, PreemptionTried) and event.triggered):
                wait = wait_of(
                    ExplainContext(again, []), again.state.partitions[event.partition].pods[event.key]
                )
                if placed:
                    assert [reason.cause for reason in wait.reasons] == ["nothing"], wait
                else:
                    assert wait.preemption.startswith(("It can help", "It is about to evict")), wait
                checked += 1
        again.feed(records)
    assert checked
