"""The state after any step of a log in service.

Readers fold their own copy from the log. They see nothing that a crash could take back, and however
long they take, the scheduler does not wait for them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from hindcast.core.history import History
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.model.state import App
from hindcast.core.yunikorn.rest.apps import StateChange, StateLogs
from hindcast.store.log.location import Location
from hindcast.store.log.reader import At, Log
from hindcast.store.log.snapshots import LEAST_EVENTS_APART
from hindcast.store.service.shared_reader import SharedReader

_FURTHEST_FOLD = 3 * LEAST_EVENTS_APART  # beyond this, a snapshot is nearer


class CachedState:
    """A history, and what the REST API shows of its past, which is looked up only if asked for."""

    def __init__(self, history: History) -> None:
        self.history, self.state = history, history.state
        self._state_logs: dict[App, list[StateChange]] = {}
        self._changes_read_idx = self._starts_read_idx = 0
        self._started_ns: int | None = None

    def state_logs(self, log: Log) -> StateLogs:
        state = self.state
        if self._changes_read_idx < state.idx:
            apps = [app for partition in state.partitions.values() for app in partition.apps.values()]
            logs = {app: self._state_logs.get(app, []) for app in apps}
            first = max(self._changes_read_idx, min((app.idx for app in apps), default=state.idx)) + 1
            for row in log.events(first, state.idx, types=["app_state_changed"]):
                partition = state.partitions.get(row.body.get("partition", DEFAULT_PARTITION))
                app = partition and partition.apps.get(row.body["app"])
                if app and row.idx > app.idx:
                    logs[app].append(StateChange(row.at_ns, row.body["state"], row.body.get("reason")))
            self._state_logs, self._changes_read_idx = logs, state.idx
        return self._state_logs

    def started_ns(self, log: Log) -> int | None:
        """When the scheduler last started, if that was seen."""
        first, last = self._starts_read_idx + 1, self.state.idx
        for row in log.events(first, last, types=["started"], newest_first=True, limit=1):
            self._started_ns = row.at_ns
        self._starts_read_idx = last
        return self._started_ns


class StateCache(SharedReader):
    """Keeps the present and the last past state asked for, so that polling or stepping forward is cheap."""

    def __init__(self, location: Location, end_idx: int | None) -> None:
        super().__init__(location, end_idx)
        self._first_idx = 1
        self._kept: dict[bool, CachedState] = {}  # by whether it is the present

    def forget(self) -> None:
        self._kept.clear()

    @contextmanager
    def at(self, at: At | None) -> Iterator[tuple[CachedState, Log]]:
        """Both are the caller's alone until it leaves."""
        with self.reading() as log:
            yield log.despite_pruning(lambda: self._state_at(log, at)), log

    def _state_at(self, log: Log, at: At | None) -> CachedState:
        if log.first_idx != self._first_idx:  # pruned: the events to go on with may be gone
            self._first_idx = log.first_idx
            self.forget()
        idx = log.resolve(at)
        cached = self._kept.get(is_present := idx == log.last_idx)
        if cached is None or not 0 <= idx - cached.state.idx <= _FURTHEST_FOLD:
            cached = self._kept[is_present] = CachedState(log.history_at(idx))
        elif cached.state.idx < idx:
            log.fold(cached.history, idx)
        return cached
