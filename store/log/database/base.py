"""What the store asks of a database. Statements mark their parameters with `?`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from hindcast.core.errors import InputError, LogError

if TYPE_CHECKING:
    from sqlalchemy import Engine

Row = Sequence[Any]

READ_ONLY = "only one statement is allowed, and it must only read"
ROWS_A_FETCH = 1000


class LogLocked(LogError):
    """Another writer has the log."""


class RowStream(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


class Dialect(ABC):
    """The expressions that views spell differently on each database."""

    formats_times: ClassVar[bool] = False  # as text, for want of a type

    @abstractmethod
    def time(self, ns: str) -> str:
        """A UTC time, to the microsecond, from nanoseconds since 1970."""

    @abstractmethod
    def json(self, text: str) -> str:
        """An event's body as a value that the database's JSON functions accept."""

    @abstractmethod
    def exact(self, expression: str) -> str:
        """Integer arithmetic that fails the query rather than lose digits."""


class Database(ABC):
    name: str  # safe to print
    dialect: ClassVar[Dialect]
    begin: str
    begin_unchanging: str
    page_events: ClassVar[int]  # how many to read at a time
    raw_body: ClassVar[str]  # the cheapest way to select an event's body for the decoder

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Any]: ...

    def pages(self, sql: str, *parameters: object) -> Generator[list[Any], None, None]:
        """`rows`, a page at a time. A new writer may have to wait until they are all read, or this is closed."""
        if rows := self.rows(sql, *parameters):
            yield rows

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Any]:
        """`rows`, read as they are needed. Only inside a transaction."""

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> int:
        """Returns the number of rows changed."""

    @abstractmethod
    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def update(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """Each row holds the columns' new values, and then the `id` of the row to change."""

    @abstractmethod
    def relations(self) -> dict[str, str]:
        """Each name in the log's file or schema, and whether it is a `table` or a `view`."""

    @abstractmethod
    def define_views(self, views: Mapping[str, str]) -> None:
        """Create or replace them, keeping whatever users have built on them."""

    @abstractmethod
    def query(
        self, sql: str, views: Mapping[str, str], seconds: float | None
    ) -> AbstractContextManager[RowStream]:
        """A user's query, which cannot write or outlast `seconds`. `views` shadow the stored ones."""

    @abstractmethod
    def start_writing(self) -> None:
        """Called once the location is known to hold a log or nothing, before the first write."""

    def second_connection(self) -> "Callable[[], Database] | None":
        """How another process may connect, to write under this writer's lock. None if it may not."""
        return None

    @abstractmethod
    def expect_small_commits(self) -> None:
        """The writer is a long-lived one, to which memory matters more than the speed of a large batch."""

    @abstractmethod
    def analyze(self) -> None:
        """Refresh the query planner's statistics, after much has been written."""

    @abstractmethod
    def reclaim_space(self) -> None:
        """After much has been deleted."""

    @abstractmethod
    def check_present(self) -> None:
        """Raise if the location no longer leads to what this connection reads and writes."""

    def missing_part(self) -> str | None:
        """A sentence on what the log may have been copied without."""
        return None

    @abstractmethod
    def check_storage(self) -> None:
        """Raise if the database finds its own pages damaged."""

    @abstractmethod
    def engine(self) -> "Engine":
        """SQLAlchemy's handle on this same connection, for Alembic."""

    @abstractmethod
    def close(self) -> None:
        """It always closes, and then raises if the writer could not leave the log in good order."""

    def abandon(self) -> None:
        """Close after a failure, which a second one must not hide."""
        with suppress(LogError):
            self.close()

    @abstractmethod
    def destroy(self) -> None:
        """Remove a log that this writer created, and close."""

    def scalar(self, sql: str, *parameters: object) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, reading: bool = False) -> Iterator[None]:
        """With `reading`, it sees the log as of one commit, whatever a writer does meanwhile."""
        self.execute(self.begin_unchanging if reading else self.begin)
        try:
            yield
            self.execute("commit")
            self.check_present()  # a commit to a deleted file succeeds
        except BaseException:
            # A full disk or a lost connection has ended the transaction already.
            with suppress(LogError):
                self.execute("rollback")
            raise

    def damaged(self, cause: str) -> LogError:
        return LogError(f"{self.name}: the log is damaged: {cause}. {self.missing_part() or ''}".rstrip())

    def too_slow(self, seconds: float) -> InputError:
        return InputError(
            f"{self.name}: the query was stopped after {seconds:g} s; `hindcast sql` has no limit."
        )

    def locked(self) -> LogError:
        return LogLocked(f"{self.name}: the log is locked by another writer; wait for it to exit.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        self.abandon() if failure else self.close()
