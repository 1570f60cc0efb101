"""`sql`: query a log."""

from hindcast.store.log.location import Location
from hindcast.store.log.queries import QueryResult
from hindcast.store.log.reader import At, open_log


def sql(log: Location, query: str, *, at: At | None = None) -> QueryResult:
    """Run one read-only query, on the state after the step that holds `at` (by default the last)."""
    with open_log(log) as opened, opened.queries() as session:
        return session.run(query, at)
