"""The limits on what is read from users' files, and the line splitter that keeps to them."""

import io
import re
from collections.abc import Iterable, Iterator

from hindcast.core.errors import InputError

MIB = 1 << 20
MAX_RECORD_CHARS = 16 * MIB  # one line, or one element of a streamed JSON document
MAX_NESTING = 100
MAX_EXPANSION = 500  # logs shrink about 20 times; gzip cannot pass 1,032
FREE_EXPANSION_BYTES = 16 * MIB
LINE_COST_BYTES = 100  # reading a line takes time however short it is, so each counts as this much more

_BRACKET_OR_STRING = re.compile(r'[\[\]{}]|"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
_ONE_KIND_OF_OPENING = bytes.maketrans(b"[", b"{")
_ALL_BUT_OPENINGS = bytes(set(range(256)) - set(b"[{\n"))


def too_long(where: str) -> InputError:
    return InputError(f"{where}: the record is longer than the limit of {MAX_RECORD_CHARS // MIB} MiB.")


def too_deep(where: str) -> InputError:
    return InputError(f"{where}: the record is nested deeper than the limit of {MAX_NESTING} levels.")


def check_nesting(text: str, where: str) -> None:
    """Refuse JSON that would take a recursive parser too deep."""
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text):
        first = text[token.start()]
        depth += (first in "[{") - (first in "]}")
        if depth > MAX_NESTING:
            raise too_deep(where)


def may_nest_deeply(lines: list[str]) -> bool:
    """Whether any line opens enough brackets to need `check_nesting`, at one look for them all."""
    text = "\n".join(lines).encode(errors="surrogatepass")
    openings = text.translate(_ONE_KIND_OF_OPENING, _ALL_BUT_OPENINGS)
    # A record from an export may have line breaks of its own, which would divide its count.
    return b"{" * (MAX_NESTING + 1) in openings or openings.count(b"\n") >= len(lines)


def split_lines(chunks: Iterable[str], name: str) -> Iterator[list[str]]:
    """The lines of a text, without their endings, a chunk's worth at a time."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    pending: list[str] = []
    count = pending_chars = 0
    for chunk in map(newlines.decode, chunks):
        pending.append(chunk)
        end = chunk.find("\n")
        pending_chars += len(chunk) if end < 0 else end
        if pending_chars > MAX_RECORD_CHARS:
            raise too_long(f"{name}:{count + 1}")
        if end >= 0:
            lines = "".join(pending).split("\n")
            pending = [lines.pop()]
            pending_chars = len(pending[0])
            count += len(lines)
            yield lines
    if pending_chars:
        yield ["".join(pending)]
