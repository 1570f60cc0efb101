"""Cutting a file into pieces that each run forward in time.

Nearly every file is one piece, and a sample of its lines shows that. The others (newest first,
several logs pasted together, an export with several streams) are copied to a spool and cut there.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Protocol

from msgspec import Struct

from hindcast.core.importers.source_events import Tally
from hindcast.core.importers.wrappers.unwrap import Lines, in_blocks
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.input_limits import check_nesting, may_nest_deeply

JITTER_NS = SECOND_NS // 5  # threads stamp a line before they write it, so times step back a little
CLOCK_CHANGE_NS = 3660 * SECOND_NS  # the end of summer time
SAMPLE_STRIDE = 16
MAX_EXPORT_PIECES = 200
MAX_INSTANT_LINES = 100_000
DECISIVE_VOTES = 20

Clock = Callable[[str], int | None]  # when a line was written, if it says
Row = tuple[int, int, str]  # time, number, line


class FileSummary(Tally, kw_only=True):
    """What one file was, and what became of its lines or records."""

    path: str
    format: str
    saved_as: str = ""
    repeated: int = 0  # of the ignored: those that another file, or this one, had already given


class SavedFile(Struct):
    summary: FileSummary
    origin: str  # what stands before a line's number
    read: Callable[[], Iterator[Lines]]
    clock: Clock
    exported: bool  # its order is a query's, not the writer's
    holds_json: bool = False
    opens_piece: Callable[[str], bool] | None = None
    written_in_order: tuple[tuple[str, str], ...] = ()  # as in `LogFormat`
    has_many_writers: bool = False  # likewise
    lines: int = 0


class Piece(Struct):
    file: SavedFile
    first_ns: int
    last_ns: int
    read: Callable[[], Iterator[Lines]]


class Spool(Protocol):
    """Rows kept outside memory."""

    def add(self, rows: Iterable[Row]) -> range:
        """Keep the rows, and give their positions."""

    def rows(self, positions: range, by_time: bool = False) -> Iterator[Row]:
        """The rows at ascending or descending positions, in that order or sorted by time."""

    def holds(self, positions: range, row: Row) -> bool:
        """Whether one of these rows has the same time and line."""


def cut(file: SavedFile, spool: Spool) -> list[Piece]:
    """Read the whole file, count its lines, and give its pieces."""
    first_ns = previous = None
    latest = rises = falls = 0
    tidy = True
    for numbers, lines in file.read():
        if file.holds_json and may_nest_deeply(lines):
            for number, line in zip(numbers, lines, strict=True):
                check_nesting(line, f"{file.origin}:{number}")
        if file.opens_piece and any(map(file.opens_piece, lines[0 if file.lines else 1 :])):
            tidy = False
        for at_ns in _sample_times(lines, file.clock, SAMPLE_STRIDE if file.lines else 1):
            if previous is None:
                first_ns = previous = latest = at_ns
            rises, falls = rises + (at_ns > previous), falls + (at_ns < previous)
            tidy &= at_ns >= latest - JITTER_NS
            previous, latest = at_ns, max(latest, at_ns)
        file.lines += len(lines)
    if first_ns is None:
        return []
    if tidy and falls <= rises:
        return [Piece(file, first_ns, latest, file.read)]
    positions = spool.add(timed(file.read(), file.clock, first_ns))
    if falls > rises:
        file.summary.saved_as += ", newest first"
        if _instants_run_forward(spool.rows(positions), file.written_in_order):
            positions = spool.add(_runs_reversed(spool.rows(positions[::-1])))
        else:
            positions = positions[::-1]
    return _cut_spooled(file, spool, positions)


def _instants_run_forward(rows: Iterable[Row], written_in_order: Iterable[tuple[str, str]]) -> bool:
    """In a file that is newest first, whether lines with the same time are still in their written order.

    A query that sorts by time alone leaves them so. Only the lines themselves can tell.
    """
    votes = 0
    for _, instant in groupby(rows, key=itemgetter(0)):
        if len(lines := [line for _, _, line in islice(instant, MAX_INSTANT_LINES)]) > 1:
            for pair in written_in_order:
                earlier, later = ([n for n, line in enumerate(lines) if text in line] for text in pair)
                if len(earlier) == len(later) > 0:
                    votes += (earlier[0] < later[0]) - (earlier[0] > later[0])
        if abs(votes) >= DECISIVE_VOTES:
            break
    return votes > 0


def _runs_reversed(rows_from_the_end: Iterable[Row]) -> Iterator[Row]:
    """Each stretch in which the file ran forward is put back in the file's order."""
    run: list[Row] = []
    for row in rows_from_the_end:
        if run and (row[0] > run[-1][0] or len(run) >= MAX_INSTANT_LINES):
            yield from reversed(run)
            run.clear()
        run.append(row)
    yield from reversed(run)


def timed(blocks: Iterable[Lines], clock: Clock, at_ns: int) -> Iterator[Row]:
    """Each line with its time. One without a time has that of the line before, or at first `at_ns`."""
    for numbers, lines in blocks:
        for number, line in zip(numbers, lines, strict=True):
            at_ns = clock(line) or at_ns
            yield at_ns, number, line


def _sample_times(lines: list[str], clock: Clock, stride: int) -> Iterator[int]:
    """The first and last times in a block, and some between."""
    yield from filter(None, [next(filter(None, map(clock, lines)), None)])
    yield from filter(None, map(clock, lines[::stride]))
    yield from filter(None, [next(filter(None, map(clock, reversed(lines))), None)])


def _cut_spooled(file: SavedFile, spool: Spool, positions: range) -> list[Piece]:
    def read(part: range, by_time: bool = False) -> Iterator[Lines]:
        return in_blocks(row[1:] for row in spool.rows(part, by_time))

    pieces: list[Piece] = []
    start = jumps = 0
    first_ns = latest = previous = 0

    def end_piece(end: int) -> None:
        if first_ns:
            pieces.append(Piece(file, first_ns, latest, partial(read, positions[start:end])))

    for n, row in enumerate(spool.rows(positions)):
        at_ns, _, line = row
        if file.opens_piece and file.opens_piece(line):
            end_piece(n)
            start, first_ns = n, 0
        if file.clock(line) is None:
            continue
        # In a file that the scheduler wrote, new lines with earlier times mean that its clock was set back.
        if (
            first_ns
            and at_ns < previous - JITTER_NS
            and (
                file.exported
                or at_ns < max(first_ns, previous - CLOCK_CHANGE_NS)
                or spool.holds(positions[start:n], row)
            )
        ):
            end_piece(n)
            start, first_ns, jumps = n, 0, jumps + 1
            if file.exported and jumps > min(MAX_EXPORT_PIECES, len(positions) // 10):
                times = (at_ns for at_ns, _, _ in spool.rows(positions, by_time=True))
                first_ns = next(times)
                return [Piece(file, first_ns, max(times), partial(read, positions, True))]
        if not first_ns:
            first_ns = latest = at_ns
        previous, latest = at_ns, max(latest, at_ns)
    end_piece(len(positions))
    return pieces
