"""A re-run or a comparison, for a person."""

from collections.abc import Sequence

from hindcast.cli.display.findings import show_findings
from hindcast.cli.output import heading, print_columns, say
from hindcast.core.forensics.findings import findings
from hindcast.core.forensics.narration import narrate
from hindcast.core.invariants.violations import Violation
from hindcast.core.replay.derivation.agreement import Agreement
from hindcast.core.text.times import moment
from hindcast.core.text.wording import plural
from hindcast.store.forensics.divergence import Decided, Divergence


def show_divergence(divergence: Divergence | None, labels: tuple[str, str]) -> None:
    if divergence is None:
        return say("No divergence: the decisions are the same.", bold=True, color="green")
    say(f"First different decision: event {divergence.idx}", bold=True, color="red")
    sides = zip(labels, (divergence.recorded, divergence.decided), strict=True)
    print_columns((), [(label, *_columns(side)) for label, side in sides], indent=2)


def _columns(side: Decided | None) -> tuple[str, str, str]:
    if side is None:
        return "", "", "nothing more"
    return f"event {side.idx}", moment(side.at_ns), f"{side.body['type']} {narrate(side.body)}"


def show_agreement(agreement: Agreement | None) -> None:
    if agreement is None:
        return
    heading("Pods placed")
    rows = [
        (agreement.same_node, "by both, on the same node"),
        (agreement.other_node, "by both, on different nodes"),
        (agreement.only_recorded, "only in the log"),
        (agreement.only_decided, "only in the re-run"),
    ]
    print_columns((), rows, indent=2)
    say("  A different node is no sign of a bug: the choice turns on timing and on checks that no log")
    say("  holds, and one such choice moves the rest. To test a known bug, use `hindcast diagnose`.")


def show_assumptions(assumptions: Sequence[str]) -> None:
    if assumptions:
        heading("An imported log does not hold the scheduler's requests, so they were worked out, assuming:")
        for assumption in assumptions:
            say(f"  {assumption}")


def show_violations(violations: Sequence[Violation], where: str) -> None:
    found = findings(violations)
    heading(f"{plural(len(found), 'finding')} {where}" if found else f"No violation {where}.")
    if found:
        show_findings(found, names={})
