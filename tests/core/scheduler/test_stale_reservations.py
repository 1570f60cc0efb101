"""Only a higher priority cancels a very old reservation. Equals would cancel each other's for ever."""

import pytest
from support.scheduling import Run, configure, cores

from hindcast.core.model.events.requests import AddApp, AddNode, Ask, Wait


@pytest.mark.timeout(20)
@pytest.mark.parametrize(("priority", "holder"), [(-1, "old"), (0, "old"), (1, "due")])
def test_a_preempting_ask_takes_a_stale_reservation_only_from_a_lower_priority(priority, holder):
    queues = {"name": "owed", "resources": {"guaranteed": {"vcore": 2}}}, {"name": "greedy"}
    run = Run().at(0, configure(*queues, settings={"reservation_timeout_s": 60.0}))
    run.at(0, AddNode("n1", cores(2)), AddNode("n2", cores(1)), AddApp("g", "root.greedy"))
    run.at(0, Ask("g", "p", cores(1), node="n1", priority=5), Ask("g", "old", cores(2)))
    run.at(10, AddApp("o", "root.owed"), Ask("o", "due", cores(2), priority=priority))
    assert run.at(60, Wait()).reserved == {"old": "n1"}
    run.at(100, Wait())
    assert [event.key for event in run.events("unreserved")] == ([] if holder == "old" else ["old"])
    assert run.reserved == {holder: "n1"}
