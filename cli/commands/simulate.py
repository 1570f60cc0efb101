from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hindcast.cli.options import DaskOption, FaultOption, JsonOption, WorkersOption
from hindcast.cli.output import print_json, say
from hindcast.cli.progress import progress_bar
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural

if TYPE_CHECKING:
    from hindcast.store.api.simulate import Simulated


def command(
    seeds: Annotated[int, typer.Option("--seeds", metavar="N", help="How many workloads to run.")] = 100,
    first_seed: Annotated[int, typer.Option("--first-seed", metavar="SEED", help="Count from here.")] = 0,
    faults: FaultOption = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="SCENARIO", help="Write the first finding's scenario here."),
    ] = None,
    workers: WorkersOption = None,
    dask: DaskOption = None,
    as_json: JsonOption = False,
) -> None:
    """Hunt for bugs with seeded random workloads and races.

    Exits 1 if a seed breaks an invariant or crashes the scheduler, and prints its shrunk scenario.

    \b
    Examples:
      hindcast simulate --seeds 500
      hindcast simulate --seeds 500 --fault YUNIKORN-3481 --out race.jsonl
    """
    from hindcast.store.api.simulate import simulate

    with progress_bar() as progress:
        result = simulate(
            seeds,
            first_seed=first_seed,
            faults=faults or (),
            out=out,
            workers=workers,
            dask=dask,
            progress=progress,
        )
    if as_json:
        print_json(result)
    else:
        _show(result, out)
    raise typer.Exit(1 if result.findings else 0)


def _show(result: "Simulated", out: Path | None) -> None:
    from hindcast.core.workloads.scenario.writer import request_line

    failed = sum(len(finding.seeds) for finding in result.findings)
    verdict = (
        f"{failed:,} of {plural(result.seeds, 'seed')} failed"
        if failed
        else f"No finding in {plural(result.seeds, 'seed')}"
    )
    say(
        f"{verdict} ({plural(result.requests, 'request')}, {plural(result.events, 'event')}).",
        bold=True,
        color="red" if failed else "green",
    )
    options = [word for fault in result.faults for word in ("--fault", fault)]
    for finding in result.findings:
        others = len(finding.seeds) - 1
        say()
        say(f"Seed {finding.seed}{f' and {others:,} more' if others else ''}: {finding.kind}", bold=True)
        for line in (finding.message, *(finding.traceback or "").splitlines()):
            say(f"  {line}")
        say(f"Shrunk to {plural(len(finding.scenario), 'request')}:")
        for request in finding.scenario:
            say(f"  {request_line(request)}")
        if out and finding is result.findings[0]:
            say(f"To log it: {command_line('run', out, '--log', 'finding.db', *options)}")
        else:
            again = ("--first-seed", finding.seed, "--seeds", 1, *options, "--out", "finding.jsonl")
            say(f"To save it: {command_line('simulate', *again)}")
