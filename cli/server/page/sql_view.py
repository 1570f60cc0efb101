"""A person's own SQL at the cursor. It only reads, and is bounded in time, rows and size."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import NamedTuple

from starlette.exceptions import HTTPException

from hindcast.cli.output import cell_text, write_csv
from hindcast.cli.server.page.cluster_views import Shown
from hindcast.cli.server.page.visit import Visit
from hindcast.core.errors import InputError
from hindcast.core.text.input_limits import MIB
from hindcast.store.log.database.base import Row, RowStream
from hindcast.store.log.reader import open_log

MOST_SECONDS = 10
MOST_SHOWN_ROWS = 500
MOST_CSV_ROWS = 100_000
_MOST_CSV_CHARS = 64 * MIB
_LONGEST_CELL = 2000
_MOST_AT_ONCE = 4
_running = threading.BoundedSemaphore(_MOST_AT_ONCE)
_RECIPE = re.compile(r"^#+ (.+)\n(?:(?!#|```).*\n)*```sql\n((?:.*\n)+?)```", re.MULTILINE)


class Recipe(NamedTuple):
    title: str
    sql: str


class ShownCell(NamedTuple):
    text: str
    is_number: bool


@cache
def cookbook() -> list[Recipe]:
    """The manual's own page, which is linked into this package."""
    text = (files(__package__) / "cookbook.md").read_text(encoding="utf-8")
    return [Recipe(title, sql.strip()) for title, sql in _RECIPE.findall(text)]


@cache
def _views(location: str) -> list[Row]:
    with open_log(location) as log, log.queries() as session, session.list_views() as (_, rows):
        return list(rows)


def sql_view(visit: Visit) -> Shown:
    shown = {
        "views": _views(os.fspath(visit.log.location)),
        "cookbook": cookbook(),
        "columns": None,
        "problem": None,
    }
    if not visit["q"]:
        return shown
    try:
        with _answer(visit) as (columns, rows):
            first = [list(map(_shown, row)) for row in islice(rows, MOST_SHOWN_ROWS + 1)]
    except InputError as error:
        return shown | {"problem": str(error).removeprefix(f"{visit.log.name}: ")}
    return shown | {
        "columns": columns,
        "rows": first[:MOST_SHOWN_ROWS],
        "is_cut": len(first) > MOST_SHOWN_ROWS,
    }


def csv_text(visit: Visit) -> str:
    """A result that is too large is refused, since a cut one would pass for the whole."""
    out = io.StringIO()

    def bounded(rows: Iterator[Row]) -> Iterator[Row]:
        for count, row in enumerate(rows):
            if count == MOST_CSV_ROWS or out.tell() > _MOST_CSV_CHARS:
                raise InputError(
                    f"the result is over the page's limit of {MOST_CSV_ROWS:,} rows or "
                    f"{_MOST_CSV_CHARS // MIB} MiB. `hindcast sql --csv` has no limit."
                )
            yield row

    with _answer(visit) as (columns, rows):
        write_csv(out, columns, bounded(rows))
    return out.getvalue()


@contextmanager
def _answer(visit: Visit) -> Iterator[RowStream]:
    if not _running.acquire(timeout=1):
        raise HTTPException(429, f"{_MOST_AT_ONCE} queries are running already. Try again in a moment.")
    try:
        with visit.log.queries() as session, session.stream(visit["q"], visit.idx, MOST_SECONDS) as answer:
            yield answer
    finally:
        _running.release()


def _shown(cell: object) -> ShownCell:
    text = cell_text(cell)
    return ShownCell(text[:_LONGEST_CELL] + "..." * (len(text) > _LONGEST_CELL), type(cell) in (int, float))
