"""Results are the same in this process, on local cores and on a real Dask cluster."""

import gc
import os
import signal
import socket
import subprocess
import sys

import pytest
from support.paths import RECORDINGS

import hindcast
from hindcast.store.execution import workers

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
HUNT = {"seeds": 60, "faults": ["YUNIKORN-3481"]}


@pytest.fixture(scope="module")
def expected():
    result = hindcast.simulate(**HUNT, workers=1)
    assert result.findings
    return result


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster


def test_local_cores_give_the_same_result(expected):
    assert hindcast.simulate(**HUNT, workers=2) == expected


def test_a_killed_local_worker_is_an_error_and_not_a_hang():
    with pytest.raises(hindcast.InputError, match="was killed"), workers.open_executor(2) as execute:
        list(execute(os._exit, [1, 1]))


def test_local_workers_do_not_outlive_a_killed_parent():
    script = (
        "import hindcast, os; hindcast.simulate(100, workers=2, progress=lambda *_: os.kill(os.getpid(), 9))"
    )
    # The workers inherit the pipe, so it closes only when the last of them has gone.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120, check=False)
    assert ended.returncode == -signal.SIGKILL


def test_whatif_gives_the_same_result_on_dask(cluster, tmp_path):
    folder, log = RECORDINGS / "release-race-master", tmp_path / "log.db"
    hindcast.import_files(folder / "events-stream.jsonl.gz", log)
    (config := tmp_path / "open.yaml").write_text("")
    on_dask = hindcast.whatif(log, config, dask=cluster.scheduler_address)
    assert on_dask == hindcast.whatif(log, config, workers=1)
    assert on_dask.runs[1].total.pods > 300


def test_a_dask_worker_with_other_code_is_refused(cluster, monkeypatch):
    remember = workers._Remote.__init__

    def from_another_version(remote, function, task):
        remember(remote, function, task)
        remote._fingerprint = "another"

    monkeypatch.setattr(workers._Remote, "__init__", from_another_version)
    with pytest.raises(hindcast.InputError, match="another version"):
        hindcast.simulate(1, dask=cluster.scheduler_address)


def test_dask_gives_the_same_result_although_a_worker_is_killed(cluster, expected):
    killed = []

    def kill_a_busy_worker(stage, done, total):
        if not killed:
            busy = max(cluster.scheduler.workers.values(), key=lambda worker: len(worker.processing))
            killed.append((busy.address, len(busy.processing)))
            os.kill(cluster.workers[busy.name].pid, signal.SIGKILL)

    assert hindcast.simulate(**HUNT, dask=cluster.scheduler_address, progress=kill_a_busy_worker) == expected
    [(address, tasks_lost)] = killed
    assert tasks_lost > 0
    assert address not in cluster.scheduler.workers


def test_an_unreachable_cluster_is_named(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(hindcast.InputError, match=f"--dask {address}: cannot connect"):
            hindcast.simulate(1, dask=address)


@pytest.mark.parametrize("address", ["", "carrier-pigeon://loft", "127.0.0.1:port"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(hindcast.InputError, match="--dask"):
        hindcast.simulate(1, dask=address)
    clients = [each for each in gc.get_objects() if type(each) is distributed.Client]
    assert {client.status for client in clients} <= {"closed"}


def test_a_cluster_without_workers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(workers, "FIRST_WORKER_TIMEOUT_S", 0.2)
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty,
        pytest.raises(hindcast.InputError, match="no worker joined"),
    ):
        hindcast.simulate(1, dask=empty.scheduler_address)
