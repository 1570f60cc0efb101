"""What the store asks of a database. Statements mark their parameters with `?`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, ClassVar, Self

from hindcast.core.errors import LogError

if TYPE_CHECKING:
    from sqlalchemy import Engine

Row = Sequence[Any]

READ_ONLY = "only one statement is allowed, and it must only read"


class Dialect(ABC):
    """The expressions that views spell differently on each database."""

    @abstractmethod
    def time(self, ns: str) -> str:
        """A UTC time, to the microsecond, from nanoseconds since 1970."""

    @abstractmethod
    def json(self, text: str) -> str:
        """An event's body as a value that the database's JSON functions accept."""


class Database(ABC):
    name: str  # safe to print
    dialect: ClassVar[Dialect]
    begin: ClassVar[str]
    page_events: ClassVar[int]  # how many to read with one query
    raw_body: ClassVar[str]  # the cheapest way to select an event's body for the decoder

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Any]: ...

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> int:
        """Returns the number of rows changed."""

    @abstractmethod
    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def update(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """Each row holds the columns' new values, and then the `id` of the row to change."""

    @abstractmethod
    def relations(self) -> dict[str, str]:
        """Each name in the log's file or schema, and whether it is a `table` or a `view`."""

    @abstractmethod
    def query(self, sql: str, views: Mapping[str, str], limit: int | None) -> tuple[list[str], list[Any]]:
        """The columns and rows of a user's query, which cannot write. `views` shadow the stored ones."""

    @abstractmethod
    def start_writing(self) -> None:
        """Called once the location is known to hold a log or nothing, before the first write."""

    @abstractmethod
    def analyze(self) -> None:
        """Refresh the query planner's statistics, after much has been written."""

    @abstractmethod
    def check_storage(self) -> None:
        """Raise if the database finds its own pages damaged."""

    @abstractmethod
    def engine(self) -> "Engine":
        """SQLAlchemy's handle on this same connection, for Alembic."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def destroy(self) -> None:
        """Remove a log that this writer created, and close."""

    def scalar(self, sql: str, *parameters: object) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute(self.begin)
        try:
            yield
            self.execute("commit")
        except BaseException:
            # A full disk or a lost connection has ended the transaction already.
            with suppress(LogError):
                self.execute("rollback")
            raise

    def damaged(self, cause: str) -> LogError:
        return LogError(f"{self.name}: the log is damaged: {cause}.")

    def locked(self) -> LogError:
        return LogError(f"{self.name}: the log is locked by another writer; wait for it to exit.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
