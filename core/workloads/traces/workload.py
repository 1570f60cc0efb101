"""What every trace format is read into, and the scenario that it becomes."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from hindcast.core.config import check_config
from hindcast.core.config.names import QUEUE_NAME, QUEUE_NAME_RULE, ROOT
from hindcast.core.errors import InputError
from hindcast.core.model.events.requests import AddApp, AddNode, Ask, Configure
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.suggest import quoted
from hindcast.core.text.wording import plural
from hindcast.core.workloads.scenario.checks import MAX_TIME_S, FieldError, RequestChecker
from hindcast.core.workloads.scenario.writer import Timed

MAX_PODS = 2_000_000
MAX_NODES = 100_000


class TracePod(Struct, frozen=True):
    delay_ns: int  # after its job arrives
    ask: Ask


class TraceJob(Struct, frozen=True):
    at_ns: int
    app: AddApp
    pods: list[TracePod]


class TraceWorkload:
    """The nodes and jobs of all the files. `where` is a file and line."""

    def __init__(self) -> None:
        self.nodes: list[AddNode] = []
        # Stand-ins, in this order, for when no file lists the nodes.
        self.counted_nodes: list[AddNode] = []
        self.mentioned_nodes: dict[str, AddNode] = {}
        self.jobs: list[TraceJob] = []
        self.pod_count = 0
        self._places: dict[tuple[str, str], str] = {}
        self._checker = RequestChecker()

    def add_node(self, node: AddNode, where: str) -> None:
        if len(self.nodes) >= MAX_NODES:
            raise InputError(f"{where}: more than the limit of {MAX_NODES:,} nodes")
        self._admit("node", node.node, [node], where)
        self.nodes.append(node)

    def add_job(self, job: TraceJob, where: str) -> None:
        self.check_room(len(job.pods), where)
        if job.at_ns + max((pod.delay_ns for pod in job.pods), default=0) > MAX_TIME_S * SECOND_NS:
            raise InputError(f"{where}: starts later than the limit of {MAX_TIME_S:,} seconds")
        self._admit("job", job.app.app, [job.app, *(pod.ask for pod in job.pods)], where)
        self.jobs.append(job)
        self.pod_count += len(job.pods)

    def check_room(self, pods: int, where: str) -> None:
        if self.pod_count + pods > MAX_PODS:
            raise InputError(f"{where}: more than the limit of {MAX_PODS:,} pods")

    def _admit(self, kind: str, name: str, requests: list[AddNode | AddApp | Ask], where: str) -> None:
        if first := self._places.get((kind, name)):
            raise InputError(f"{where}: the name {quoted(name)} was already used at {first}")
        self._places[kind, name] = where
        try:
            for request in requests:
                self._checker.check(request)
        except FieldError as error:
            raise InputError(f"{where}: {error}") from None


def queue_path(name: str, where: str) -> str:
    parts = name.lower().removeprefix(f"{ROOT}.").split(".")
    if not all(map(QUEUE_NAME.fullmatch, parts)) or len(parts) > 20:
        raise InputError(f"{where}: {quoted(name)} cannot name a queue; {QUEUE_NAME_RULE}")
    return ".".join([ROOT, *parts])


class Plan(Struct, frozen=True):
    """The part of a workload that goes into the scenario."""

    nodes: list[AddNode]
    jobs: list[TraceJob]
    warnings: list[str]

    def queues(self) -> list[str]:
        return sorted({job.app.queue for job in self.jobs})

    def requests(self) -> list[Timed]:
        timed: list[Timed] = [(0, Configure(_open_queues(self.queues())))]
        timed += ((0, node) for node in self.nodes)
        for job in self.jobs:
            timed.append((job.at_ns, job.app))
            timed += ((job.at_ns + pod.delay_ns, pod.ask) for pod in job.pods)
        return sorted(timed, key=lambda entry: entry[0])


def plan(workload: TraceWorkload, *, nodes: int | None, jobs: int | None, speedup: float) -> Plan:
    cluster = workload.nodes or workload.counted_nodes or list(workload.mentioned_nodes.values())
    if not workload.jobs or not cluster:
        missing = "nodes" if workload.jobs else "jobs or pods"
        raise InputError(f"the files list no {missing}; give the trace's node file and its job file together")
    cluster = _sample(cluster, nodes) if nodes else cluster
    hosts = _Hosts(cluster)
    kept: list[TraceJob] = []
    left_out: dict[str, list[str]] = {}
    for job in sorted(workload.jobs, key=lambda job: job.at_ns)[:jobs]:
        pods = []
        for pod in job.pods:
            if pod.ask.duration and any(pod.ask.resources.values()) and hosts.could_run(pod.ask):
                pods.append(pod)
            else:
                left_out.setdefault(_why_left_out(pod.ask), []).append(pod.ask.key)
        if pods:
            kept.append(TraceJob(job.at_ns if speedup == 1 else round(job.at_ns / speedup), job.app, pods))
    warnings = [
        f"left out {plural(len(keys), 'pod')} that {why}: {', '.join(keys[:3])}{', ...' * (len(keys) > 3)}"
        for why, keys in left_out.items()
    ]
    if not kept:
        raise InputError("; ".join(["no pod is left to schedule", *warnings]))
    return Plan(cluster, kept, warnings)


def _why_left_out(ask: Ask) -> str:
    if not ask.duration:
        return "ran for no time"
    return "no node could hold" if any(ask.resources.values()) else "asked for nothing"


def _sample(nodes: list[AddNode], count: int) -> list[AddNode]:
    """The largest node of each GPU model, then others evenly, so that the mix stays the same."""
    if count >= len(nodes):
        return nodes
    ranked = sorted(nodes, key=lambda node: (node.attributes.get("model", ""), sorted(node.capacity.items())))
    largest = {node.attributes["model"]: node.node for node in ranked if "model" in node.attributes}
    chosen = set(largest.values()) if len(largest) <= count else set()
    others, wanted = [node for node in ranked if node.node not in chosen], count - len(chosen)
    chosen.update(others[(2 * n + 1) * len(others) // (2 * wanted)].node for n in range(wanted))
    return [node for node in nodes if node.node in chosen]


class _Hosts:
    """Whether an ask would fit some node if that node were empty."""

    def __init__(self, nodes: list[AddNode]) -> None:
        self.kinds = list({repr((node.capacity, node.attributes)): node for node in nodes}.values())
        self.answers: dict[str, bool] = {}

    def could_run(self, ask: Ask) -> bool:
        shape = repr((ask.resources, ask.node_selector))
        if shape not in self.answers:
            self.answers[shape] = any(_fits(ask, node) for node in self.kinds)
        return self.answers[shape]


def _fits(ask: Ask, node: AddNode) -> bool:
    return all(value <= node.capacity.get(name, 0) for name, value in ask.resources.items()) and all(
        node.attributes.get(name) in ((wanted,) if isinstance(wanted, str) else wanted)
        for name, wanted in (ask.node_selector or {}).items()
    )


def _open_queues(paths: list[str]) -> str:
    """A queues.yaml with these leaves and no limits, for a what-if to start from."""
    tree: dict[str, Any] = {}
    for path in paths:
        level = tree
        for name in path.split(".")[1:]:
            level = level.setdefault(name, {})
    ancestors = {path[:dot] for path in paths for dot, character in enumerate(path) if character == "."}
    if both := ancestors.intersection(paths):
        raise InputError(f"the trace submits jobs both to {min(both)} and to a queue beneath it")
    text = "partitions:\n- name: default\n  queues:\n  - name: root\n    submitacl: '*'\n"
    text += "".join(_queue_lines(tree, "    "))
    if errors := check_config(text).errors:
        raise InputError(f"the trace's queues cannot be configured: {errors[0].message}")
    return text


def _queue_lines(children: dict[str, Any], indent: str) -> Iterator[str]:
    if children:
        yield f"{indent}queues:\n"
    for name, grandchildren in children.items():
        yield f"{indent}- name: '{name}'\n"
        yield from _queue_lines(grandchildren, indent + "  ")
