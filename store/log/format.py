"""Recognising a log, and bringing one to this version's format."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hindcast.core.errors import LogError
from hindcast.store.log.database import Database
from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.views import stored_views

REVISIONS = ("0001", "0002")  # Alembic's, oldest first; listed here so that reading need not import it
PROJECTIONS_VERSION = 2  # raise it when the fold, the checker, a projection or a view would give other rows
STALE = 0
GENESIS_HASH = bytes(32)
SQLITE_TABLES = Path(__file__).parents[2] / "migrations" / "latest.sqlite.sql"


class Head(NamedTuple):
    """Where the log begins and ends, which writer may extend it, and which version projected it that far."""

    last_idx: int
    hash: bytes
    epoch: int
    projections_version: int
    first_idx: int = 1  # the events before it were pruned
    unfinished_job: str = ""  # `import` or `copy`, from when it starts until it has written everything
    unfinished_idx: int = 0  # where the log ended when that job started


def read_head(database: Database) -> Head:
    rows = database.rows(f"select {', '.join(Head._fields)} from log_head")
    if len(rows) != 1 or tuple(map(type, rows[0])) != tuple(Head.__annotations__.values()):
        raise database.damaged("the record of where it ends is missing or unreadable")
    return Head(*rows[0])


def read_revision(database: Database) -> str | None:
    """The log's format, or None where there is nothing yet."""
    relations = database.relations()
    if not relations:
        return None
    if not {"log_head", "alembic_version"} <= relations.keys():
        others = ", ".join(sorted(relations)[:3])
        raise LogError(f"{database.name}: not a Hindcast log: it holds other tables, such as {others}.")
    revision: str | None = database.scalar("select version_num from alembic_version")
    if revision is None:
        raise database.damaged("the record of its format is missing")
    if revision not in REVISIONS:
        raise LogError(
            f"{database.name}: the log is too new: its format is {revision}, and this Hindcast reads up to "
            f"{REVISIONS[-1]}. Install a newer Hindcast."
        )
    return revision


def require_log(database: Database) -> str:
    if revision := read_revision(database):
        return revision
    raise LogError(
        f"{database.name}: not a Hindcast log: it is empty. {database.missing_part() or ''}".rstrip()
    )


def needs_upgrade(database: Database, what: str) -> LogError:
    return LogError(f"{database.name}: {what} from another version; run `hindcast upgrade` on the log.")


def create_tables(database: Database) -> None:
    def finish() -> None:
        database.insert("log_head", Head._fields, [Head(0, GENESIS_HASH, 0, PROJECTIONS_VERSION)])
        create_views(database)

    if not isinstance(database, Sqlite):
        return _migrate(database, finish)
    # Importing Alembic takes longer than most runs, so what it would build is kept ready.
    with database.transaction():
        for statement in SQLITE_TABLES.read_text(encoding="utf-8").split(";")[:-1]:
            database.execute(statement)
        database.insert("alembic_version", ["version_num"], [REVISIONS[-1:]])
        finish()


def upgrade_tables(database: Database) -> None:
    def finish() -> None:
        database.execute("update log_head set projections_version = ?", STALE)
        create_views(database)

    _migrate(database, finish)


def _migrate(database: Database, finish: Callable[[], None]) -> None:
    from hindcast.store.log.migrate import migrate

    def drop_views() -> None:
        """Alembic alters a SQLite table by replacing it, which a view on it would prevent."""
        for name in stored_views(database.dialect) if isinstance(database, Sqlite) else ():
            database.execute(f"drop view if exists {name}")

    migrate(database, before=drop_views, after=finish)


def create_views(database: Database) -> None:
    database.define_views(stored_views(database.dialect))
