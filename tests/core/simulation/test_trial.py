from support.scheduling import cores

from hindcast.core.model.config import Settings
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.decisions import Ignored
from hindcast.core.replay.derivation.queue_files import queue_file
from hindcast.core.scheduler import holding
from hindcast.core.scheduler.cycle import Cycle
from hindcast.core.simulation.shrinking import shrink_scenario
from hindcast.core.simulation.trial import try_scenario

NODE, APP, ASK = r.AddNode("n", cores(4)), r.AddApp("a"), r.Ask("a", "p", cores(1))
FAILED_BIND = r.Release("a", reason="SCHEDULING_FAILED_ON_RM")


def test_a_crash_is_a_failure_that_shrinks(monkeypatch):
    def roll_back(context, pod):
        raise KeyError(pod.key)

    monkeypatch.setattr(holding, "roll_back", roll_back)
    noisy = [
        (0, r.AddNode("n", cores(4), {"zone": "east"})),
        (0, r.Schedule((APP, r.AddApp("b")))),
        (5, r.Ask("a", "p", cores(1), priority=3, originator=True)),
        (7, r.Ask("b", "q", cores(1))),
        (9, FAILED_BIND),
    ]
    failure = try_scenario(noisy).failure
    assert (failure.kind, failure.message) == ("crash: KeyError in roll_back", "KeyError: 'p'")
    assert "raise KeyError(pod.key)" in failure.traceback
    assert [request for _, request in shrink_scenario(noisy, (), failure.kind)] == [
        NODE,
        APP,
        ASK,
        FAILED_BIND,
    ]


def test_a_scheduler_that_never_rests_is_a_failure(monkeypatch):
    def propose(cycle):
        cycle.context.decide(Ignored("again"))
        cycle.context.end_step()

    monkeypatch.setattr(Cycle, "propose", propose)
    assert try_scenario([(0, NODE)]).failure.kind == "crash: NeverRestsError"


def test_settings_that_a_failure_needs_are_kept_and_the_others_reset(monkeypatch):
    def roll_back(context, pod):
        if context.state.settings.reservation_delay_s == 7:
            raise KeyError(pod.key)

    monkeypatch.setattr(holding, "roll_back", roll_back)
    configure = r.Configure(queue_file({}), Settings(reservation_delay_s=7, completing_timeout_s=9))
    scenario = [(0, configure), (0, NODE), (0, APP), (0, ASK), (1, FAILED_BIND)]
    shrunk = shrink_scenario(scenario, (), "crash: KeyError in roll_back")
    assert shrunk[0][1].settings == Settings(reservation_delay_s=7)
