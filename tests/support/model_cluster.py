"""A cluster in dictionaries, with the shim scheduling on it. Its watches and writes can be delayed or lost."""

from collections import Counter
from copy import deepcopy
from datetime import datetime
from itertools import count

import msgspec
from support.kubernetes_objects import YUNIKORN, node_json, pod_json, stamp

from hindcast.core.history import History
from hindcast.core.kubernetes.objects import PodObject
from hindcast.core.kubernetes.sizes import pod_size, to_quantities
from hindcast.core.model.events.decisions import Ignored
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.replay.rerun import first_divergence, rerun
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.shim import writes as w
from hindcast.core.shim.cache import CLAIMS, COLLECTIONS, CONFIG_MAPS, NAMESPACES, NODES, PODS, Update
from hindcast.core.shim.shim import Shim

START_NS = int(datetime.fromisoformat(stamp(0)).timestamp()) * SECOND_NS


class ModelCluster:
    def __init__(self):
        self.graceful = False  # a running pod that is deleted stays until the test removes it
        self.admit = lambda spec: spec  # as an admission plugin, which may change a placeholder
        self.objects = {collection: {} for collection in COLLECTIONS}
        self.pods = self.objects[PODS]
        self.unseen = []  # changes that the watches have not delivered
        self.records, self.warnings, self.events, self.writes = [], [], [], []
        self.now_ns, self._versions = START_NS, count(1)
        # It gives an outcome in place of the server's: lost, refused or dropped.
        self.interfere = lambda write: None
        self.history, self.shim = History(), None
        self.put(NAMESPACES, {"metadata": {"name": "shop"}})

    # The cluster

    def put(self, collection, body):
        body["metadata"]["resourceVersion"] = str(next(self._versions))
        self.objects[collection][body["metadata"]["name"]] = body
        self.unseen.append((collection, deepcopy(body), False))
        return body

    def remove(self, collection, name):
        self.unseen.append((collection, self.objects[collection].pop(name), True))

    def delete(self, name):
        pod = self.pods[name]
        if self.graceful and pod["spec"].get("nodeName") and not name.startswith("tg-"):
            pod["metadata"]["deletionTimestamp"] = stamp(0)
            self.put(PODS, pod)
        else:
            self.remove(PODS, name)

    def resize(self, name, cpu):
        self.pods[name]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu
        self.put(PODS, self.pods[name])

    def node(self, name, **given):
        self.put(NODES, node_json(name, **given))

    def pod(self, name, app=None, queue=None, notes=None, **given):
        labels = {f"{YUNIKORN}{key}": value for key, value in (("app-id", app), ("queue", queue)) if value}
        meta = {"uid": f"uid-{name}-{next(self._versions)}", "labels": labels, "annotations": notes or {}}
        seconds = (self.now_ns - START_NS) // SECOND_NS
        self.put(PODS, pod_json(name, created=seconds, meta=meta | given.pop("meta", {}), **given))

    def configure(self, *queues, **more):
        root = {"name": "root", "submitacl": "*", "queues": queues}
        text = msgspec.json.encode({"partitions": [{"name": "default", "queues": [root], **more}]}).decode()
        self.put(CONFIG_MAPS, {"metadata": {"name": "yunikorn-configs"}, "data": {"queues.yaml": text}})

    def placed(self, prefix=""):
        bound = {
            name: pod["spec"].get("nodeName") for name, pod in self.pods.items() if name.startswith(prefix)
        }
        return {name: node for name, node in bound.items() if node}

    def hold(self, name):
        seen = self.history.state.cluster.pods[self.pods[name]["metadata"]["uid"]].seen
        return seen.hold, seen.detail

    def is_marked(self, name):
        return any(
            each["reason"] == "Unschedulable" for each in self.pods[name]["status"].get("conditions", ())
        )

    # The scheduler

    def start(self, history=None):
        """Also after a crash: all that it knows then is in the log."""
        self.history = history or History()
        self.history.feed(self.records)
        self.history.listeners.append(lambda step, touched: self.records.extend(step))
        self.shim = Shim(Scheduler(self.history, builtin_manager=False), "hindcast", self.warnings.append)
        return self.list_anew()

    def list_anew(self):
        self.unseen.clear()
        for collection in sorted(COLLECTIONS, key=lambda each: each is not CONFIG_MAPS):
            listed = [
                (msgspec.convert(body, collection.kind), False) for body in self.objects[collection].values()
            ]
            self.shim.update(Update(collection, listed, is_list=True))
        if self.shim.is_configured:
            self.shim.schedule(self._tick_ns, resumed=True)
        return self

    def turn(self, seconds=0.1, changes=None):
        self.now_ns += int(seconds * SECOND_NS)
        for write in self.shim.take_writes(self.now_ns):
            self.writes.append(write)
            if answer := self._answer(write):
                self.shim.answered(answer, self.now_ns)
        delivered = self.unseen[:changes]
        del self.unseen[:changes]
        for collection, body, deleted in delivered:
            self.shim.update(Update(collection, [(msgspec.convert(body, collection.kind), deleted)]))
        if self.shim.is_configured:
            self.shim.schedule(self._tick_ns)

    def run(self, seconds=3):
        for _ in range(seconds * 4):
            self.turn(0.25)
        return self

    def assert_sound(self):
        assert self.history.violations() == []
        assert [record.event for record in self.records if isinstance(record.event, Ignored)] == []
        assert first_divergence(self.records, rerun(History(), self.records)) is None

    def _tick_ns(self):
        self.now_ns += 1
        return self.now_ns

    def _answer(self, write):
        trouble, there = self.interfere(write), self.pods.get(write.pod.name)
        if isinstance(write, w.CreatePlaceholder) and there and there["status"]["phase"] == "Failed":
            return w.Answer(write, "unknown", ended_uid=there["metadata"]["uid"])
        outcome = (
            "unknown" if trouble == "dropped" else trouble if trouble == "refused" else self._apply(write)
        )
        if not isinstance(write, w.Notice):
            return w.Answer(write, "unknown" if trouble == "lost" else outcome, "the server says no")
        return None

    def _apply(self, write):
        body, pod = write.call().body, self.pods.get(write.pod.name)
        if isinstance(write, w.CreatePlaceholder):
            if pod is None:
                spec = {key: value for key, value in body["spec"].items() if value}
                self.pod(write.pod.name, meta=deepcopy(body["metadata"]), **self.admit(spec))
            return "done"
        if isinstance(write, w.PostEvent):
            self.events.append((write.pod.name, write.reason, write.note))
            return "done"
        target = self.objects[CLAIMS].get(write.claim) if isinstance(write, w.SelectNode) else pod
        version = getattr(write, "version", None)
        if (
            not pod
            or pod["metadata"]["uid"] != write.pod.uid
            or version not in (None, target["metadata"]["resourceVersion"])
        ):
            return "unknown"
        if isinstance(write, w.DeletePod | w.DeleteEndedPod):
            self.delete(write.pod.name)
        elif isinstance(write, w.SelectNode):
            target["metadata"].setdefault("annotations", {}).update(body["metadata"]["annotations"])
            self.put(CLAIMS, target)
        elif not isinstance(write, w.Bind):
            self.put(PODS, pod | {"status": pod["status"] | body["status"]})
        elif pod["spec"].get("nodeName"):
            return "unknown"
        else:
            pod["spec"]["nodeName"] = write.node
            self.put(PODS, pod)
            assert not self.excess(write.node), f"{write.node} is overcommitted"
        return "done"

    def excess(self, name):
        """A pod that the scheduler could not know of when it chose the node is named `late-...`."""
        if (node := self.objects[NODES].get(name)) is None:
            return {}
        there = (self.pods[pod] for pod, at in self.placed().items() if at == name and pod[:5] != "late-")
        pods = (pod for pod in there if pod["status"]["phase"] != "Failed")
        used = sum((Counter(pod_size(msgspec.convert(pod, PodObject))) for pod in pods), Counter())
        return used - Counter(to_quantities(node["status"]["allocatable"]))
