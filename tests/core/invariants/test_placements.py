"""Placements that no working scheduler makes, and those that only look wrong."""

import pytest
from support.histories import play

from hindcast.core.model.books import KINDS
from hindcast.core.model.config import Limit, QueueSpec
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.observations import Covered

ONE, TWO = {"vcore": 1000}, {"vcore": 2000}
SETUP = [
    d.Started(),
    d.QueueSet("root", QueueSpec(leaf=False)),
    d.QueueSet("root.q"),
    d.NodeAdded("n1", {"vcore": 2000, "gpu": 1}, {"zone": "east"}),
    d.NodeAdded("n2", {"vcore": 500}),
    d.AppAdded("a", "root.q", "ana", ("dev", "ops")),
    d.AppStateChanged("a", "Accepted"),
]
ASK, PLACE = d.AskAdded("p", "a", ONE), d.Allocated("p", "a", "n1")
PLACEHOLDER = [d.AskAdded("ph", "a", ONE, task_group="g", placeholder=True), d.Allocated("ph", "a", "n1")]
SWAP = d.SwapStarted("p", "a", "n1", "ph")
TINY = {"vcore": 1}


def queue(*limits, **spec):
    return d.QueueSet("root.q", QueueSpec(limits=limits, **spec))


def complaints(*steps):
    history = play([(0, SETUP), *((0, step if isinstance(step, list) else [step]) for step in steps)])
    return [v.message.partition("although ")[2] for v in history.violations() if v.rule == "invalid"]


WRONG = {
    "that node is reserved for q": [ASK, d.AskAdded("q", "a", TWO), d.Reserved("q", "a", "n1"), PLACE],
    "resources.max of root.q forbids it": [
        queue(max_resources={"vcore": 5000, "gpu": 0}),
        d.AskAdded("p", "a", {"gpu": 1}),
        PLACE,
    ],
    "a is charged to group dev, and the limits name group ops": [
        queue(Limit(groups=("ops",), max_resources=TWO), Limit(groups=("dev",), max_resources=TWO)),
        ASK,
        [d.AppChanged("a", group="dev"), PLACE],
    ],
    "it wants more vcore than its placeholder ph holds": [*PLACEHOLDER, d.AskAdded("p", "a", TWO), SWAP],
    "its selector wants zone to be north or west": [
        *PLACEHOLDER,
        d.AskAdded("p", "a", ONE, node_selector={"zone": ("north", "west")}),
        SWAP,
    ],
    "that node has no room for it": [*PLACEHOLDER, ASK, d.NodeCharged("p", "n2", ONE, "a")],
}
RIGHT = {
    "a recovered pod": [queue(max_resources=TINY), ASK, d.Allocated("p", "a", "n2", "recovered")],
    "a gang member after its quota was lowered": [*PLACEHOLDER, queue(max_resources=TINY), ASK, SWAP],
    "a type that the maximum does not name": [queue(max_resources={"gpu": 1}), ASK, PLACE],
    "a queue over its maximum in a type that the ask does not want": [
        d.AskAdded("big", "a", TWO),
        d.Allocated("big", "a", "n1"),
        queue(max_resources=TINY),
        d.AskAdded("p", "a", {"vcore": 0, "gpu": 1}),
        PLACE,
    ],
    "a user's own entry over the wildcard": [
        queue(Limit(users=("*",), max_resources=TINY), Limit(users=("ana",), max_resources=TWO)),
        ASK,
        PLACE,
    ],
    "a group that an earlier configuration chose": [
        d.AppChanged("a", group="dev"),
        queue(Limit(groups=("ops",), max_resources=TINY)),
        ASK,
        PLACE,
    ],
    "a drained node that the ask requires": [
        d.NodeChanged("n1", schedulable=False),
        d.AskAdded("p", "a", ONE, required_node="n1"),
        PLACE,
    ],
}


@pytest.mark.parametrize("complaint", WRONG)
def test_a_wrong_placement_says_why(complaint):
    assert complaints(*WRONG[complaint]) == [complaint]


@pytest.mark.parametrize("complaint", WRONG)
def test_an_imported_placement_is_not_judged(complaint):
    assert complaints(Covered(KINDS), *WRONG[complaint]) == []


@pytest.mark.parametrize("case", RIGHT)
def test_no_false_alarm(case):
    assert complaints(*RIGHT[case]) == []
