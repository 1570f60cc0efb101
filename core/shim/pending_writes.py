"""The writes that are wanted now. Each is repeated until the cluster is seen to have changed."""

import heapq
from dataclasses import dataclass
from itertools import count

from hindcast.core.model.resources import SECOND_NS
from hindcast.core.shim.writes import Answer, Write

LONGEST_BACKOFF_NS = 30 * SECOND_NS
_CONFIRMATION_NS = 60 * SECOND_NS  # how long a watch is given to show what has succeeded


def backoff_ns(failures: int) -> int:
    return min(SECOND_NS << min(failures - 1, 16), LONGEST_BACKOFF_NS)


@dataclass(slots=True)
class Attempt:
    write: Write
    failures: int = 0
    done: bool = False


class PendingWrites:
    def __init__(self) -> None:
        self._attempts: dict[str, Attempt] = {}
        self._new: list[Write] = []
        self._retries: list[tuple[int, int, Write]] = []
        self._order = count()

    def want(self, subject: str, write: Write | None) -> None:
        """In place of whatever was wanted for this subject."""
        if write is None:
            self._attempts.pop(subject, None)
        elif (known := self._attempts.get(subject)) is None or known.write != write:
            self._attempts[subject] = Attempt(write)
            self._new.append(write)

    def attempt(self, subject: str) -> Attempt | None:
        return self._attempts.get(subject)

    def is_wanted(self, write: Write) -> bool:
        """Any thread may ask."""
        known = self._attempts.get(write.subject)
        return known is not None and known.write is write

    def answered(self, answer: Answer, now_ns: int) -> Attempt | None:
        """None if the write is no longer wanted."""
        if not self.is_wanted(answer.write):
            return None
        attempt = self._attempts[answer.write.subject]
        attempt.done = answer.outcome == "done"
        attempt.failures += not attempt.done
        delay_ns = (
            _CONFIRMATION_NS if attempt.done else max(backoff_ns(attempt.failures), answer.retry_after_ns)
        )
        heapq.heappush(self._retries, (now_ns + delay_ns, next(self._order), answer.write))
        return attempt

    def take_due(self, now_ns: int) -> list[Write]:
        """Each must be answered before it is due again."""
        due, self._new = self._new, []
        while self._retries and self._retries[0][0] <= now_ns:
            due.append(heapq.heappop(self._retries)[2])
        return [write for write in due if self.is_wanted(write)]
