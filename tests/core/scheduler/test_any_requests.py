"""Whatever is asked of it, races included, the scheduler keeps its books and its determinism."""

from random import Random

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support.histories import books_of
from support.scheduling import APPS, NODES, Run, any_configuration, any_request

from hindcast.core.history import History
from hindcast.core.model.events import encode_event
from hindcast.core.model.events import requests as r
from hindcast.core.replay.rerun import first_divergence, rerun
from hindcast.core.scheduler.plain import PlainScheduler

seeds = st.integers(0, 2**32)


class AnyRequests(RuleBasedStateMachine):
    @initialize(seed=seeds, builtin_manager=st.booleans())
    def start(self, seed, builtin_manager):
        self.now = 0
        self.run, self.resumed = Run(builtin_manager=builtin_manager), Run(builtin_manager=builtin_manager)
        self.plain = Run(scheduler=PlainScheduler, builtin_manager=builtin_manager)
        self.send(any_configuration(Random(seed)))

    def send(self, *requests):
        for run in (self.run, self.resumed, self.plain):
            run.at(self.now, *requests)

    @rule(seed=seeds, after=st.sampled_from([0.25, 0.25, 1, 1, 3, 15, 40]), count=st.integers(1, 8))
    def send_requests(self, seed, after, count):
        rng = Random(seed)
        self.now += after
        self.send(*(any_request(rng) for _ in range(count)))
        if rng.random() < 0.3:
            self.resumed.resume_from_snapshot()

    @invariant()
    def nothing_is_violated(self):
        assert self.run.history.violations() == []

    def teardown(self):
        if not hasattr(self, "run"):
            return
        assert first_divergence(self.run.records, self.plain.records) is None
        assert list(map(encode_event, self.resumed.records)) == list(map(encode_event, self.run.records))
        assert list(rerun(History(), self.run.records)) == self.run.records
        foreign = [r.Release(key=f"foreign-{node}") for node in NODES]
        self.run.at(self.now + 1, *(r.Release(app) for app in APPS), *foreign).at(self.now + 1000, r.Wait())
        left = books_of(self.run.history.state, "recorded")
        assert {book for _, _, book, *_ in left} <= {
            "slots",
            "running",
        }  # counts of applications, not of pods
        self.run.at(self.now + 1001, *(r.RemoveApp(app) for app in APPS))
        assert books_of(self.run.history.state, "recorded") == {}
        assert self.run.history.violations() == []


TestAnyRequests = AnyRequests.TestCase
TestAnyRequests.settings = settings(
    max_examples=30, stateful_step_count=30, deadline=None, derandomize=True, phases=[Phase.generate]
)
