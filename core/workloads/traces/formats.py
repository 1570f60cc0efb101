"""Telling the trace formats apart by their content."""

from hindcast.core.errors import InputError
from hindcast.core.workloads.traces import alibaba
from hindcast.core.workloads.traces.sls import read_sls
from hindcast.core.workloads.traces.table import find_table
from hindcast.core.workloads.traces.workload import TraceWorkload


def read_trace(text: str, source: str, workload: TraceWorkload) -> str:
    """Adds one file to the workload, and returns the name of its format."""
    if table := find_table(text, source, alibaba.COLUMNS):
        return alibaba.read_alibaba(table, workload)
    if text.lstrip().startswith(("{", "[")):
        return read_sls(text, source, workload)
    if text.startswith(("PK\x03\x04", "\ufffd\ufffd\x11")):
        raise InputError(f"{source}: this is a workbook or an archive; save the sheet as CSV")
    raise InputError(
        f"{source}:1: not a trace: expected a CSV header with Alibaba's columns (cpu_milli, memory_mib, ...) "
        "or the JSON of YARN's Scheduler Load Simulator"
    )
