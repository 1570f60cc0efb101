"""The signs that violations show: the rule that one breaks, or `BOOK high` or `BOOK low` for a wrong total."""

from collections.abc import Collection, Iterable

from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import KINDS

RULES = {
    "orphan": "A node lists an allocation that no application holds there.",
    "unlisted": "An application holds an allocation that its node does not list.",
    "misfit": "A pod was ended or changed twice, or after it had gone.",
    "holdings": "An application that is ending still holds a pod.",
    "partial-gang": "A gang turned Running with members missing.",
    "no-way-out": "An application is in a state that nothing will end.",
    "never-asked": "An application stays New, because its pods never reached the scheduler.",
    "stranded-swap": "A gang member waits for a placeholder that has gone.",
    "invalid": "A pod was placed against a limit, or on a node that could not take it.",
    "half-applied": "A queue refused a placement that had passed every check.",
    "unplaced": "A pod waits although it fits.",
    "unreserved": "A pod waits without the reservation or preemption that it is due.",
    "shut-out": "An old reservation of lower priority keeps a pod from preempting.",
    "empty-holds-slot": "An application that has long been empty still holds a slot.",
    "disputed": "The scheduler holds room for a pod that has ended, or that runs elsewhere.",
    "unbound": "The scheduler holds room for a pod that was never bound.",
    "uncounted": "A running pod has no allocation.",
    "uncounted-foreign": "Another scheduler's pod is not counted on its node.",
    "two-applications": "One pod is counted in two applications.",
    "node-sum": "A node's allocated, occupied and available do not add up to its capacity.",
    "occupied": "A node's total of other schedulers' pods differs from those that run there.",
}
_OWNERS = {"app": "An application", "partition": "The partition"}
_TOTALS = {
    "allocated": "allocated total",
    "occupied": "total of other schedulers' pods",
    "pending": "pending total",
    "preempting": "total being preempted",
    "placeholder": "placeholder total",
    "slots": "count of starting applications",
    "unreplaced": "count of placeholders still to be replaced",
    "running": "count of running applications",
}
SYMPTOMS = frozenset({*RULES, *(f"{kind} {side}" for kind in KINDS for side in ("high", "low"))})


def symptoms_of(violations: Iterable[Violation]) -> list[str]:
    found: list[str] = []
    for violation in violations:
        if violation.excess:
            found += (f"{violation.book} {'high' if n > 0 else 'low'}" for n in violation.excess.values())
        else:
            found.append(violation.rule)
    return list(dict.fromkeys(found))


def is_checked(symptom: str, checked_books: Collection[str]) -> bool:
    """Whether the symptom would have been found, had it been there."""
    return symptom.partition(" ")[0] in checked_books


def describe_symptom(symptom: str, present: bool | None) -> str:
    kind, _, side = symptom.partition(" ")
    if not side:
        return RULES.get(symptom, f"The rule `{symptom}` is broken.")
    scope, _, book = kind.partition(".")
    total = f"{_OWNERS.get(scope, f'A {scope}')}'s {_TOTALS.get(book, f'count of {book}')}"
    if present is None:
        return f"{total} may be too {side}, but no source reports it."
    return f"{total} is {'too' if present else 'not too'} {side}."
