"""List the known bugs."""

from msgspec import Struct

from hindcast.core.faults import known_faults
from hindcast.store.catalogue import known_bugs


class FaultModel(Struct, frozen=True):
    id: str
    title: str
    mechanism: str
    symptoms: str
    affected: str
    fixed: str | None  # None if no release is known to fix it
    fixed_in: list[str]  # the first release of each line that has the fix, so backports too
    commits: list[str]
    meanwhile: str  # what clears the damage
    link: str | None  # None if no ticket is known
    modelled: bool  # whether it can be switched on


def faults(*, catalogue: bool = False) -> list[FaultModel]:
    """The bugs that we have a model of, which is not the original code. With `catalogue`, all that we know."""
    models = known_faults()
    return [
        FaultModel(
            bug.id,
            bug.title,
            models[bug.id].mechanism if bug.id in models else bug.trigger,
            bug.symptoms,
            bug.affected,
            bug.first_fixed,
            list(bug.fixed),
            list(bug.commits),
            bug.advice(None).meanwhile,
            bug.link,
            bug.id in models,
        )
        for _, bug in sorted(known_bugs().items())
        if catalogue or bug.id in models
    ]
