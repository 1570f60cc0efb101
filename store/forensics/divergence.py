"""The first difference between two histories, in the form that results give it."""

from typing import Any

from msgspec import Struct, to_builtins

from hindcast.core.model.events import Record
from hindcast.core.replay.rerun import Difference


class Decided(Struct, frozen=True):
    idx: int  # in its own history
    at_ns: int
    body: dict[str, Any]


class Divergence(Struct, frozen=True):
    """A side is None if it came to rest without deciding anything more."""

    idx: int  # in the recorded log
    recorded: Decided | None
    decided: Decided | None


def describe(difference: Difference | None) -> Divergence | None:
    def side(record: Record | None) -> Decided | None:
        return None if record is None else Decided(record.idx, record.at_ns, to_builtins(record.event))

    return (
        None
        if difference is None
        else Divergence(difference.idx, side(difference.recorded), side(difference.decided))
    )
