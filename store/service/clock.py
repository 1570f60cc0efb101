"""The real clock, as the times that a live scheduler logs."""

import time

from hindcast.core.model.resources import SECOND_NS

_YEAR_2000_NS = 946_684_800 * SECOND_NS


class Clock:
    """Unix time, but never going back: when the system's clock is set back, this one runs on.

    A log that a scenario began is on a virtual clock from 0. It goes on from where it ended, since a
    leap of decades would expire everything in it.
    """

    def __init__(self, log_end_ns: int | None) -> None:
        self.is_virtual = log_end_ns is not None and log_end_ns < _YEAR_2000_NS
        self._last_ns = log_end_ns or 0
        self._offset_ns = self._last_ns - time.monotonic_ns()

    def now_ns(self) -> int:
        running_ns = time.monotonic_ns() + self._offset_ns
        return running_ns if self.is_virtual else max(running_ns, time.time_ns())

    def tick_ns(self) -> int:
        """Now, and later than every earlier tick: a re-run tells batches apart by their times."""
        self._last_ns = max(self.now_ns(), self._last_ns + 1)
        self._offset_ns = max(self._offset_ns, self._last_ns - time.monotonic_ns())
        return self._last_ns
