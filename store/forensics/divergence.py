"""Where two histories part, in the form that results give it."""

from typing import Any

from msgspec import Struct, to_builtins

from hindcast.core.model.events import Record
from hindcast.core.replay.rerun import Parting


class Decided(Struct, frozen=True):
    idx: int  # in its own history
    at_ns: int
    body: dict[str, Any]


class Divergence(Struct, frozen=True):
    """A side is None if it came to rest without deciding anything more."""

    idx: int  # in the recorded log
    recorded: Decided | None
    decided: Decided | None


def describe(parting: Parting | None) -> Divergence | None:
    def side(record: Record | None) -> Decided | None:
        return None if record is None else Decided(record.idx, record.at_ns, to_builtins(record.event))

    return None if parting is None else Divergence(parting.idx, side(parting.recorded), side(parting.decided))
