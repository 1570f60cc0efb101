"""The jobs that schedule a log's requests again honour its constraints."""

from msgspec.structs import replace
from support.constraints import DB, GOLD, WEB, on, pod
from support.scheduling import configure, cores, read_scenario

import hindcast
from hindcast.core.model.constraints import PodTerm, Taint, Toleration
from hindcast.core.model.events import requests as r
from hindcast.core.model.resources import to_ns
from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.log.recorder import Recorder

NODES = [r.AddNode(name, cores(4), {"host": name}) for name in ("n1", "n2")]
APP = r.AddApp("app", "root.default")


def recorded(log, *timed, faults=()):
    with Recorder(log) as recorder:
        Scheduler(recorder.history, faults).play((to_ns(at), each) for at, *batch in timed for each in batch)
    return log


def test_whatif_lifts_a_limit_but_no_constraint(tmp_path):
    replicas = [pod(f"web-{n}", "web", pod_anti_affinity=(PodTerm("host", WEB),)) for n in range(3)]
    capped = configure({"name": "default", "resources": {"max": {"vcore": 1}}})
    log = recorded(tmp_path / "log.db", (0, capped, *NODES, APP, *replicas), (100, r.Wait()))
    (tmp_path / "open.yaml").write_text(configure({"name": "default"}).config)
    forecast = hindcast.whatif(log, tmp_path / "open.yaml", workers=1, repeats=1)
    assert [run.total.unplaced for run in forecast.runs] == [2, 1]


def test_whatif_follows_a_change_to_a_waiting_pods_constraints(tmp_path):
    tainted = replace(NODES[0], taints=(Taint("gpu"),))
    log = recorded(tmp_path / "log.db", (0, tainted, APP, pod()), (50, pod(tolerations=(Toleration(),))))
    (tmp_path / "open.yaml").write_text(configure({"name": "default"}).config)
    forecast = hindcast.whatif(log, tmp_path / "open.yaml", workers=1, repeats=1)
    assert [(run.total.unplaced, run.total.wait_max_s) for run in forecast.runs] == [(0, 50)] * 2


def test_shrink_keeps_the_pod_and_the_namespace_that_an_affinity_needs(tmp_path):
    others = [r.AddApp("other", "root.default"), *(replace(on(n.node, "db"), app="other") for n in NODES)]
    follower = pod(pod_affinity=(PodTerm("host", DB, (), GOLD),))
    log = recorded(
        tmp_path / "log.db",
        (0, *NODES, r.SetNamespace("default", {"tier": "gold"}), *others),
        (9, APP, follower, r.Schedule((r.Release("app", "pod"),))),
        faults=["YUNIKORN-3481"],
    )
    hindcast.shrink(log, out=(out := tmp_path / "small.jsonl"))
    requests = [request for _, request in read_scenario(out)]
    assert sum(isinstance(request, r.SetNamespace) for request in requests) == 1
    assert [bool(ask.constraints) for ask in requests if isinstance(ask, r.Ask)] == [False, True]
    assert hindcast.run(out, tmp_path / "again.db", faults=["YUNIKORN-3481"]).violations
