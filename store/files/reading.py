"""Reading a user's file, or standard input, as text.

Any compression that xopen knows is undone, and the text is UTF-8 unless a byte order mark names
another encoding. Every failure is an `InputError` that names the file.
"""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, cast

import webencodings
from xopen import xopen

from hindcast.core.errors import InputError
from hindcast.core.text.input_limits import (
    FREE_EXPANSION_BYTES,
    LINE_COST_BYTES,
    MAX_EXPANSION,
    MAX_RECORD_CHARS,
    MIB,
    split_lines,
)

STDIN = "-"
CHUNK_BYTES = 1 << 16
SHORT_READ_BYTES = 256

FilePath = str | os.PathLike[str]
Warn = Callable[[str], None]


def display_name(path: FilePath) -> str:
    """What messages and origins call a file."""
    return "<stdin>" if path == STDIN else os.fsencode(path).decode(errors="replace")


def one_or_more(paths: FilePath | Iterable[FilePath]) -> list[FilePath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def open_bytes(path: FilePath) -> io.FileIO:
    """The file as it is stored."""
    try:
        return io.FileIO(sys.stdin.fileno(), closefd=False) if path == STDIN else io.FileIO(path)
    except OSError as error:
        raise InputError(f"{display_name(path)}: cannot be read: {error.strerror}.") from error


def read_chunks(
    path: FilePath,
    *,
    name: str | None = None,
    warn: Warn | None = None,
    advance: Callable[[int], None] | None = None,
) -> Iterator[str]:
    """The text, piece by piece.

    A compressed file that was cut short gives what it holds and calls `warn`; without `warn` it is an
    error. `advance` is told of the stored bytes as they are read.
    """
    chunks: Iterator[str]
    chunks, _ = webencodings.iter_decode(_expand(path, name or display_name(path), warn, advance), "utf-8")
    return chunks


def read_lines(path: FilePath, *, warn: Warn | None = None) -> Iterator[str]:
    """The lines, without their endings."""
    return chain.from_iterable(split_lines(read_chunks(path, warn=warn), display_name(path)))


def read_text(path: FilePath, most_chars: int = MAX_RECORD_CHARS) -> str:
    """The whole of a file, such as a configuration."""
    pieces, length = [], 0
    for chunk in read_chunks(path):
        pieces.append(chunk)
        if (length := length + len(chunk)) > most_chars:
            raise InputError(f"{display_name(path)}: larger than the limit of {most_chars // MIB} MiB.")
    return "".join(pieces)


class _Metered(io.RawIOBase):
    """Counts the bytes read, which a pipe cannot be asked for."""

    def __init__(self, file: io.FileIO, advance: Callable[[int], None] | None) -> None:
        self.file, self.advance, self.count = file, advance, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self.file.readinto(buffer) or 0
        self.count += size
        if self.advance:
            self.advance(size)
        return size


def _expand(
    path: FilePath, name: str, warn: Warn | None, advance: Callable[[int], None] | None
) -> Iterator[bytes]:
    with open_bytes(path) as file:
        stored, expanded, lines = _Metered(file, advance), 0, 0
        pieces: list[bytes] = []
        try:
            with xopen(buffered := io.BufferedReader(stored), "rb", threads=0) as stream:
                # A decompressor drops the read in which it meets a cut, so its reads are kept short.
                size = CHUNK_BYTES if stream is buffered else SHORT_READ_BYTES
                reads = iter(partial(cast(io.BufferedReader, stream).read1, size), b"")
                while (
                    expanded + LINE_COST_BYTES * lines <= FREE_EXPANSION_BYTES + MAX_EXPANSION * stored.count
                ):
                    pieces.extend(islice(reads, CHUNK_BYTES // size))
                    if not pieces:
                        return
                    chunk, pieces = b"".join(pieces), []
                    expanded += len(chunk)
                    if stream is not buffered:  # a plain file cannot reach the limit
                        lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
                    yield chunk
        except EOFError as error:
            if warn is None:
                raise InputError(f"{name}: the compressed file is cut short; copy it again.") from error
            warn(f"{name}: the compressed file is cut short; reading what it holds.")
            yield b"".join(pieces)
            return
        except MemoryError:
            raise
        except Exception as error:  # each decompressor has an error class of its own
            raise InputError(f"{name}: is damaged after {expanded:,} bytes: {error}.") from error
    raise InputError(
        f"{name}: expands to more than the limit of {MAX_EXPANSION} times its size, "
        f"counting {LINE_COST_BYTES} bytes more for each line; "
        "decompress it first if that is expected."
    )
