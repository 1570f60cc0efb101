"""Keeping a period of a log that is written for months."""

import gc
import re
import time

from hindcast.core.errors import InputError
from hindcast.core.model.resources import SECOND_NS
from hindcast.store.log import snapshots
from hindcast.store.log.recorder import Recorder

_UNIT_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_PERIOD = re.compile(rf"\s*([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?)\s*({'|'.join(_UNIT_S)})\s*")
_LONGEST_BETWEEN_CUTS_NS = 600 * SECOND_NS  # the writer pauses for each, longer the more it has to delete
_LONGEST_BETWEEN_SWEEPS_NS = 86400 * SECOND_NS


class Retention:
    """Its writer calls `apply` after each flush. That costs nothing until a tenth more than the period is held."""

    def __init__(self, period: str) -> None:
        """`period` is as users type it after `--keep`."""
        found = _PERIOD.fullmatch(period)
        self._period_ns = int(float(found[1]) * _UNIT_S[found[2]] * SECOND_NS) if found else 0
        if self._period_ns < SECOND_NS:
            raise InputError(f"--keep {period}: give a period of a second or more, such as 90m, 12h or 30d.")
        self._cut_due_ns = self._sweep_due_ns = 0

    def apply(self, recorder: Recorder) -> None:
        """Call it between steps. After a `LogError`, recover the recorder as after a failed flush."""
        # By the log's own time, so that a scheduler which has fallen silent keeps its last period. But a
        # record that is dated far ahead must not make all the others look old.
        now_ns = min(recorder.history.state.now_ns, time.time_ns())
        if now_ns < self._cut_due_ns:
            return
        self._cut_due_ns = now_ns + min(self._period_ns // 10, _LONGEST_BETWEEN_CUTS_NS)
        recorder.flush()
        log = recorder.log
        if not log.first_idx <= (last_old := log.last_by(now_ns - self._period_ns - 1)) < log.last_idx:
            return
        if _prune(recorder, log.step_bounds(last_old + 1)[0] - 1) and now_ns >= self._sweep_due_ns:
            self._sweep_due_ns = now_ns + min(self._period_ns, _LONGEST_BETWEEN_SWEEPS_NS)
            recorder.sweep()


def _prune(recorder: Recorder, cut: int) -> bool:
    """A large state is cut only where it has a snapshot, since folding a second one would triple the memory."""
    log = recorder.log
    is_large = snapshots.events_apart(recorder.history) > snapshots.LEAST_EVENTS_APART
    if (cut := log.snapshot_before(cut) if is_large else cut) < log.first_idx:
        return False
    if is_large and (data := snapshots.read(log.database, cut)):
        recorder.prune_to_snapshot(cut, data)
    else:
        recorder.prune(log.history_at(cut))
        gc.collect()  # a history is full of cycles, and our commands seldom collect
    return True
