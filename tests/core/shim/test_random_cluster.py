"""Whatever happens to a cluster, in whatever order the shim hears of it, it ends with every pod in place."""

import json
import random

import pytest
from support.kubernetes_objects import YUNIKORN, container
from support.model_cluster import ModelCluster

from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.waiting import waiting_pods
from hindcast.core.kubernetes.names import SELECTED_NODE
from hindcast.core.shim.cache import CLAIMS, CSI_NODES, NODES, PODS, STORAGE_CLASSES, VOLUMES
from hindcast.core.shim.writes import Bind, CreatePlaceholder

HOST, DRIVER = "kubernetes.io/hostname", "disks.example.com"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"tier": "web"}}}
RULES = [
    {},
    {},
    {"affinity": {"podAntiAffinity": {REQUIRED: [WEB]}}},
    {"topologySpreadConstraints": [WEB | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]},
    {"containers": [container(cpu="1") | {"ports": [{"hostPort": 80}]}]},
    {"schedulingGates": [{"name": "example.com/quota"}]},
]


class RandomCluster(ModelCluster):
    def __init__(self, seed):
        super().__init__()
        self.rng, self.graceful, self.made = random.Random(seed), seed % 2, 0
        late = {"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}
        self.put(STORAGE_CLASSES, {"metadata": {"name": "late"}, **late})
        drivers = [{"name": DRIVER, "allocatable": {"count": 1}}]
        self.put(CSI_NODES, {"metadata": {"name": "a"}, "spec": {"drivers": drivers}})
        self.reload()
        for name in "abc":
            self.node(name, cpu="2", labels={HOST: name})
        self.interfere = self._trouble

    def _trouble(self, write):
        can_refuse = isinstance(write, Bind | CreatePlaceholder) and not self.placed(write.pod.name)
        return self.rng.choice([None] * 5 + ["lost", "dropped", "refused" if can_refuse else None])

    def _name(self, prefix):
        self.made += 1
        return f"{prefix}{self.made:03}"

    def _submit(self, name, **given):
        queue = self.rng.choice(["owed", "greedy"])
        self.pod(name, f"{queue}-{self.rng.randrange(2)}", f"root.{queue}", **given)

    def _some_pod(self, is_wanted=lambda name: True):
        names = sorted(filter(is_wanted, self.pods))
        return self.pods[self.rng.choice(names)] if names else None

    def reload(self):
        owed = {"resources": {"guaranteed": {"vcore": "3"}}, "properties": {"preemption.delay": "1s"}}
        greedy = {"resources": {"max": {"vcore": self.rng.choice("259")}}, "maxapplications": 3}
        self.configure({"name": "owed"} | owed, *[{"name": "greedy"} | greedy][: self.rng.randrange(8)])

    def add_pod(self):
        self._submit(self._name("p"), **json.loads(json.dumps(self.rng.choice(RULES))))

    def add_gang(self):
        app, style = self._name("g"), self.rng.choice(["Hard", "Soft"])
        notes = {
            "task-group-name": "w",
            "task-groups": json.dumps([{"name": "w", "minMember": 2, "minResource": {"cpu": "1"}}]),
            "schedulingPolicyParameters": f"placeholderTimeoutInSeconds=4 gangSchedulingStyle={style}",
        }
        notes, queue = {YUNIKORN + key: notes[key] for key in notes}, self.rng.choice(["owed", "greedy"])
        for member in "xyz"[: self.rng.randint(1, 3)]:
            self.pod(app + member, app, f"root.{queue}", notes, cpu=self.rng.choice(["1", "1", "1", "2"]))

    def add_daemon(self):
        pin = {"key": "metadata.name", "operator": "In", "values": [self.rng.choice("abc")]}
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [pin]}]}}}
        meta = {"ownerReferences": [{"kind": "DaemonSet"}]}
        self._submit(self._name("d"), meta=meta, affinity=affinity, **self.rng.choice([{}, self._volume()]))

    def _volume(self):
        name = f"claim-{self.rng.randrange(4)}"
        if name not in self.objects[CLAIMS]:
            about = {"name": name, "namespace": "shop", "annotations": {}}
            modes = ["ReadWriteOncePod" if name == "claim-0" else "ReadWriteMany"]
            self.put(CLAIMS, {"metadata": about, "spec": {"storageClassName": "late", "accessModes": modes}})
        return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}

    def add_pod_with_volume(self):
        self._submit(self._name("v"), **self._volume())

    def add_bound_pod(self):
        scheduler = self.rng.choice(["hindcast", "other"])
        self._submit(self._name("late-"), nodeName=self.rng.choice("abc"), schedulerName=scheduler)

    def add_pod_that_another_binds(self):
        self._submit(name := self._name("late-"))
        self.turn(0.1, changes=None)
        self.pods[name]["spec"].setdefault("nodeName", self.rng.choice("abc"))
        self.put(PODS, self.pods[name])

    def provision(self, may_fail=True):
        for name, claim in self.objects[CLAIMS].items():
            notes = claim["metadata"]["annotations"]
            if notes.pop(SELECTED_NODE, None):
                if not may_fail or self.rng.random() < 0.7:
                    self.put(VOLUMES, {"metadata": {"name": name}, "spec": {"csi": {"driver": DRIVER}}})
                    claim["spec"]["volumeName"], notes["pv.kubernetes.io/bind-completed"] = name, "yes"
                self.put(CLAIMS, claim)

    def end_pod(self):
        if pod := self._some_pod():
            self.remove(PODS, pod["metadata"]["name"])

    def end_terminating_pods(self):
        for name in [name for name, pod in self.pods.items() if "deletionTimestamp" in pod["metadata"]]:
            self.remove(PODS, name)

    def relabel_pod(self):
        if pod := self._some_pod():
            pod["metadata"]["labels"]["tier"] = self.rng.choice(["web", "batch"])
            pod["spec"].pop("schedulingGates", None)
            self.put(PODS, pod)

    def resize_pod(self):
        if pod := self._some_pod(lambda name: not name.startswith("tg-")):
            name = pod["metadata"]["name"]
            self.resize(name, self.rng.choice(["500m", "2"]) if name.startswith("late-") else "500m")

    def change_node(self):
        name, taint = self.rng.choice("abc"), {"key": "sick", "effect": "NoSchedule"}
        spec = self.rng.choice([{}, {}, {"unschedulable": True}, {"taints": [taint]}])
        self.node(name, cpu="2", labels={HOST: name}, spec=spec)

    def remove_node(self):
        if (name := self.rng.choice("abc")) in self.objects[NODES]:
            self.remove(NODES, name)

    def step(self):
        often = [self.add_pod, self.add_gang, self.end_pod, self.end_pod, self.change_node, self.provision]
        seldom = [
            *(self.add_daemon, self.add_pod_with_volume, self.add_bound_pod, self.add_pod_that_another_binds),
            *(self.end_terminating_pods, self.relabel_pod, self.resize_pod, self.remove_node),
            *(self.reload, self.start, self.list_anew),
        ]
        self.rng.choice(often * 2 + seldom)()
        # Each collection's changes keep their order, but the watches are not ordered with each other.
        behind = self.rng.choice([PODS, NODES, CLAIMS, VOLUMES])
        self.unseen.sort(key=lambda change: change[0] is behind)
        self.turn(self.rng.random(), changes=self.rng.randrange(6))

    def finish_running_pods(self):
        for name in self.placed():
            if not name.startswith("tg-"):
                self.remove(PODS, name)

    def waiting(self):
        return {name for name, pod in self.pods.items() if pod["status"]["phase"] == "Pending"} - {
            *self.placed()
        }


@pytest.mark.parametrize("seed", range(12))
def test_no_node_is_overcommitted_and_no_pod_is_stranded(seed):
    cluster = RandomCluster(seed).start()
    for _ in range(80):
        cluster.step()
    cluster.interfere = lambda write: None
    for name in "abc":
        cluster.node(name, cpu="4", labels={HOST: name})
    for _ in range(8):
        cluster.turn(10)

    partition, history = cluster.history.state.partitions["default"], cluster.history
    counted = [*(pod for pod in partition.pods.values() if pod.phase == "allocated")]
    bound = {pod.spec.pod: pod.node for pod in counted} | {
        each.spec.pod: each.spec.node for each in partition.charges.values() if each.spec.foreign
    }
    assert cluster.placed().items() <= bound.items()
    explained = {row.pod: row.reason for row in waiting_pods(ExplainContext(history, history.violations()))}
    assert explained.keys() == cluster.waiting()
    assert not {"unknown", "its_turn"} & {*explained.values()}

    for pod in cluster.pods.values():
        if pod["spec"].pop("schedulingGates", None):
            cluster.put(PODS, pod)
    for _ in range(200):
        if not (cluster.waiting() or cluster.placed()):
            break
        cluster.provision(may_fail=False)
        cluster.finish_running_pods()
        cluster.turn(5)
    cluster.run(1)
    assert (cluster.waiting(), cluster.placed(), partition.pods, partition.charges) == (set(), {}, {}, {})
    assert history.state.cluster.pods == {}
    cluster.assert_sound()
