"""A short history that the store's tests share, and a way to change a log behind its writer's back."""

import sys

from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.model.resources import SECOND_NS
from hindcast.store.log.database import connect
from hindcast.store.log.recorder import Recorder

SIZE = {"memory": 2**33, "vcore": 500}
STEPS = [
    # 1-4
    (0, [d.QueueSet("root"), d.QueueSet("root.q"), d.NodeAdded("n", SIZE), d.AppAdded("a", "root.q", "ana")]),
    # 5-6
    (1, [r.Ask("a", "k", SIZE), d.AskAdded("k", "a", SIZE, namespace="web", pod="front")]),
    # 7
    (3, [d.Allocated("k", "a", "n")]),
    # 8-9: the node is never told
    (5, [r.Release("a", "k"), d.Released("k", "a", "n", postings=("queue", "app", "user", "partition"))]),
    # 10
    (6, [d.AskAdded("late", "a", {"vcore": 1})]),
    # 11
    (8, [d.Started("hindcast", "1.0", restart=True)]),
]


def record(history, steps=STEPS):
    for seconds, events in steps:
        for event in events:
            history.record(seconds * SECOND_NS, event, f"in.log:{history.state.idx + 1}", "a line")
        history.end_step()


def write(location, steps=STEPS, **options):
    with Recorder(location, **options) as recorder:
        record(recorder.history, steps)
    return location


_ENDLESS_WRITER = """
import itertools, sys
from hindcast.core.model.events.decisions import NodeAdded
from hindcast.store.log import committer
from hindcast.store.log.recorder import Recorder

commit_every, report_at, delegating = map(int, sys.argv[2:])
if delegating:
    committer.LEAST_EVENTS, committer.has_spare_core = 0, lambda: True
with Recorder(sys.argv[1], commit_every=commit_every) as recorder:
    for n in itertools.count():
        for part in "abc":
            recorder.history.record(n, NodeAdded(f"{n}{part}"))
        recorder.history.end_step()
        if n == report_at:
            print(recorder.durable_idx, flush=True)
"""


def endless_writer(location, commit_every, report_at, delegating=False):
    """A command that adds three nodes a step for ever, and prints its durable index after step `report_at`."""
    numbers = commit_every, report_at, int(delegating)
    return [sys.executable, "-c", _ENDLESS_WRITER, location, *map(str, numbers)]


def tamper(location, *statements):
    with connect(location, writer=True) as database:
        database.start_writing()
        for statement in statements:
            database.execute(statement)
