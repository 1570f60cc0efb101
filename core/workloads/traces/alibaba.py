"""Alibaba's GPU cluster trace of 2023: a CSV file of nodes and one of pods.

Each pod is an application of its own, in the queue named after its `qos`. It is asked for at its creation,
and lasts from when it was scheduled until its deletion. Its `gpu_spec` selects on the nodes' `model`.
"""

from hindcast.core.errors import InputError
from hindcast.core.model.events.requests import AddApp, AddNode, Ask, NodeSelector
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.text.input_limits import MIB
from hindcast.core.workloads.traces.table import Row, Table
from hindcast.core.workloads.traces.workload import TraceJob, TracePod, TraceWorkload, queue_path

GPU = "gpu_milli"  # pods share GPUs, so they are counted in thousandths

_NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu", "model")
_POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "creation_time", "deletion_time")
_OPTIONAL_POD_COLUMNS = ("gpu_spec", "qos", "scheduled_time")
COLUMNS = (*_NODE_COLUMNS, *_POD_COLUMNS)

_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")  # how data tools write an empty cell


def read_alibaba(table: Table, workload: TraceWorkload) -> str:
    """Returns the name of the format."""
    if {"sn", "model"}.intersection(table.columns):
        for row in table.rows(_NODE_COLUMNS[:-1], _NODE_COLUMNS[-1:]):
            attributes = {"model": model} if (model := _optional(row, "model")) else {}
            node = AddNode(row.name("sn"), _resources(row, 1000 * row.whole("gpu")), attributes)
            workload.add_node(node, row.where)
        return "alibaba-nodes"
    for row in table.rows(_POD_COLUMNS, _OPTIONAL_POD_COLUMNS):
        workload.add_job(_job(row), row.where)
    return "alibaba-pods"


def _job(row: Row) -> TraceJob:
    name, created, deleted = row.name("name"), row.whole("creation_time"), row.whole("deletion_time")
    started = row.whole("scheduled_time") if _optional(row, "scheduled_time") else created
    if deleted < max(created, started):
        raise InputError(f"{row.where}: deletion_time {deleted} is before {max(created, started)}, its start")
    models = tuple(dict.fromkeys(filter(None, map(str.strip, _optional(row, "gpu_spec").split("|")))))
    selector: NodeSelector | None = {"model": models} if models else None
    resources = _resources(row, row.whole("num_gpu") * row.whole("gpu_milli"))
    ask = Ask(name, name, resources, node_selector=selector, duration=deleted - started)
    app = AddApp(name, queue_path(_optional(row, "qos") or "default", row.where))
    return TraceJob(created * SECOND_NS, app, [TracePod(0, ask)])


def _resources(row: Row, gpu_milli: int) -> Quantities:
    quantities = {"vcore": row.whole("cpu_milli"), "memory": row.whole("memory_mib") * MIB, GPU: gpu_milli}
    return {name: value for name, value in quantities.items() if value}


def _optional(row: Row, column: str) -> str:
    cell = row.text(column)
    return "" if cell.lower() in _MISSING else cell
