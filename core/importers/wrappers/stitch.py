"""Joining the pieces of one log, from any number of files, with nothing given twice.

Identical lines do repeat in a log, so overlap is never removed as a set. Where two pieces just meet,
the end of one is matched with the start of the next as a run. Where they share a longer period, they
are merged by time, and a line is given as often as the piece that has it most.
"""

import heapq
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise

from msgspec import Struct

from hindcast.core.importers.wrappers.documents import Warn
from hindcast.core.importers.wrappers.order import JITTER_NS, Clock, Piece, SavedFile, timed
from hindcast.core.importers.wrappers.unwrap import in_blocks
from hindcast.core.model.resources import SECOND_NS

SEAM_LINES = 5000  # more than a scheduler writes within the jitter
PAUSE_LINES = 200
MEMORY_NS = 2 * SECOND_NS


class Block(Struct):
    file: SavedFile
    numbers: Sequence[int]
    lines: list[str]
    lost: str = ""  # why lines may be missing just before these

    def part(self, start: int, end: int | None = None) -> "Block":
        return Block(self.file, self.numbers[start:end], self.lines[start:end], self.lost)


def stitch(pieces: Iterable[Piece], warn: Warn) -> Iterator[Block]:
    """The joined lines. A piece's cut last line is left out where another piece has it whole."""
    recent: deque[str] = deque(maxlen=PAUSE_LINES)
    for block, following in pairwise(chain(_joined(pieces, warn), [None])):
        if block is None:
            return
        last = block.lines[-1]
        nearby = chain(recent, following.lines[:1] if following else ())
        if last and any(line.startswith(last) and line != last for line in nearby):
            block.file.summary.repeated += 1
            block = block.part(0, -1)
        recent.extend(block.lines)
        yield block


def _joined(pieces: Iterable[Piece], warn: Warn) -> Iterator[Block]:
    tail: deque[str] = deque(maxlen=SEAM_LINES)
    previous: Block | None = None
    for group in _overlapping(pieces):
        blocks = _union(group, warn) if len(group) > 1 else _blocks(group[0])
        if previous:
            blocks = _after_seam(previous.file, list(tail), blocks)
        for previous in blocks:
            tail.extend(previous.lines)
            yield previous


def _blocks(piece: Piece) -> Iterator[Block]:
    return (Block(piece.file, numbers, lines) for numbers, lines in piece.read())


def _overlapping(pieces: Iterable[Piece]) -> list[list[Piece]]:
    groups: list[list[Piece]] = []
    end_ns = 0
    for piece in sorted(pieces, key=lambda piece: (piece.first_ns, piece.last_ns)):
        if not groups or piece.first_ns >= end_ns - JITTER_NS:
            groups.append([])
        groups[-1].append(piece)
        end_ns = max(end_ns, piece.last_ns)
    return groups


def _after_seam(earlier: SavedFile, tail: list[str], blocks: Iterator[Block]) -> Iterator[Block]:
    held: list[Block] = []
    head: list[str] = []
    while len(head) < SEAM_LINES and (block := next(blocks, None)):
        held.append(block)
        head += block.lines
    later, clock = held[0].file, earlier.clock
    skip = _run_length([line for line in tail if clock(line)], [line for line in head if clock(line)])
    if not skip and not _meet(tail, head, clock):
        names = dict.fromkeys((earlier.summary.path, later.summary.path))
        held[0].lost = f"the parts of {' and '.join(names)} do not meet"
    for block in held:
        start = 0
        while skip and start < len(block.lines):
            skip -= clock(block.lines[start]) is not None
            start += 1
        block.file.summary.repeated += start
        if start < len(block.lines):
            yield block.part(start)
    yield from blocks


def _run_length(tail: list[str], head: list[str]) -> int:
    """How many of the first lines of `head` repeat `tail`, up to the end of either."""
    for start, line in enumerate(tail):
        if line == head[0]:
            length = min(len(tail) - start, len(head))
            last, its_copy = tail[start + length - 1], head[length - 1]
            # Either file may end in the middle of a line.
            agree = its_copy.startswith(last) or last.startswith(its_copy)
            if agree and tail[start : start + length - 1] == head[: length - 1]:
                return length - (len(last) < len(its_copy))
    return 0


def _meet(tail: list[str], head: list[str], clock: Clock) -> bool:
    """Whether the silence between two pieces is no longer than the pauses on either side of it."""
    before = list(filter(None, map(clock, tail)))[-PAUSE_LINES:]
    after = list(filter(None, map(clock, head)))[:PAUSE_LINES]
    pauses = (later - earlier for earlier, later in chain(pairwise(before), pairwise(after)))
    return bool(before and after) and after[0] - max(before) <= max(JITTER_NS, max(pauses, default=0))


def _union(pieces: list[Piece], warn: Warn) -> Iterator[Block]:
    repeated = sum(piece.file.summary.repeated for piece in pieces)
    for index, rows in groupby(_unrepeated(pieces), key=lambda row: row[0]):
        for numbers, lines in in_blocks(row[1:] for row in rows):
            yield Block(pieces[index].file, numbers, lines)
    names = dict.fromkeys(piece.file.summary.path for piece in pieces)
    share_none = len(names) > 1 and repeated == sum(piece.file.summary.repeated for piece in pieces)
    if share_none and not pieces[0].file.has_many_writers:
        warn(
            f"{' and '.join(names)} cover the same time but share no line. They were merged by time; "
            "if they come from different schedulers, import them separately."
        )


def _unrepeated(pieces: list[Piece]) -> Iterator[tuple[int, int, str]]:
    # How often each piece has had each line, in two generations so that old lines are forgotten.
    recent: dict[str, Counter[int]] = {}
    older: dict[str, Counter[int]] = {}
    forget_ns = 0
    for at_ns, index, number, line in _by_time(pieces):
        if at_ns > forget_ns:
            older, recent, forget_ns = recent, {}, at_ns + MEMORY_NS
        counts = recent[line] = recent.get(line) or older.get(line) or Counter()
        most = max(counts.values(), default=0)
        counts[index] += 1
        if counts[index] > most:
            yield index, number, line
        else:
            pieces[index].file.summary.repeated += 1


def _by_time(pieces: list[Piece]) -> Iterator[tuple[int, int, int, str]]:
    """Every line, each piece in its own order. A piece is opened only when its time comes."""

    def rows(index: int) -> Iterator[tuple[int, int, int, str]]:
        piece = pieces[index]
        # A later piece waits out the jitter, so that the order is that of the piece already running.
        latest = piece.first_ns + (JITTER_NS if index else 0)
        for at_ns, number, line in timed(piece.read(), piece.file.clock, latest):
            latest = max(latest, at_ns)
            yield latest, index, number, line

    readers = [rows(index) for index in range(len(pieces))]
    heap = [(piece.first_ns, index, -1, "") for index, piece in enumerate(pieces)]
    while heap:
        row = heap[0]
        if row[2] >= 0:
            yield row
        if following := next(readers[row[1]], None):
            heapq.heapreplace(heap, following)
        else:
            heapq.heappop(heap)
