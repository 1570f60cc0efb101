"""Text that both databases can hold.

Postgres refuses NUL, and neither takes a lone surrogate. Both get the same stand-ins, so that a log has
one hash and gives the same answers wherever it is. An event's body escapes NUL, and so keeps it.
"""

from collections.abc import Sequence
from typing import TypeVar

import msgspec

from hindcast.store.log.database.base import Row

NUL_SYMBOL = "\N{SYMBOL FOR NULL}"
T = TypeVar("T")


def storable(value: T) -> T | str:
    if isinstance(value, str) and ("\0" in value or not value.isascii()):
        return value.replace("\0", NUL_SYMBOL).encode(errors="backslashreplace").decode()
    return value


def storable_texts(texts: list[str]) -> list[str]:
    """Searches them all at once, since nearly none needs a change."""
    whole = "".join(texts)
    return texts if whole.isascii() and "\0" not in whole else list(map(storable, texts))


def storable_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Likewise, for rows that also hold other values."""
    try:
        encoded = msgspec.json.encode(rows)
        if b"\\" not in encoded or b"\\u0000" not in encoded:  # one byte is found far faster than six
            return rows
    except UnicodeEncodeError:
        pass
    return [tuple(map(storable, row)) for row in rows]
