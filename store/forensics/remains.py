"""Two ways to read a pruned log from its very beginning. On any other log, both give just its records."""

from collections.abc import Iterator
from itertools import takewhile

from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.replay.restating import restated
from hindcast.store.forensics.rows import as_record
from hindcast.store.log.reader import Log


def restated_records(log: Log, last: int | None = None) -> Iterator[Record]:
    """For a re-run: the state at the cut as events, and then all that follow."""
    yield from restated(log.base_history().state)
    yield from log.records(last=last, sources=False)


class Remains:
    """For a finding's story: the real events that were kept from before the cut, and then all that follow."""

    def __init__(self, log: Log) -> None:
        self._log, self.first_idx = log, log.first_idx

    def records(self, first: int = 1, last: int | None = None, *, sources: bool = True) -> Iterator[Record]:
        last = self._log.last_idx if last is None else last
        yield from map(as_record, self._log.events(first, min(last, self.first_idx - 1)))
        yield from self._log.records(max(first, self.first_idx), last, sources=sources)

    def step_end(self, idx: int) -> int:
        if idx >= self.first_idx:
            return self._log.resolve(idx)
        step = self._log.event(idx).step
        return max(r.idx for r in takewhile(lambda r: r.step == step, self.records(idx)))

    def history_at(self, at: int) -> History:
        """Or at the cut, if that is later."""
        return self._log.history_at(max(at, self.first_idx - 1))
