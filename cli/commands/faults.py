from typing import Annotated

import typer

from hindcast.cli.options import JsonOption
from hindcast.cli.output import print_facts, print_json, say, suggest


def command(
    catalogue: Annotated[
        bool, typer.Option("--catalogue", help="List every bug that diagnose knows, with a model or without.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the known bugs that --fault can switch on.

    Each is our model of the bug, and not the original code.

    \b
    Examples:
      hindcast faults
      hindcast faults --catalogue --json
    """
    from hindcast.store.api.faults import faults

    listed = faults(catalogue=catalogue)
    if as_json:
        return print_json(listed)
    for fault in listed:
        say(f"{fault.id}  {fault.title}{'' if fault.modelled else ' (no model)'}", bold=True)
        print_facts(
            ("Mechanism", fault.mechanism),
            ("Symptoms", fault.symptoms),
            ("Affected", fault.affected),
            ("Fixed in", ", ".join(fault.fixed_in) or "no known release"),
            ("Until then", fault.meanwhile),
            ("Ticket", fault.link or "none is known"),
        )
        say()
    say("Each fault is our model of the bug, and not the original code.")
    if not catalogue:
        suggest(("Which bugs are known only by their symptoms?", "hindcast faults --catalogue"))
