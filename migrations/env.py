"""Alembic's entry point. `hindcast upgrade` passes its connection; by hand, give `-x url=sqlite:///log.db`."""

from alembic import context
from sqlalchemy import Connection, create_engine

from hindcast.store.log.schema import metadata


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with create_engine(context.get_x_argument(as_dictionary=True)["url"]).begin() as opened:
        run(opened)
