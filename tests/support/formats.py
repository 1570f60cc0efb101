"""A frozen log of each kind for each released format, with what it held. Running it freezes a new one."""

import json
import lzma
import shutil
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import msgspec
from support.kubernetes_objects import node_json, pod_json
from support.model_cluster import ModelCluster
from support.paths import CLUSTERS, DATA

import hindcast
from hindcast.core.history import History
from hindcast.core.model.events import requests as r
from hindcast.core.model.events import type_of
from hindcast.core.model.events.runs import Acknowledged
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.shim.cache import NAMESPACES, PODS
from hindcast.core.workloads.scenario.reader import Scenario
from hindcast.store.api.simulate import scenario_of
from hindcast.store.files.inputs import read_scenario
from hindcast.store.log.format import REVISIONS
from hindcast.store.log.recorder import Recorder

FORMATS = DATA / "formats"
VIEWS = (
    *("nodes", "queues", "apps", "asks", "allocations", "node_allocations", "foreign_pods", "reservations"),
    *("drift", "restarts", "violations", "pods"),
)


def thaw(revision, kind, folder):
    (log := folder / f"{kind}.db").write_bytes(
        lzma.decompress((FORMATS / revision / f"{kind}.db.xz").read_bytes())
    )
    return log


def expected(revision, kind):
    """Tables by name, each with its header as the first row."""
    tables = {}
    for line in (FORMATS / revision / f"{kind}.jsonl").read_text(encoding="utf-8").splitlines():
        name, *row = json.loads(line)
        tables.setdefault(name, []).append(row)
    return tables


def observed(log, like=None):
    """The same of a log. `like` limits it to the tables and columns that were known then."""
    tables = {}
    for name, objects in _objects(log):
        if objects := msgspec.to_builtins(objects):
            header = like[name][0] if like and name in like else [c for c in objects[0] if c != "message"]
            rows = ([row[column] for column in header] for row in objects)
            tables[name] = [header, *sorted(rows, key=partial(json.dumps, sort_keys=True))]
    return {name: tables.get(name) for name in like or tables}


def _objects(log):
    verified = hindcast.verify(log)
    yield "verify", [verified]
    yield "replay", hindcast.replay(log).violations
    start = verified.first_idx - 1
    for moment, at in (("midway", start + verified.events // 2), ("end", start + verified.events)):
        yield f"folded books, {moment}", hindcast.diff(log, start, at).books
        for view in VIEWS:
            yield f"{view}, {moment}", hindcast.sql(log, f"select * from {view}", at=at).objects()


def _play_in_turn(history, parts):
    """Each part begins on an empty cluster."""
    state = history.state
    for faults, timed in parts:
        scheduler, partitions = Scheduler(history, faults), state.partitions.values()
        if state.idx:
            apps = [r.RemoveApp(app, partition=p.name) for p in partitions for app in p.apps]
            nodes = [r.RemoveNode(node, partition=p.name) for p in partitions for node in p.nodes]
            scheduler.submit(state.now_ns + SECOND_NS, [*apps, *nodes, r.Restart()])
        start_ns = state.now_ns + SECOND_NS
        scheduler.play((start_ns + at_ns, request) for at_ns, request in timed)
        history.listeners.pop()


def _types_in(seeds):
    history, types = History(), set()
    history.listeners.append(lambda step, touched: types.update(type_of(record.event) for record in step))
    _play_in_turn(history, [((), Scenario(scenario_of(seed))) for seed in seeds])
    return types


def _write_own(log):
    """The few simulated workloads that together show the most types of event."""
    alone, seeds = {seed: _types_in([seed]) for seed in range(400)}, []
    while alone and (missing := set().union(*alone.values()) - _types_in(seeds)):
        seeds.append(max(alone, key=lambda seed: len(alone[seed] & missing)))
        del alone[seeds[-1]]
    with Recorder(log) as recorder:
        history = recorder.history
        _play_in_turn(history, [((), Scenario(scenario_of(seed))) for seed in seeds])
        first_idx, at_ns = history.state.idx + 1, history.state.now_ns + SECOND_NS
        Scheduler(history, builtin_manager=False).submit(at_ns, [r.AddNode("served", {"vcore": 1000})])
        history.record(at_ns, Acknowledged("a-key", "0" * 32, first_idx))
        history.end_step()


def _write_faulty(log):
    """Every known bug, each cleared by a restart, and then a leak that stays."""
    incidents = sorted((DATA / "incidents").glob("*.jsonl"), reverse=True)
    incidents.append(DATA / "incidents" / "YUNIKORN-3481.release.jsonl")
    with Recorder(log) as recorder:
        _play_in_turn(recorder.history, [([p.name.partition(".")[0]], read_scenario(p)) for p in incidents])


def _write_imported(log):
    """A real recording, with a leak."""
    recording = DATA / "recordings" / "removal-race-1.8.0"
    files = ["events-batch.json.gz", "statedump.json.gz"]
    for name in (*files, "queues.yaml"):
        shutil.copy(recording / name, name)
    hindcast.import_files(files, log, config="queues.yaml")


def _write_disputed(log):
    """A real recording whose pod list contradicts the scheduler."""
    files = ["statedump.json.gz", "pods.json.gz"]
    for name in files:
        shutil.copy(CLUSTERS / "outage-1.8.0" / name, name)
    hindcast.import_files(files, log)


def _write_pruned(log):
    """Its base is a snapshot that cannot be made again, so every later version must read it."""
    _write_imported(log)
    hindcast.prune(log, hindcast.verify(log).events * 9 // 10)


def _write_cluster(log):
    """Kubernetes' objects alone, with a node that is deleted under its pod."""
    node, pod = (
        node_json("n1", labels={"zone": "a"}),
        pod_json("a", created=5, tolerations=[{"operator": "Exists"}]),
    )
    bound = pod | {"spec": pod["spec"] | {"nodeName": "n1"}}
    changes = [
        ("ADDED", node),
        ("ADDED", pod),
        ("ADDED", other := pod_json("b", created=6)),
        ("MODIFIED", bound),
    ]
    changes += [("DELETED", other), ("DELETED", node)]
    lines = (json.dumps({"type": change, "object": body}) for change, body in changes)
    Path("watch.jsonl").write_text("".join(f"{line}\n" for line in lines))
    hindcast.import_files("watch.jsonl", log)


def _write_shim(log):
    """Our scheduler on Kubernetes, across a restart."""
    cluster = ModelCluster()
    cluster.put(NAMESPACES, {"metadata": {"name": "shop", "labels": {"team": "web"}}})
    cluster.node("a", cpu="2", spec={"taints": [{"key": "spot", "effect": "NoSchedule"}]})
    for name in "xyz":
        cluster.pod(name, tolerations=[{"key": "spot", "operator": "Exists"}])
    cluster.pod("gated", schedulingGates=[{"name": "quota"}])
    cluster.start().run().remove(PODS, "x")
    with Recorder(log) as recorder:
        recorder.history.feed(cluster.start().run().records)


KINDS = {
    "own": _write_own,
    "faulty": _write_faulty,
    "imported": _write_imported,
    "disputed": _write_disputed,
    "pruned": _write_pruned,
    "cluster": _write_cluster,
    "shim": _write_shim,
}


def freeze(folder):
    folder.mkdir(parents=True)  # a released format's logs are never made again
    for kind, write in KINDS.items():
        # Even a small log then holds a snapshot.
        with (
            TemporaryDirectory() as scratch,
            chdir(scratch),
            patch("hindcast.store.log.snapshots.LEAST_EVENTS_APART", 1),
        ):
            write(log := Path("log.db"))
            (folder / f"{kind}.db.xz").write_bytes(lzma.compress(log.read_bytes()))
            lines = (json.dumps([name, *row]) for name, rows in observed(log).items() for row in rows)
            (folder / f"{kind}.jsonl").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    freeze(FORMATS.resolve() / REVISIONS[-1])
