"""Choices that differ from one repeat to the next, and are the same on every machine."""

import hashlib
import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import count

HALF = Fraction(1, 2)


def draw(repeat: int, name: str) -> int:
    """A 64-bit number that stands in for a random one."""
    digest = hashlib.blake2b(f"{repeat}:{name}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest)


def even_counts(share: Fraction, phase: Fraction = HALF) -> Iterator[int]:
    """How many to have of each item in a row, so that every stretch of the row is scaled by `share`."""
    for position in count():
        yield math.floor((position + 1) * share + phase) - math.floor(position * share + phase)


def copy_name(name: str, number: int) -> str:
    """Copy 0 is the original."""
    return f"{name}+{number}" if number else name
