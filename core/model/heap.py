"""A heap for deadlines that can be cancelled."""

import heapq
from collections.abc import Callable
from typing import Any, TypeVar

Deadline = TypeVar("Deadline", bound=tuple[Any, ...])

_SLACK = 64


class PrunedHeap(list[Deadline]):
    """A cancelled entry stays in a heap until it reaches the top, which one long-lived entry can put off
    for ever. So this drops all cancelled entries whenever it has doubled in size. Pop with `heapq`.
    """

    def __init__(self, is_current: Callable[[Deadline], bool]) -> None:
        self.is_current = is_current
        self._prune_at = _SLACK

    def push(self, entry: Deadline) -> None:
        if len(self) >= self._prune_at:
            self[:] = filter(self.is_current, self)
            heapq.heapify(self)
            self._prune_at = 2 * len(self) + _SLACK
        heapq.heappush(self, entry)

    def first(self) -> Deadline | None:
        """The earliest entry that is not cancelled, which is then at the top."""
        while self:
            if self.is_current(self[0]):
                return self[0]
            heapq.heappop(self)
        return None
