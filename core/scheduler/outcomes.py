"""How a pass's look at one ask can end."""

from enum import Enum, auto
from typing import NamedTuple

from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.blockers import Blocker


class Proposal(NamedTuple):
    pod: Pod
    node: Node


class Done(Enum):
    """Something other than a placement was decided, on the spot."""

    GO_ON = auto()  # the pass starts again from its first ask
    CYCLE_ENDED = auto()


Outcome = Proposal | Done | Blocker
