"""Where two histories of the same requests part."""

from support.scheduling import Run, configure, cores

from hindcast.core.model.events import type_of
from hindcast.core.model.events.requests import AddApp, AddNode, Ask, Foreign, Wait
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.replay.rerun import first_divergence


def reserving_after(delay_s):
    run = Run().at(0, configure({"name": "q"}, settings={"reservation_delay_s": delay_s}))
    run.at(0, AddNode("n", cores(2)), AddApp("a", "root.q"), Foreign("daemon", "n", cores(1)))
    return run.at(0, Ask("a", "large", cores(2))).at(10, Wait()).records


def test_equal_histories_do_not_part():
    assert first_divergence(reserving_after(2.0), reserving_after(2.0)) is None


def test_the_same_decision_at_another_time_is_a_divergence():
    parting = first_divergence(reserving_after(2.0), reserving_after(3.0))
    assert (type_of(parting.recorded.event), parting.decided.event) == ("reserved", parting.recorded.event)
    assert parting.decided.at_ns - parting.recorded.at_ns == SECOND_NS
