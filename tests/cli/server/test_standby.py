"""A service that is up but not scheduling: it stands by, or cannot see the cluster."""

from contextlib import ExitStack
from itertools import count

from support.fake_apiserver import FakeApiServer
from support.serving import APP, NODE, ask, assert_sound, served
from support.waiting import eventually

import hindcast
from hindcast.store.kubernetes.client import ApiServer
from hindcast.store.log.reader import open_log
from hindcast.store.shim.manager import KubernetesManager


def test_a_standby_serves_readers_refuses_requests_and_stops_without_harm(postgres_location):
    with served(postgres_location, standby=True) as writer:
        writer.apply(NODE, APP)
        with served(postgres_location, standby=True) as standby:
            assert (standby.is_ready(), standby.send_batch(ask("x")).status_code) == (False, 503)
            for path in ("/healthz", "/metrics", "/ws/v1/partitions"):
                standby.get(path).raise_for_status()
        writer.apply(ask("x"))
    assert_sound(postgres_location)


def test_a_standby_takes_over_a_log_that_was_pruned_as_it_followed_and_prunes_it_too(postgres_location):
    keys = (f"k{n}" for n in count())

    def first_idx():
        with open_log(postgres_location) as log:
            return log.first_idx

    def work_until_pruned(client):
        before = first_idx()
        eventually(lambda: client.apply(ask(next(keys))) and first_idx() > before)

    with ExitStack() as first:
        writer = first.enter_context(served(postgres_location, keep="1s", standby=True))
        writer.apply(NODE, APP)
        with served(postgres_location, keep="1s", standby=True) as standby:
            work_until_pruned(writer)
            first.close()
            eventually(standby.is_ready)
            work_until_pruned(standby)

    assert hindcast.sql(postgres_location, "select count(*) from allocations").rows == [
        (int(next(keys)[1:]),)
    ]
    assert_sound(postgres_location)


def test_a_scheduler_that_cannot_see_the_cluster_decides_nothing_and_stops_cleanly(tmp_path):
    warnings = []
    with FakeApiServer() as server:
        server.forbidden.add("configmaps")
        manager = KubernetesManager(
            ApiServer(server.kubeconfig(tmp_path)), "hindcast", "default", warnings.append
        )
        with served(log := tmp_path / "log.db", manager=manager) as client:
            eventually(lambda: warnings)
            assert (client.is_ready(), client.get("/healthz").status_code) == (False, 200)

    assert "configmaps is forbidden" in warnings[0]
    assert hindcast.sql(log, "select count(*) from events").rows == [(0,)]
