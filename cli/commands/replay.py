from typing import Annotated

import typer

from hindcast.cli.options import ConfigOption, FaultOption, JsonOption, LogArgument, ToOption
from hindcast.cli.output import print_json, say, verdict_exit
from hindcast.cli.progress import progress_bar
from hindcast.core.errors import InputError


def command(
    log: LogArgument,
    to: ToOption = None,
    decide_again: Annotated[
        bool, typer.Option("--rerun", help="Decide again from the requests, and show the first divergence.")
    ] = False,
    fault: FaultOption = None,
    no_faults: Annotated[
        bool, typer.Option("--no-faults", help="Re-run without the log's own faults.")
    ] = False,
    config: ConfigOption = None,
    out: Annotated[
        str | None, typer.Option("--out", metavar="LOG2", help="Keep the re-run as a log.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Fold the events from the first, and check every invariant.

    It checks the hash chain, and trusts no SQL view or snapshot. Exits 1 if a violation is proven, even
    one that healed, or if a re-run diverges; otherwise 3 if the log is unfinished.
    --fault, --no-faults, --config and --out go with --rerun.

    \b
    Examples:
      hindcast replay incident.db --to 2026-12-25T10:41:00Z
      hindcast replay race.db --rerun --no-faults
    """
    from hindcast.store.log.location import display

    if fault and no_faults:
        raise InputError("--fault and --no-faults contradict each other")
    if not decide_again:
        from hindcast.cli.display.findings import show_replay
        from hindcast.store.api.replay import replay

        if fault or no_faults or config or out:
            raise InputError("--fault, --no-faults, --config and --out need --rerun")
        with progress_bar() as progress:
            folded = replay(log, to=to, progress=progress)
        print_json(folded) if as_json else show_replay(folded, display(log))
        raise verdict_exit(any(v.certainty == "proven" for v in folded.violations), folded.unfinished)

    from hindcast.cli.display.divergence import (
        show_agreement,
        show_assumptions,
        show_divergence,
        show_violations,
    )
    from hindcast.store.api.rerun import rerun

    with progress_bar() as progress:
        faults = () if no_faults else fault or None
        result = rerun(log, to=to, faults=faults, config=config, out=out, progress=progress)
    if as_json:
        print_json(result)
    else:
        show_divergence(result.divergence, ("recorded", "decided"))
        show_agreement(result.agreement)
        show_violations(result.violations, "in the re-run")
        show_assumptions(result.assumptions)
        say(
            f"The re-run is Hindcast's model with {', '.join(result.faults) or 'no fault'}, not YuniKorn's code."
        )
    proven = any(v.certainty == "proven" for v in result.violations)
    raise verdict_exit(proven or result.divergence is not None, result.unfinished)
