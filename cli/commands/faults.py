import textwrap

from hindcast.cli.options import JsonOption
from hindcast.cli.output import print_json, say

_WIDTH = 100


def command(as_json: JsonOption = False) -> None:
    """List the known bugs that --fault can switch on.

    Each is our model of the bug, and not the original code.

    \b
    Example:
      hindcast faults --json
    """
    from hindcast.store.api.faults import faults

    if as_json:
        return print_json(faults())
    for fault in faults():
        say(f"{fault.id}  {fault.title}", bold=True)
        facts = {
            "Mechanism": fault.mechanism,
            "Symptoms": fault.symptoms,
            "Affected": fault.affected,
            "Fixed in": fault.fixed or "no known release",
        }
        for label, text in facts.items():
            for line in textwrap.wrap(
                text, _WIDTH, initial_indent=f"  {label:11}", subsequent_indent=" " * 13
            ):
                say(line)
        say()
    say("Each fault is our model of the bug, and not the original code.")
