"""One contract for both databases. Dialects and driver errors stay inside this package."""

from hindcast.core.errors import InputError
from hindcast.store.log.database.base import Database
from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.location import Location, display, is_postgres

__all__ = ["Database", "connect"]


def connect(location: Location, *, writer: bool = False) -> Database:
    """A read-only connection, or with `writer` the only one that may write."""
    if not is_postgres(location):
        return Sqlite(location, writer=writer)
    try:
        from hindcast.store.log.database.postgres import Postgres
    except ImportError as error:
        advice = "install this package with its `postgres` extra"
        raise InputError(f"{display(location)}: Postgres needs psycopg ({error}); {advice}.") from None
    return Postgres(str(location), writer=writer)
