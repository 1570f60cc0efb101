"""What a run changes: the queue file, the number of nodes, or the load."""

import re
from fractions import Fraction

from msgspec import Struct

from hindcast.core.errors import InputError

_LARGEST_PERCENT = 1000
_SHARE = re.compile(r"\s*([0-9]{1,9}(?:\.[0-9]{1,6})?)\s*%\s*(?::(.*))?", re.DOTALL)


class Variant(Struct, frozen=True):
    name: str
    config: str | None = None  # None leaves the recorded ones
    node_share: Fraction = Fraction(1)
    node_label: tuple[str, str | None] | None = (
        None  # only the nodes with this key, and value if one is given
    )
    load: Fraction = Fraction(1)


def with_nodes(text: str) -> Variant:
    """From `80%`, `80%:pool=gpu` or `80%:gpu`."""
    share, label = _parse("--nodes", text, "80%, or 80%:pool=gpu for the nodes that have a label")
    if label is None:
        return Variant(f"nodes {_percent(share)}", node_share=share)
    key, equals, value = (part.strip() for part in label.partition("="))
    if not key:
        raise InputError(f"--nodes {text}: name a label after the colon, as in 80%:pool=gpu")
    name = f"nodes {_percent(share)}:{key}{equals}{value}"
    return Variant(name, node_share=share, node_label=(key, value if equals else None))


def with_load(text: str) -> Variant:
    share, label = _parse("--load", text, "150%")
    if label is not None or not share:
        raise InputError(f"--load {text}: give only a percentage above zero, such as 150%")
    return Variant(f"load {_percent(share)}", load=share)


def _parse(option: str, text: str, example: str) -> tuple[Fraction, str | None]:
    # A bare number could be a count, a factor or a percentage, and `+20%` could mean 120%.
    if not (found := _SHARE.fullmatch(str(text))):
        raise InputError(f"{option} {text}: give a percentage of what the log has, such as {example}")
    if (percent := Fraction(found[1])) > _LARGEST_PERCENT:
        raise InputError(f"{option} {text}: is more than the limit of {_LARGEST_PERCENT}%")
    return percent / 100, found[2]


def _percent(share: Fraction) -> str:
    return f"{float(share * 100):g}%"
