import os
import signal
import threading
from contextlib import closing

import pytest
from support.sample_logs import healthy_steps, write_log

from hindcast import HindcastError, InputError, LogError
from hindcast.cli.server.page.background import Job, JobFailure, JobQueue, Underway
from hindcast.store.execution.spare_core import Sidecar


@pytest.fixture
def ask(tmp_path):
    log = write_log(tmp_path / "log.db", healthy_steps())
    with closing(JobQueue(own_process=False)) as queue:
        yield lambda key, function, patience_s=30: queue.result(key, Job(function, log, 6, ()), patience_s)


def test_the_latest_wish_comes_first_and_each_job_runs_once(ask):
    started, release, ran = threading.Event(), threading.Event(), []

    def job(name):
        return lambda log: ran.append(name) or log.last_idx

    assert isinstance(ask("slow", lambda log: (started.set(), release.wait(30)), 0), Underway)
    assert started.wait(30)
    for name in ("a", "b", "c", "b"):
        assert isinstance(ask(name, job(name), 0), Underway)
    release.set()
    assert ask("b", job("b")) == ask("b", job("b")) == 6
    assert (ran[0], ran.count("b")) == ("b", 1)


@pytest.mark.parametrize(("error", "tries"), [(InputError, 1), (LogError, 2)])
def test_only_a_failure_that_may_pass_is_tried_again(ask, error, tries):
    calls = []

    def fail(log):
        calls.append(log)
        raise error("no.")

    assert ask("job", fail) == ask("job", fail) == JobFailure("no.", lasting=tries == 1)
    assert len(calls) == tries


def test_a_worker_that_dies_is_reported_and_replaced():
    with closing(Sidecar()) as sidecar:
        with pytest.raises(HindcastError, match="was killed"):
            sidecar.run(signal.raise_signal, signal.SIGKILL)
        assert sidecar.run(os.path.basename, "a/b") == "b"
