"""Figures and lists as parts of sentences."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from hindcast.core.model.resources import Amount, Quantities, Units
from hindcast.core.model.state import Pod
from hindcast.core.text.wording import figure, plural, quantities, quantity

MOST_NAMED = 3
_RELEASES = {
    "STOPPED_BY_RM": "stopped",
    "TIMEOUT": "timed out",
    "PREEMPTED_BY_SCHEDULER": "preempted",
    "PLACEHOLDER_REPLACED": "replaced by a real pod",
    "SCHEDULING_FAILED_ON_RM": "binding failed",
}


def joined(parts: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def some(names: Collection[str]) -> str:
    """`a, b, c and 40 more`."""
    first = list(islice(names, MOST_NAMED))
    return joined([*first, f"{len(names) - MOST_NAMED:,} more"] if len(names) > MOST_NAMED else first)


def release_reason(termination: str) -> str:
    return _RELEASES.get(termination, "no reason given")


def shortfall(pod: Pod, room: Amount, types: Iterable[str] | None = None) -> Quantities:
    """What is missing for the pod to fit, among the given types or else all that it asks for."""
    units, asked = pod.app.partition.units, pod.spec.resources
    missing = {
        name: asked[name] - units.get(room, name) for name in sorted(types or asked) if asked.get(name, 0) > 0
    }
    return {name: amount for name, amount in missing.items() if amount > 0}


def part(units: Units, amount: Amount, types: Iterable[str]) -> Quantities:
    return {name: units.get(amount, name) for name in types}


def spelled(amounts: Quantities) -> str:
    """Unlike `quantities`, it keeps zeros."""
    return ", ".join(quantity(name, amount) for name, amount in sorted(amounts.items()))


def out_of(used: Quantities, limit: Quantities) -> str:
    """`3 of 8 vcore`, for each type of the limit."""
    return ", ".join(
        f"{figure(name, used.get(name, 0))} of {quantity(name, amount)}"
        for name, amount in sorted(limit.items())
    )


def unconfirmed(pods: Iterable[Pod], short: Quantities) -> list[str]:
    """What the releases under way among the pods would do for a shortfall."""
    leaving = [pod for pod in pods if pod.releasing not in (None, "PLACEHOLDER_REPLACED")]
    freed = {name: sum(pod.spec.resources.get(name, 0) for pod in leaving) for name in short}
    if not any(freed.values()):
        return []
    enough = "which is enough" if all(freed[name] >= short[name] for name in short) else "which is not enough"
    return [
        (
            f"The resource manager has yet to confirm {plural(len(leaving), 'release')} "
            f"({some([pod.key for pod in leaving])}). That will free {quantities(freed)}, {enough}."
        )
    ]
