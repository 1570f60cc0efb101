"""Sorting the events that carry a name into objects: by kind, by partition, and by each use of the name."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from hindcast.core.explain.answers import Kind

BIRTHS = {"pod": "ask_added", "application": "app_added", "node": "node_added"}


class Mention(NamedTuple):
    """As much of an event as it takes to decide whether to tell it."""

    idx: int
    step: int
    type: str
    is_request: bool
    partition: str
    app: str
    node: str
    key: str


@dataclass(slots=True)
class Life:
    kind: Kind
    name: str
    partition: str
    mentions: list[Mention] = field(default_factory=list)
    born: bool = False  # its arrival is in the log

    @property
    def first_idx(self) -> int:
        return self.mentions[0].idx

    @property
    def last_idx(self) -> int:
        return self.mentions[-1].idx


def lives_of(kind: Kind, name: str, mentions: Iterable[Mention]) -> list[Life]:
    """In the order of their beginnings."""
    lives: list[Life] = []
    current: dict[str, Life] = {}
    for mention in mentions:
        life, is_birth = current.get(mention.partition), mention.type == BIRTHS.get(kind)
        if life is None or (is_birth and life.born):
            earlier, life = life, Life(kind, name, mention.partition)
            current[mention.partition] = life
            lives.append(life)
            # The request that this event answers belongs with it.
            if earlier and earlier.mentions[-1].is_request and earlier.mentions[-1].step == mention.step:
                life.mentions.append(earlier.mentions.pop())
        life.born |= is_birth
        life.mentions.append(mention)
    return lives
