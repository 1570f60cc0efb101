"""Small logs whose every index is known."""

from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.observations import Covered, Gap, Noted
from hindcast.core.model.events.requests import Release
from hindcast.store.log.recorder import Recorder

SIZE = {"vcore": 1500, "memory": 2**30}
SECOND = 10**9
HEALED_IDX, HEALING_IDX, OPEN_IDX, LAST_IDX = 13, 15, 17, 18


def write_log(location, steps):
    """Step n happens at second n."""
    with Recorder(location) as recorder:
        for second, step in enumerate(steps):
            for event in step:
                line = recorder.history.state.idx + 1
                recorder.history.record(second * SECOND, event, f"scheduler.log:{line}", f"{line} {event}")
            recorder.history.end_step()
    return location


def healthy_steps(key="p2"):
    """Events 1 to 12: a pod of each of two applications, on a node each."""
    room = {"vcore": 8000, "memory": 2**33}
    return [
        [d.Started(), d.QueueSet("root"), d.QueueSet("root.a"), d.QueueSet("root.b")],
        [d.NodeAdded("n1", room), d.NodeAdded("n2", room)],
        [d.AppAdded("app-a", "root.a"), d.AppAdded("app-b", "root.b")],
        [d.AskAdded("p1", "app-a", SIZE), d.AskAdded(key, "app-b", SIZE, namespace="etl", pod="load")],
        [d.Allocated("p1", "app-a", "n1")],
        [d.Allocated(key, "app-b", "n2")],
    ]


def leaking_steps(key="p2"):
    """An orphan that heals when its node goes, then one that stays on its node and two queues."""
    return [
        *healthy_steps(key),
        [d.Released("p1", "app-a", "n1", postings=("app", "queue", "partition"))],
        [d.AppRemoved("app-a")],
        [d.NodeRemoved("n1")],
        [Release("app-b", key), d.Released(key, "app-b", "n2", postings=("app", "partition"))],
        [d.NodeAdded("n3")],
    ]


def imported_steps():
    """A healthy late start from a source that reports only two books."""
    events = [event for step in healthy_steps()[1:] for event in step]
    opening = [Covered(("app.allocated", "node.allocated")), Gap("the capture starts late")]
    return [[event] for event in (*opening, *events, Noted("end"))]
