"""YuniKorn's health check, answered by our invariants."""

from collections import defaultdict
from collections.abc import Iterable

from hindcast.core.invariants.violations import Violation
from hindcast.core.text.wording import plural
from hindcast.core.yunikorn.rest.fields import Json

_MOST_NAMED = 20
# By invariant, or by rule for `references`. The first three have the names that alerts already look for.
_CHECKS = {
    "totals": ("Consistency of data", "Every total equals a recount of what is behind it"),
    "orphan": ("Orphan allocation on node check", "An application holds each allocation that a node lists"),
    "unlisted": ("Orphan allocation on app check", "A node lists each allocation that an application holds"),
    "lifecycle": ("Lifecycle check", "Each ask, allocation and reservation ends once"),
    "app-state": ("Application state check", "Each application's state fits what it holds"),
    "commit": ("Commit check", "Each decision was valid when it was committed"),
    "pods": ("Pod check", "The allocations are the pods that really run"),
    "stuck": ("Stuck check", "Each waiting state has something that will end it"),
    "idle": ("Idle check", "An ask that fits is placed"),
    "starved": ("Starvation check", "An ask that could reserve a node does"),
}


def health(violations: Iterable[Violation]) -> Json:
    """Only a violation that is proven and still open fails a check."""
    failures = defaultdict(list)
    for violation in violations:
        if violation.healed_idx is None and violation.certainty == "proven":
            failures[violation.rule if violation.invariant == "references" else violation.invariant].append(
                violation
            )
    checks = [
        {
            "Name": name,
            "Succeeded": check not in failures,
            "Description": description,
            "DiagnosisMessage": _diagnosis(failures.get(check, [])),
        }
        for check, (name, description) in _CHECKS.items()
    ]
    return {"Healthy": not failures, "HealthChecks": checks}


def _diagnosis(violations: list[Violation]) -> str:
    named = [f"{violation.message} (event {violation.idx})" for violation in violations[:_MOST_NAMED]]
    return "; ".join([plural(len(violations), "open violation"), *named])
