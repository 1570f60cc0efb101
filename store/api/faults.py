"""List the fault models."""

from msgspec import Struct

from hindcast.core.faults import known_faults


class FaultModel(Struct, frozen=True):
    id: str
    title: str
    mechanism: str
    symptoms: str
    affected: str
    fixed: str | None  # None if no release is known to fix it


def faults() -> list[FaultModel]:
    """Each is our model of a known bug, and not the original code."""
    return [
        FaultModel(*(getattr(fault, name) for name in FaultModel.__struct_fields__))
        for fault in known_faults().values()
    ]
