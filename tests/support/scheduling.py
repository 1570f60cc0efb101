"""Running scenarios in memory, and arbitrary requests to run."""

import json

from hindcast.core.history import History
from hindcast.core.model.config import Settings
from hindcast.core.model.events import requests as r
from hindcast.core.model.events import type_of
from hindcast.core.model.resources import to_ns
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.workloads.scenario.reader import read_lines


class Run:
    """A scheduler on an in-memory history, with every record kept."""

    def __init__(self, faults=(), scheduler=Scheduler, **options):
        self.history, self.records = History(), []
        self.history.listeners.append(lambda step, touched: self.records.extend(step))
        self.scheduler = scheduler(self.history, faults, **options)

    def at(self, seconds, *requests):
        self.scheduler.submit(to_ns(seconds), requests)
        return self

    def play(self, path):
        self.scheduler.play(read_scenario(path))
        return self

    def resume_from_snapshot(self):
        self.history = History.restore(self.history.snapshot())
        self.history.listeners.append(lambda step, touched: self.records.extend(step))
        state = self.history.state
        self.scheduler = Scheduler(self.history, state.faults, builtin_manager=state.builtin_manager)

    @property
    def partition(self):
        return self.history.state.partitions["default"]

    @property
    def placed(self):
        return {key: pod.node for key, pod in self.partition.pods.items() if pod.phase == "allocated"}

    @property
    def reserved(self):
        return {key: pod.reserved_node for key, pod in self.partition.pods.items() if pod.reserved_node}

    def state_of(self, app):
        return self.partition.apps[app].state

    def events(self, kind):
        return [record.event for record in self.records if type_of(record.event) == kind]


def read_scenario(path):
    return list(read_lines(path.read_text().splitlines(), path.name))


def configure(*queues, settings=None, **partition):
    root = {"name": "root", "submitacl": "*", "queues": list(queues)}
    text = json.dumps({"partitions": [{"name": "default", "queues": [root], **partition}]})
    return r.Configure(text, settings and Settings(**settings))


def cores(count):
    return {"vcore": round(count * 1000)}


# Arbitrary requests, over so few names that they often collide

NODES, APPS, LEAVES = (
    ["n1", "n2", "n3"],
    ["a1", "a2", "a3", "a4"],
    ["root.p.x", "root.p.y", "root.z", "root.d.w"],
)


def any_configuration(rng):
    def maybe(chance, **keys):
        return keys if rng.random() < chance else {}

    def leaf(name, most_apps):
        properties = {
            "preemption.delay": "1s",
            **maybe(0.3, **{"application.sort.policy": "fair"}),
            **maybe(0.2, **{"application.sort.priority": "disabled"}),
            **maybe(0.2, **{"priority.offset": str(rng.randint(-2, 2))}),
            **maybe(0.1, **{"priority.policy": "fence"}),
            **maybe(0.1, **{"application.unschedasks.backoff": "1"}),
            **maybe(0.4, **{"quota.preemption.delay": "2s"}),
        }
        resources = {
            **maybe(0.5, guaranteed={"vcore": rng.randint(1, 3)}),
            **maybe(0.4, max={"vcore": rng.randint(3, 6)}),
        }
        who = rng.choice([{"users": ["ana"]}, {"users": ["*"]}, {"groups": ["dev"]}])
        limit = {
            "limit": "cap",
            **who,
            **rng.choice([{"maxapplications": 1}, {"maxresources": {"vcore": 3}}]),
        }
        apps = {"maxapplications": rng.randint(1, most_apps)} if most_apps else {}
        children = maybe(0.04, queues=[{"name": "below", **apps}])
        return {
            "name": name,
            "properties": properties,
            "resources": resources,
            **apps,
            **children,
            **maybe(0.3, limits=[limit]),
        }

    most_apps = rng.choice([0, 0, 2])
    parent = {
        "name": "p",
        "queues": [leaf("x", most_apps), leaf("y", most_apps)],
        "maxapplications": most_apps,
    }
    parent |= maybe(0.3, resources={"guaranteed": {"vcore": 6}, "max": {"vcore": 7}})
    return configure(
        parent,
        *([leaf("z", rng.choice([0, 1]))] if rng.random() < 0.9 else []),
        settings={
            "reservation_policy": rng.choice(["best-fit", "latest"]),
            "reservation_timeout_s": rng.choice([20.0, 7200.0]),
        },
        placementrules=[{"name": "provided", "create": True}],
        nodesortpolicy={"type": rng.choice(["fair", "binpacking"])},
        preemption={"quotapreemptionenabled": True},
    )


def any_change(rng):
    node, app = rng.choice(NODES), rng.choice(APPS)
    key, size = (
        f"{app}-{rng.randrange(6)}",
        {**cores(rng.choice([1, 1, 2, 3])), "memory": rng.choice([0, 1, 2])},
    )
    capacity = {**cores(rng.randint(2, 6)), "memory": rng.randint(2, 8)}

    def sometimes(chance, value, otherwise=None):
        return value if rng.random() < chance else otherwise

    group = sometimes(0.4, "workers")
    ask = r.Ask(
        app,
        key,
        size,
        priority=rng.choice([0, 0, 0, 1, 5]),
        task_group=group,
        placeholder=bool(group) and rng.random() < 0.6,
        required_node=sometimes(0.07, node),
        node_selector=sometimes(0.15, {"zone": rng.choice("ab")}),
        node=sometimes(0.07, node),
        preemptible=rng.random() < 0.9,
        originator=rng.random() < 0.1,
        tags=sometimes(0.1, {"creationTime": str(rng.randrange(5))}),
        duration=sometimes(0.2, rng.choice([0, 1, 40])),
    )
    gang = sometimes(0.4, {**cores(rng.choice([2, 3, 4])), "memory": rng.choice([0, 2])})
    reason = rng.choice(
        ["STOPPED_BY_RM"] * 4 + ["TIMEOUT", "PLACEHOLDER_REPLACED", "SCHEDULING_FAILED_ON_RM"]
    )
    user, groups = rng.choice([("ana", ()), ("ana", ("dev",)), ("bo", ("dev",))])
    weighted = [
        (30, ask),
        (8, r.Release(app, sometimes(0.9, key), reason)),
        (
            8,
            r.AddApp(
                app,
                rng.choice(LEAVES),
                user,
                groups,
                {},
                gang,
                rng.choice(["Hard", "Soft"]),
                rng.choice([3, 50]),
            ),
        ),
        (1.5, r.RemoveApp(app)),
        (5, r.AddNode(node, capacity, {"zone": rng.choice("ab")})),
        (1, r.UpdateNode(node, capacity)),
        (1, r.DrainNode(node)),
        (1.5, r.UndrainNode(node)),
        (1, r.RemoveNode(node)),
        (1, r.Foreign(f"foreign-{node}", node, size)),
        (1, r.Release(key=f"foreign-{node}")),
        (1, None),
    ]
    change = rng.choices([request for _, request in weighted], [weight for weight, _ in weighted])[0]
    return change or any_configuration(rng)


def any_request(rng):
    chance = rng.random()
    if chance < 0.01:
        return r.Restart()
    if chance < 0.15:
        return r.Schedule(tuple(any_change(rng) for _ in range(rng.randrange(4))))
    return any_change(rng)
