"""Alembic, run on a writer's own connection. It is slow to import, so only do that to use it."""

from collections.abc import Callable

from alembic import command
from alembic.config import Config
from sqlalchemy.exc import DBAPIError

from hindcast.core.errors import LogError
from hindcast.store.log.database import Database


def migrate(database: Database, before: Callable[[], None], after: Callable[[], None]) -> None:
    """Bring the tables to the latest revision, in one transaction with `before` and `after`."""
    try:
        with database.engine().connect() as connection, connection.begin():
            # Both drivers are in autocommit mode, where SQLAlchemy opens no transaction itself.
            database.execute(database.begin)
            before()
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "hindcast:migrations")
            command.upgrade(config, "head")
            after()
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise LogError(f"{database.name}: cannot create or upgrade the tables: {cause}.") from None
