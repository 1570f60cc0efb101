"""The nodes, applications and pods that a random workload has requested so far.

The generator never sees the scheduler's answers, so some of these were rejected or have ended.
Requests about those are worth sending too.
"""

from collections import Counter
from itertools import count

from msgspec.structs import replace

from hindcast.core.model.events.requests import AddApp, AddNode, Ask, Foreign
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.model.tags import APP_CREATED, FORCE_CREATE, NAMESPACE, POD_CREATED
from hindcast.core.workloads.generated.choices import Feature, SeededChoices
from hindcast.core.workloads.generated.configs import DYNAMIC_PARENT, GROUPS, USERS, Configs
from hindcast.core.workloads.generated.constraints import ZONES, GeneratedConstraints

_GIB = 2**30


class GeneratedObjects:
    def __init__(self, choices: SeededChoices, configs: Configs) -> None:
        self._choices, self._configs = choices, configs
        self._serials = {kind: count(1) for kind in ("node", "app", "pod", "ph", "foreign")}
        self._largest_pod = choices.pick((1000, 2000, 4000, 6000))
        self.rules = GeneratedConstraints(choices)
        self.now_ns = 0
        self.nodes: list[AddNode] = []
        self.apps: list[AddApp] = []
        self.pods: list[Ask] = []
        self.foreign: list[Foreign] = []
        self.unreplaced: list[Ask] = []  # placeholders whose real pod has not been asked for

    def capacity(self) -> Quantities:
        choices = self._choices
        capacity = {"vcore": 1000 * choices.pick((1, 2, 4, 4, 6, 8))}
        if choices.uses(Feature.MEMORY):
            capacity["memory"] = _GIB * choices.pick((2, 4, 8))
        if choices.uses(Feature.GPUS, 0.5):
            capacity["gpu"] = choices.between(1, 2)
        return capacity

    def size(self) -> Quantities:
        choices = self._choices
        size = {"vcore": 500 * choices.between(1, self._largest_pod // 500)}
        if choices.uses(Feature.MEMORY, 0.7):
            size = ({} if choices.chance(0.1) else size) | {"memory": _GIB // 2 * choices.between(1, 5)}
        if choices.uses(Feature.GPUS, 0.15):
            size["gpu"] = 1
        return size

    def node_in(self, partition: str) -> str:
        return self._choices.pick(
            [node.node for node in self.nodes if node.partition == partition] or ["node-0"]
        )

    def new_node(self) -> AddNode:
        choices, name = self._choices, self._name("node")
        node = AddNode(
            name,
            self.capacity(),
            self.rules.node_labels(name),
            drained=choices.uses(Feature.DRAINS, 0.1),
            taints=self.rules.taints(),
            partition=choices.pick(self._configs.partitions),
        )
        self.nodes.append(node)
        return node

    def new_foreign_pod(self) -> Foreign:
        node = self._choices.pick(self.nodes)
        pod = Foreign(
            self._name("foreign"),
            node.node,
            self.size(),
            self.rules.namespace(),
            labels=self.rules.pod_labels(),
            constraints=self.rules.constraints(),
            partition=node.partition,
        )
        self.foreign.append(pod)
        return pod

    def new_app(self) -> AddApp:
        choices, queue, tags = self._choices, self._choices.pick(self._configs.leaves), {}
        if choices.uses(Feature.DYNAMIC_QUEUES, 0.4):
            queue = choices.pick(("", f"{DYNAMIC_PARENT}.one", f"{DYNAMIC_PARENT}.deep.er", f"{queue}.new"))
            quota = f'{{"resources":{{"vcore":{{"value":{1000 * choices.between(1, 4)}}}}}}}'
            namespace = {
                "namespace": choices.pick(("one", "two")),
                "namespace.resourcequota": quota,
                "namespace.resourceguaranteed": quota,
                "namespace.resourcemaxapps": "1",
            }
            tags = dict(choices.some(list(namespace.items()), 0.3))
        if choices.uses(Feature.RECOVERED_PODS, 0.1):
            queue, tags[FORCE_CREATE] = choices.pick((queue, "root.gone")), "true"
        if choices.uses(Feature.CREATION_TIMES, 0.2):
            tags[APP_CREATED] = self._earlier()
        groups = (
            tuple(choices.some(GROUPS, 0.5)) if {Feature.USER_LIMITS, Feature.ACLS} & choices.features else ()
        )
        partition = choices.pick(self.nodes).partition
        self.apps.append(
            AddApp(self._name("app"), queue, choices.pick(USERS), groups, tags, partition=partition)
        )
        return self.apps[-1]

    def new_gang(self) -> list[AddApp | Ask]:
        choices, app = self._choices, self.new_app()
        placeholders, total = [], Counter[str]()
        for group in ("workers", "driver")[: choices.between(1, 2)]:
            size = self.size()
            for _ in range(choices.between(1, 3)):
                placeholders.append(self._ask("ph", app, size, group))
                total.update(size)
        if choices.chance(0.15):
            total.update(self.size())  # a member that never comes
        self.apps[-1] = app = replace(
            app,
            placeholder_ask=dict(total),
            gang_style=choices.pick(("Soft", "Hard")),
            gang_timeout=choices.pick((3, 20, 60, 900)),
        )
        self.unreplaced += placeholders
        return [app, *placeholders]

    def new_member(self, placeholder: Ask) -> Ask:
        size = placeholder.resources if self._choices.chance(0.75) else self.size()
        return self._ask("pod", placeholder, size, placeholder.task_group)

    def new_pod(self, app: AddApp) -> Ask:
        return self._ask("pod", app, self.size(), None)

    def _ask(self, kind: str, owner: AddApp | Ask, size: Quantities, task_group: str | None) -> Ask:
        choices, partition, real = self._choices, owner.partition, kind == "pod"
        zones = choices.pick(ZONES) if choices.chance(2 / 3) else ZONES
        created = self._earlier() if choices.uses(Feature.CREATION_TIMES, 0.3) else None
        tags = {POD_CREATED: created, NAMESPACE: self.rules.namespace()}
        ask = Ask(
            owner.app,
            self._name(kind),
            size,
            priority=choices.pick((-10, 1, 10)) if choices.uses(Feature.PRIORITIES, 0.4) else 0,
            task_group=task_group,
            placeholder=not real,
            required_node=self.node_in(partition) if choices.uses(Feature.REQUIRED_NODES, 0.12) else None,
            node_selector={"zone": zones} if choices.uses(Feature.SELECTORS, 0.4) else None,
            node=self.node_in(partition) if choices.uses(Feature.RECOVERED_PODS, 0.1) else None,
            can_preempt=not choices.uses(Feature.FENCES, 0.1),
            preemptible=not choices.uses(Feature.FENCES, 0.2),
            originator=choices.uses(Feature.PRIORITIES, 0.15),
            tags={name: value for name, value in tags.items() if value} or None,
            duration=choices.pick((0, 1, 5, 30, 90)) if choices.uses(Feature.DURATIONS, 0.6 * real) else None,
            labels=self.rules.pod_labels(),
            constraints=self.rules.constraints(),
            partition=partition,
        )
        self.pods.append(ask)
        return ask

    def _earlier(self) -> str:
        return str(max(0, self.now_ns // SECOND_NS - self._choices.pick((0, 1, 40, 1000))))

    def _name(self, kind: str) -> str:
        return f"{kind}-{next(self._serials[kind])}"
