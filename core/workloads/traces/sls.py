"""The job and topology files of YARN's Scheduler Load Simulator: JSON objects, one after another.

A job is an application. Its master is the pod `ID-am`, which lasts until the job's end, and its tasks are
`ID-1`, `ID-2` and so on. Priorities are turned round, because YARN serves low numbers first. A node's label
becomes the attribute `label.NAME`, and a job's label expression a selector on that. The simulator's Rumen and
SYNTH inputs are not read.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.model.events.requests import AddApp, AddNode, Ask, NodeSelector
from hindcast.core.model.resources import Quantities
from hindcast.core.text.input_limits import MIB, check_nesting, too_deep
from hindcast.core.text.suggest import quoted
from hindcast.core.workloads.traces.workload import MAX_NODES, TraceJob, TracePod, TraceWorkload, queue_path

# The simulator's own defaults.
_NODE_SIZE = {"memory": 10240 * MIB, "vcore": 10_000}
_CONTAINER_SIZE = {"memory": 1024 * MIB, "vcore": 1000}
_TASK_PRIORITY = 20

_UNITS = {"memory-mb": ("memory", MIB), "memory": ("memory", MIB), "vcores": ("vcore", 1000)}
_NOT_RESOURCES = {"node", "labels", "type", "host", "priority", "start.ms", "end.ms", "duration.ms"}
_NOT_RESOURCES |= {"execution.type", "allocation.id", "request.delay"}
_MS_NS = 1_000_000
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")  # so that a JSON list of them is read too


class _SlsObject(Struct, frozen=True):
    where: str
    values: dict[str, Any]

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def whole(self, key: str, default: int | None = None) -> int:
        if not self.has(key):
            if default is None:
                raise InputError(f"{self.where}: {key} is missing")
            return default
        # The simulator reads numbers from their text, so quoted ones are in use.
        if not (match := re.fullmatch(r"([0-9]{1,18})(\.0)?", text := str(self.values[key]))):
            raise InputError(f"{self.where}: {key} must be a whole number, 0 or more; found {quoted(text)}")
        return int(match[1])

    def text(self, key: str, default: str = "") -> str:
        value = self.values[key] if self.has(key) else default
        if not isinstance(value, str | int) or not str(value).isprintable():
            raise InputError(f"{self.where}: {key} must be printable text; found {quoted(str(value))}")
        return str(value).strip()

    def entries(self, key: str) -> list["_SlsObject"]:
        items = self.values.get(key)
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise InputError(f"{self.where}: {key} must be a list of objects")
        return [_SlsObject(f"{self.where}: {key}[{position}]", item) for position, item in enumerate(items)]

    def resources(self, prefix: str, default: Quantities) -> Quantities:
        quantities = dict(default)
        for key in self.values:
            if key.startswith(prefix) and (name := key.removeprefix(prefix)) not in _NOT_RESOURCES:
                resource, scale = _UNITS.get(name, (name, 1))
                quantities[resource] = self.whole(key) * scale
        return {name: value for name, value in quantities.items() if value}


def read_sls(text: str, source: str, workload: TraceWorkload) -> str:
    """Returns the name of the format."""
    jobs_before = len(workload.jobs)
    for entry in _objects(text, source):
        if entry.has("nodes"):
            _add_rack(entry, workload)
        elif entry.has("job.tasks"):
            _add_jobs(entry, workload)
        elif entry.has("num.nodes"):
            if (count := entry.whole("num.nodes")) > MAX_NODES:
                raise InputError(f"{entry.where}: more than the limit of {MAX_NODES:,} nodes")
            workload.counted_nodes = [AddNode(f"node{number}", _NODE_SIZE) for number in range(count)]
        else:
            raise InputError(
                f"{entry.where}: the object has none of 'job.tasks', 'nodes' and 'num.nodes'; "
                "of the simulator's inputs, only the SLS format is read, not Rumen or SYNTH"
            )
    return "sls-jobs" if len(workload.jobs) > jobs_before else "sls-nodes"


def _objects(text: str, source: str) -> Iterator[_SlsObject]:
    decoder, position, line, counted = json.JSONDecoder(), 0, 1, 0
    while (gap := _BETWEEN_OBJECTS.match(text, position)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            check_nesting(text[gap.end() : error.pos], f"{source}:{line}")
            cause = f"not valid JSON at column {error.colno}: {error.msg}"
            raise InputError(f"{source}:{error.lineno}: {cause}") from None
        except RecursionError:
            raise too_deep(f"{source}:{line}") from None
        except ValueError:
            raise InputError(f"{source}:{line}: a number has too many digits") from None
        # How deep the decoder can go depends on the version of Python.
        check_nesting(text[gap.end() : position], f"{source}:{line}")
        yield _SlsObject(f"{source}:{line}", value if isinstance(value, dict) else {})


def _add_rack(rack: _SlsObject, workload: TraceWorkload) -> None:
    for node in rack.entries("nodes"):
        labels = (label.partition("(")[0].strip() for label in node.text("labels").split(","))
        attributes = {f"label.{label}": "true" for label in labels if label}
        if rack.has("rack"):
            attributes["rack"] = rack.text("rack")
        workload.add_node(AddNode(node.text("node"), node.resources("", _NODE_SIZE), attributes), node.where)


def _add_jobs(job: _SlsObject, workload: TraceWorkload) -> None:
    tasks, copies, start_ms = job.entries("job.tasks"), job.whole("job.count", 1), job.whole("job.start.ms")
    workload.check_room(max(copies, 1) * (1 + sum(task.whole("count", 1) for task in tasks)), job.where)
    label = job.text("job.label.expression")
    selector: NodeSelector | None = {f"label.{label}": "true"} if label else None

    # The application master outlives its tasks, and holds the application open between them.
    pods: list[TracePod] = []
    lifetime_ms = job.whole("job.end.ms", 0) - start_ms
    for task in tasks:
        delay_ms, duration_ms = _timing(task, start_ms)
        lifetime_ms = max(lifetime_ms, delay_ms + duration_ms)
        size = task.resources("container.", _CONTAINER_SIZE)
        priority = _TASK_PRIORITY - task.whole("container.priority", _TASK_PRIORITY)  # YARN's run backwards
        ask = Ask("", "", size, priority, node_selector=selector, duration=duration_ms / 1000)
        pods += [TracePod(delay_ms * _MS_NS, ask)] * task.whole("count", 1)
        if host := task.text("container.host").rpartition("/")[2]:
            workload.mentioned_nodes.setdefault(host, AddNode(host, _NODE_SIZE))
    size, lifetime = job.resources("am.", _CONTAINER_SIZE), max(lifetime_ms, 0) / 1000
    master = Ask("", "", size, _TASK_PRIORITY, node_selector=selector, originator=True, duration=lifetime)

    name = job.text("job.id") or f"job_{len(workload.jobs)}"
    queue = queue_path(job.text("job.queue.name") or "default", job.where)
    for copy in range(copies):
        app = name if copies == 1 else f"{name}_{copy}"
        named = [
            TracePod(pod.delay_ns, replace(pod.ask, app=app, key=f"{app}-{number or 'am'}"))
            for number, pod in enumerate([TracePod(0, master), *pods])
        ]
        submission = AddApp(app, queue, job.text("job.user") or "default")
        workload.add_job(TraceJob(start_ms * _MS_NS, submission, named), job.where)


def _timing(task: _SlsObject, job_start_ms: int) -> tuple[int, int]:
    """How long after its job's start the container is asked for, and how long it runs."""
    if task.has("container.duration.ms"):
        duration_ms = task.whole("container.duration.ms")
    elif task.has("container.start.ms") and task.has("container.end.ms"):
        duration_ms = task.whole("container.end.ms") - task.whole("container.start.ms")
    else:
        raise InputError(f"{task.where}: needs container.duration.ms, or container.start.ms and .end.ms")
    if duration_ms < 0:
        raise InputError(f"{task.where}: container.end.ms is before container.start.ms")
    observed_ms = max(task.whole("container.start.ms", 0) - job_start_ms, 0)
    return task.whole("container.request.delay", observed_ms), duration_ms
