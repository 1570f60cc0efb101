"""Looks for work that grows faster than its input: each hard workload at one size, and at four times it.

    python tests/benchmarks/scaling.py [--postgres URL] [--size N] [WORKLOAD...]

Times are CPU time of the job in this process, durable and with projections. With --postgres, a day of
steady arrivals is also run on both databases, by wall time.
"""

import argparse
import gc
import json
import random
import tempfile
import time
import uuid
from pathlib import Path

import hindcast


def configure(*queues, **partition):
    root = {"name": "root", "submitacl": "*", "queues": list(queues)}
    text = json.dumps({"partitions": [{"name": "default", "queues": [root], **partition}]})
    return {"at": 0, "type": "configure", "config": text}


def nodes(count, cores=16):
    capacity = {"vcore": cores * 1000, "memory": cores << 32}
    return [{"type": "add_node", "node": f"node-{n}", "capacity": capacity} for n in range(count)]


def ask(app, key, cores, **fields):
    return {
        "type": "ask",
        "app": app,
        "key": key,
        "resources": {"vcore": cores * 1000, "memory": cores << 31},
        **fields,
    }


def application(app, queue, **fields):
    return {"type": "add_app", "app": app, "queue": f"root.{queue}", **fields}


def backlog(size, rng):
    """A full cluster with `size` asks that do not fit, which drains one pod at a time."""
    yield configure(*({"name": f"q{n}"} for n in range(50)))
    yield from nodes(size // 50)
    for number in range(size // 20 * 11 // 10):
        yield application(f"app-{number}", f"q{number % 50}")
        cores = rng.choice([1, 2, 4, 8])
        yield from (
            ask(f"app-{number}", f"{number}-{n}", cores, duration=rng.uniform(10, 60)) for n in range(20)
        )


def small_apps(size, rng):
    """One leaf with `size` applications of one pod each, most of them waiting."""
    yield configure({"name": "batch"})
    yield from nodes(size // 100)
    for number in range(size):
        yield application(f"app-{number}", "batch")
        yield ask(f"app-{number}", f"pod-{number}", rng.choice([1, 2, 4]), duration=rng.uniform(10, 60))


def namespaces(size, rng):
    """A dynamic queue for every twenty pods, all under one parent."""
    yield configure({"name": "unused"}, placementrules=[{"name": "provided", "create": True}])
    yield from nodes(size // 4)
    for number in range(size // 20):
        yield application(f"app-{number}", f"namespace-{number}")
        cores = rng.choice([1, 2, 4])
        yield from (ask(f"app-{number}", f"{number}-{n}", cores) for n in range(rng.randint(10, 30)))


def gangs(size, rng):
    """Gangs of ten arrive faster than the cluster can run them, and some time out."""
    yield configure({"name": "training"})
    yield from nodes(size // 100)
    for number in range(count := size // 20):
        app, total = f"gang-{number}", {"vcore": 40_000, "memory": 40 << 31}
        yield application(app, "training", placeholder_ask=total, gang_timeout=30, at=number * 300 / count)
        yield from (ask(app, f"{number}-held-{n}", 4, task_group="all", placeholder=True) for n in range(10))
        yield from (
            ask(app, f"{number}-{n}", 4, task_group="all", duration=rng.uniform(20, 60)) for n in range(10)
        )


def preemption(size, rng):
    """One queue has filled the cluster, and another claims its guarantee of a fifth."""
    yield configure({"name": "greedy"}, {"name": "owed", "resources": {"guaranteed": {"vcore": size // 5}}})
    yield from nodes(size // 16)
    yield from (application(name, name) for name in ("greedy", "owed"))
    yield from (ask("greedy", f"greedy-{n}", 1) for n in range(size))
    yield from (ask("owed", f"owed-{n}", rng.choice([1, 2]), at=1) for n in range(size // 5))
    yield {"at": 300, "type": "wait"}


def deployments(size, rng):
    """Replicas that shun each other and spread over zones, among pods with only the usual labels and tolerations."""
    count, tolerations = size // 20, [{"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}]
    for n, node in enumerate(nodes(count)):
        taints = [{"key": "gpu"}] if n % 10 == 0 else []
        yield node | {"attributes": {"host": f"{n}", "zone": f"{n % 3}"}, "taints": taints}
    for app in range(size // 25):
        yield application(f"{app}", "default", at=app)
        selector = [{"key": "app", "values": [f"{app}"]}]
        rules = rng.choice(
            [
                {},
                {},
                {"pod_anti_affinity": [{"topology_key": "host", "selector": selector}]},
                {"spread": [{"topology_key": "zone", "selector": selector}]},
            ]
        )
        for pod in range(25):
            labels, constraints = {"app": f"{app}", "index": f"{pod}"}, {"tolerations": tolerations, **rules}
            yield ask(
                f"{app}", f"{app}-{pod}", 1, labels=labels, constraints=constraints, duration=size // 30
            )


def day(size, rng):
    yield configure(*({"name": f"q{n}"} for n in range(50)))
    yield from nodes(size // 100)
    for number in range(count := size // 20):
        yield application(f"app-{number}", f"q{number % 50}", at=number * 86_400 / count)
        yield from (
            ask(f"app-{number}", f"{number}-{n}", 2, duration=rng.expovariate(1 / 3600)) for n in range(20)
        )


def leaks(size, rng):
    """YuniKorn's event stream, in which one pod in five is left on its node."""

    def record(kind, owner, change, detail, reference, at):
        amount = {"resources": {"vcore": {"value": 100 if reference else 10**9}}}
        names = {
            "objectID": owner,
            "referenceID": reference,
            "eventChangeType": change,
            "eventChangeDetail": detail,
        }
        return {
            "type": kind,
            "timestampNano": 1_800_000_000 * 10**9 + at * 10**7,
            "resource": amount,
            **names,
        }

    yield record(4, "root", 2, 0, "", 0)
    yield from (record(3, f"node-{n}", 2, 0, "", 0) for n in range(20))
    yield from (record(2, "app", 2, 0, "", 0), record(4, "root", 2, 405, "app", 0))
    for n in range(size):
        key, node = f"pod-{n}", f"node-{n % 20}"
        steps = [
            (2, "app", 2, 201),
            (3, node, 2, 303),
            (2, "app", 2, 200),
            (2, "app", 3, 500),
            (3, node, 3, 303),
        ]
        yield from (record(*step, key, n) for step in steps[: 5 if n % 5 else 4])


def find_leaks(path, log):
    hindcast.import_files(path, log)
    hindcast.bisect(log)
    return hindcast.replay(log)


def measure(workload, size, log=None, clock=time.process_time):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.jsonl")
        path.write_text("".join(json.dumps(line) + "\n" for line in workload(size, random.Random(1))))
        start = clock()
        result = (find_leaks if workload is leaks else hindcast.run)(path, log or Path(folder, "log.db"))
        return clock() - start, result


def main():
    workloads = {
        job.__name__: job for job in (backlog, small_apps, namespaces, gangs, preemption, deployments, leaks)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(workloads))
    parser.add_argument("--size", type=int, default=50_000)
    parser.add_argument("--postgres", metavar="URL")
    options = parser.parse_args()
    gc.set_threshold(1_500_000, 2, 2)  # as the command does
    measure(leaks, 10), measure(day, 100)  # imports
    for name in options.names or workloads:
        (small_s, _), (large_s, result) = (measure(workloads[name], options.size // part) for part in (4, 1))
        found = f"{result.events:9,} events {len(result.violations):6,} violations"
        print(
            f"{name:11} {found} {large_s:6.1f} s, {large_s / small_s:4.1f} times a quarter of the size",
            flush=True,
        )
    if url := options.postgres:
        remote = f"{url}{'&' if '?' in url else '?'}schema=day_{uuid.uuid4().hex}"
        (lite_s, result), (remote_s, _) = (
            measure(day, options.size * 10, log, time.monotonic) for log in (None, remote)
        )
        print(
            f"{'day':11} {result.events:9,} events: Postgres takes {remote_s / lite_s:.2f} times SQLite's {lite_s:.1f} s"
        )


if __name__ == "__main__":
    main()
