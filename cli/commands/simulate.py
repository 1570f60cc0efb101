from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hindcast.cli.options import DaskOption, FaultOption, JsonOption, WorkersOption
from hindcast.cli.output import print_json, say, suggest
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

    Exits 1 if a workload fails a check or crashes Hindcast's scheduler, and prints the fewest requests
    that still do.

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
        _show(result, out, first_seed + seeds)
    raise typer.Exit(1 if result.findings else 0)


def _show(result: "Simulated", out: Path | None, next_seed: int) -> None:
    from hindcast.core.forensics.findings import what_is_wrong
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
    steps = []
    for finding in result.findings:
        others = len(finding.seeds) - 1
        problem = (
            what_is_wrong(finding.violation) if finding.violation else f"{finding.kind}: {finding.message}"
        )
        say()
        say(f"Seed {finding.seed}{f' and {others:,} more' if others else ''}: {problem}", bold=True)
        for line in (finding.traceback or "").splitlines():
            say(f"  {line}")
        say(f"Cut down to {plural(len(finding.scenario), 'request')}:")
        for request in finding.scenario:
            say(f"  {request_line(request)}")
        if out and finding is result.findings[0]:
            steps.append(
                (
                    f"Run seed {finding.seed}'s requests into a log:",
                    command_line("run", out, "--log", "finding.db", *options),
                )
            )
        else:
            again = ("--first-seed", finding.seed, "--seeds", 1, *options, "--out", "finding.jsonl")
            steps.append((f"Save seed {finding.seed}'s requests:", command_line("simulate", *again)))
    if not failed:
        more = ("--first-seed", next_seed, "--seeds", 10 * result.seeds, *options)
        steps.append(("Try more workloads:", command_line("simulate", *more)))
    suggest(*steps)
