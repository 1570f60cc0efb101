"""What a YARN node's totals may hold besides the containers that are known to be on it."""

from dataclasses import dataclass, field

from msgspec import Struct

from hindcast.core.importers.yarn.source_events import SawContainerEnded
from hindcast.core.model.resources import Amount, Units
from hindcast.core.model.state import Node

_MAX_SUMS = 10_000  # with more ways than this to add up, a total could be nearly anything


class Load(Struct, frozen=True, gc=False):
    """Some containers: how many, and their size together."""

    count: int
    amount: Amount

    def __add__(self, other: "Load") -> "Load":
        return Load(self.count + other.count, self.amount + other.amount)

    def __sub__(self, other: "Load") -> "Load":
        return Load(self.count - other.count, self.amount - other.amount)


NOTHING = Load(0, 0)


class Ended(Struct):
    seen: SawContainerEnded
    load: Load
    idx: int
    overdue: bool = False  # the node has had time to let go


@dataclass(slots=True)
class NodeAccount:
    node: Node
    units: Units
    after_idx: int  # it knows the placements after this event
    hidden: Load | None  # the most that earlier ones can come to; None until a total has said
    capacity: Amount  # by its latest line; 0 if unknown
    ended: dict[str, Ended] = field(default_factory=dict)  # and not yet seen to leave the node
    orphans: dict[str, Ended] = field(default_factory=dict)
    difference: Load = NOTHING  # reported already, and blamed on no container

    @property
    def suspected(self) -> Load:
        return sum((end.load for end in self.orphans.values()), self.difference)

    def _leaving(self) -> list[Load]:
        return [end.load for end in self.ended.values() if not end.overdue]

    def _positive(self, load: Load) -> Load:
        above = {name: amount for name, amount in self.units.unpack(load.amount).items() if amount > 0}
        return Load(max(load.count, 0), self.units.pack(above))

    def explains(self, rest: Load) -> bool:
        """Whether hidden containers, and those that have just ended, can make up this much."""
        if rest == NOTHING:
            return True
        if self.hidden != NOTHING:
            return self.unexplained(rest, all_ended=True) == NOTHING
        sums = {NOTHING}
        for load in self._leaving():
            sums |= {some + load for some in sums if some.count < rest.count}
            if len(sums) > _MAX_SUMS:
                return self.explains_count(rest)
        return rest in sums

    def explains_count(self, rest: Load) -> bool:
        most = rest.count if self.hidden is None else self.hidden.count + len(self._leaving())
        return 0 <= rest.count <= most

    def unexplained(self, rest: Load, *, all_ended: bool) -> Load:
        """The difference, if the node still has all of the containers that have just ended, or none."""
        leaving = sum(self._leaving() if all_ended else (), NOTHING)
        if self.hidden == NOTHING:
            return rest - leaving
        beyond = self._positive(rest - self.hidden - leaving) if self.hidden else NOTHING
        return beyond - self._positive(NOTHING - rest)

    def only_overdue(self, rest: Load) -> str | None:
        """The container that the node has kept, if no other could be meant."""
        keys = [key for key, end in self.ended.items() if end.overdue and end.load == rest]
        return keys[0] if len(keys) == 1 and self.hidden == NOTHING else None

    def learn(self, rest: Load) -> None:
        """A total has held this much that is neither known nor suspected."""
        if rest == NOTHING:
            self.ended.clear()
        elif self.hidden != NOTHING:
            self.ended = {key: end for key, end in self.ended.items() if not end.overdue}
        self.hidden = rest - self._positive(rest - self.hidden) if self.hidden else rest
