"""Pods that must be looked at again at a certain time, though nothing has changed."""

import heapq
from collections.abc import Iterator


class Reminders:
    def __init__(self) -> None:
        self._heap: list[tuple[int, str]] = []

    def add(self, due_ns: int, key: str) -> None:
        heapq.heappush(self._heap, (due_ns, key))

    def take_due(self, now_ns: int) -> Iterator[str]:
        while self._heap and self._heap[0][0] <= now_ns:
            yield heapq.heappop(self._heap)[1]
