"""A log's state at one event, ready to be asked why its pods wait."""

from collections.abc import Iterator
from functools import partial

from hindcast.core.explain.context import ExplainContext
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events.observations import YARN_SOURCE
from hindcast.core.model.state import FINISHED
from hindcast.store.forensics.rows import as_record
from hindcast.store.log.reader import Log

_MOST_NOTES = 200_000


def context_at(log: Log, idx: int, history: History | None = None) -> ExplainContext:
    """`idx` ends a step. `history` is the log folded that far, if the caller has it already."""
    history = history or log.history_at(idx)
    is_yarn = _is_yarn(log, history)
    notes = partial(_notes, log, history, is_yarn)
    return ExplainContext(history, log.violations(idx), log.violations(), notes, is_yarn)


def _is_yarn(log: Log, history: History) -> bool:
    """After a late start, only the sources' names tell."""
    if not history.state.imported or history.state.unbroken:
        return history.state.scheduler == "yarn"
    coverage = log.events(types=["covered"], newest_first=True, limit=3)
    return any(YARN_SOURCE in row.body.get("sources", ()) for row in coverage)


def _notes(log: Log, history: History, is_yarn: bool) -> Iterator[Record]:
    state = history.state
    everyone = (app for partition in state.partitions.values() for app in partition.apps.values())
    apps = (app for app in everyone if app.pods or (is_yarn and app.state not in FINISHED))
    # A note on an application's first pod comes just before the application itself.
    first = max(1, min((app.idx for app in apps), default=state.idx) - 100)
    return map(as_record, log.events(first, state.idx, types=["noted"], newest_first=True, limit=_MOST_NOTES))
