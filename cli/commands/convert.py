from typing import Annotated

import typer

from hindcast.cli.options import JsonOption
from hindcast.cli.output import print_json, say, suggest, warn
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="The trace's node and job files.")],
    out: Annotated[str, typer.Option("--out", metavar="SCENARIO", help="Where to write; - to print it.")],
    nodes: Annotated[
        int | None, typer.Option("--nodes", metavar="N", help="Keep N nodes, in the same mix.")
    ] = None,
    jobs: Annotated[int | None, typer.Option("--jobs", metavar="N", help="Keep the first N jobs.")] = None,
    speedup: Annotated[
        float, typer.Option("--speedup", metavar="X", help="Jobs arrive X times as fast, and run as long.")
    ] = 1,
    as_json: JsonOption = False,
) -> None:
    """Turn a workload trace into a scenario.

    Reads Alibaba's GPU trace, and the files of YARN's Scheduler Load Simulator.

    \b
    Examples:
      hindcast convert openb_node_list_gpu_node.csv openb_pod_list_default.csv --nodes 20 --out gpu.jsonl
      hindcast convert sls-nodes.json sls-jobs.json --out yarn.jsonl
    """
    from hindcast.store.api.convert import convert
    from hindcast.store.files.outputs import STDOUT

    if as_json and out == STDOUT:
        raise typer.BadParameter("--json and --out - would both print to standard output")
    result = convert(files, out, nodes=nodes, jobs=jobs, speedup=speedup)
    for warning in result.warnings:
        warn(warning)
    if as_json:
        print_json(result)
    elif out != STDOUT:
        counts = [plural(result.nodes, "node"), plural(result.jobs, "job"), plural(result.pods, "pod")]
        say(f"Wrote {', '.join(counts)} and {plural(len(result.queues), 'queue')} to {out}.")
        suggest(("Schedule it:", command_line("run", out, "--log", "trace.db")))
