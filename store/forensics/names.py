"""Checks the names that users give as filters. A misspelt one would otherwise read as a clean result."""

from hindcast.core.errors import InputError
from hindcast.core.text.suggest import did_you_mean, quoted
from hindcast.store.log.reader import Log

_QUERIES = {
    "application": "select distinct app_id from events",
    "node": "select distinct node_id from events",
    "pod": "select distinct alloc_key from events",
    "queue": "select queue from queues_history union select queue from apps_history",
}


def require_known(log: Log, **given: str | None) -> None:
    """Each keyword is `application`, `node`, `pod` or `queue`. It scans the log: call it after a miss."""
    with log.queries() as session:
        for kind, name in given.items():
            if name is None:
                continue
            known = [row[0] for row in session.run(_QUERIES[kind]).rows if row[0] is not None]
            if name not in known:
                advice = did_you_mean(name, known)
                raise InputError(f"{log.name}: no event names the {kind} {quoted(name)}{advice}")
