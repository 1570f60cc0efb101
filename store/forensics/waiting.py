"""A log's state at one event, ready to be asked why its pods wait."""

from collections.abc import Iterator
from functools import partial

from hindcast.core.explain.context import ExplainContext
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.store.forensics.rows import as_record
from hindcast.store.log.reader import Log

_MOST_NOTES = 200_000


def context_at(log: Log, idx: int, history: History | None = None) -> ExplainContext:
    """`idx` ends a step. `history` is the log folded that far, if the caller has it already."""
    history = history or log.history_at(idx)
    return ExplainContext(history, log.violations(idx), log.violations(), partial(_notes, log, history))


def _notes(log: Log, history: History) -> Iterator[Record]:
    state = history.state
    apps = (app for partition in state.partitions.values() for app in partition.apps.values() if app.pods)
    # A note on an application's first pod comes just before the application itself.
    first = max(1, min((app.idx for app in apps), default=state.idx) - 100)
    return map(as_record, log.events(first, state.idx, types=["noted"], newest_first=True, limit=_MOST_NOTES))
