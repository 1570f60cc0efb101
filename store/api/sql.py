"""`sql`: query a log."""

from hindcast.store.log.queries import QueryResult
from hindcast.store.log.reader import At, LogOrLocation, open_log


def sql(log: LogOrLocation, query: str, *, at: At | None = None) -> QueryResult:
    """Run one read-only query, on the state after the step that holds `at` (by default the last)."""
    with open_log(log) as opened, opened.queries() as session:
        return session.run(query, at)
