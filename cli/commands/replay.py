from typing import Annotated

import typer

from hindcast.cli.options import ConfigOption, FaultOption, JsonOption, LogArgument, ToOption
from hindcast.cli.output import print_json, say, suggest, verdict_exit
from hindcast.cli.progress import progress_bar
from hindcast.core.errors import InputError


def command(
    log: LogArgument,
    to: ToOption = None,
    coverage: Annotated[
        bool, typer.Option("--coverage", help="List what was checked and what was not, with every gap.")
    ] = False,
    decide_again: Annotated[
        bool,
        typer.Option(
            "--rerun", help="Schedule the same work on Hindcast's model, and show where it differs."
        ),
    ] = False,
    fault: FaultOption = None,
    no_faults: Annotated[
        bool, typer.Option("--no-faults", help="Re-run without the bugs that --fault had switched on.")
    ] = False,
    config: ConfigOption = None,
    out: Annotated[
        str | None, typer.Option("--out", metavar="LOG2", help="Keep the re-run as a log.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Go through the whole log, and list every leak or other fault.

    After each event it compares the scheduler's totals with a recount of its pods, trusting nothing but the
    events. Exits 1 if a violation is proven, even one that later came right, or if a re-run decides
    differently; otherwise 3 if the log is unfinished.
    --fault, --no-faults, --config and --out go with --rerun.

    \b
    Examples:
      hindcast replay incident.db --to 2026-12-25T10:41:00Z
      hindcast replay race.db --rerun --no-faults
    """
    if fault and no_faults:
        raise InputError("--fault and --no-faults contradict each other")
    if coverage and decide_again:
        raise InputError("--coverage is about the log itself, so it does not go with --rerun")
    if not decide_again:
        from hindcast.cli.display.findings import show_replay
        from hindcast.store.api.replay import replay
        from hindcast.store.log.reader import open_log

        if fault or no_faults or config or out:
            raise InputError("--fault, --no-faults, --config and --out need --rerun")
        with open_log(log) as opened:
            with progress_bar() as progress:
                folded = replay(opened, to=to, progress=progress)
            print_json(folded) if as_json else show_replay(folded, opened, coverage)
        raise verdict_exit(any(v.certainty == "proven" for v in folded.violations), folded.unfinished)

    from hindcast.cli.display.divergence import (
        show_agreement,
        show_assumptions,
        show_divergence,
        show_violations,
    )
    from hindcast.cli.display.next_steps import to_browse
    from hindcast.store.api.rerun import rerun
    from hindcast.store.log.location import display

    with progress_bar() as progress:
        faults = () if no_faults else fault or None
        result = rerun(log, to=to, faults=faults, config=config, out=out, progress=progress)
    if as_json:
        print_json(result)
    else:
        show_divergence(result.divergence, ("in the log", "in the re-run"))
        show_agreement(result.agreement)
        show_violations(result.violations, "in the re-run")
        show_assumptions(result.assumptions)
        say(
            f"The re-run is Hindcast's model with {', '.join(result.faults) or 'no bug switched on'}, not YuniKorn's code."
        )
        if out:
            suggest(to_browse(display(out)))
    proven = any(v.certainty == "proven" for v in result.violations)
    raise verdict_exit(proven or result.divergence is not None, result.unfinished)
