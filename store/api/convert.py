"""Turning workload traces into a scenario."""

from collections.abc import Iterable

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.text.input_limits import MIB
from hindcast.core.workloads.traces.formats import read_trace
from hindcast.core.workloads.traces.workload import TraceWorkload, plan
from hindcast.store.files.outputs import STDOUT, require_writable, write_scenario
from hindcast.store.files.reading import FilePath, display_name, one_or_more, read_text

MAX_TRACE_CHARS = 256 * MIB


class TraceFile(Struct, frozen=True):
    path: str
    format: str


class Converted(Struct, frozen=True):
    files: list[TraceFile]
    requests: int
    nodes: int
    jobs: int
    pods: int
    queues: list[str]
    warnings: list[str]


def convert(
    files: FilePath | Iterable[FilePath],
    out: FilePath,
    *,
    nodes: int | None = None,
    jobs: int | None = None,
    speedup: float = 1,
) -> Converted:
    """Write the scenario of an Alibaba GPU trace or of Scheduler Load Simulator files.

    `nodes` keeps a sample of that many, `jobs` keeps the earliest, and `speedup` divides arrival
    times while run times stay. Nothing is written unless every file is read.
    """
    for option, value in (("nodes", nodes), ("jobs", jobs), ("speedup", speedup)):
        if value is not None and not value >= 1:
            raise InputError(f"{option} must be 1 or more, not {value}")
    paths = one_or_more(files)
    if out != STDOUT:
        require_writable(out, "scenario")
    workload = TraceWorkload()
    read = [
        TraceFile(display_name(p), read_trace(read_text(p, MAX_TRACE_CHARS), display_name(p), workload))
        for p in paths
    ]
    chosen = plan(workload, nodes=nodes, jobs=jobs, speedup=speedup)
    requests = write_scenario(out, chosen.requests())
    pods = sum(len(job.pods) for job in chosen.jobs)
    return Converted(
        read, requests, len(chosen.nodes), len(chosen.jobs), pods, chosen.queues(), chosen.warnings
    )
