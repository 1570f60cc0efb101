"""A scheduler's books in an operator's words. On screen a book is a *total*, and is named for what it counts."""

from collections.abc import Mapping

from hindcast.core.model.resources import COUNT
from hindcast.core.text.wording import plural, quantities

_RESOURCES_THAT_ARE = {
    "allocated": "in use",
    "occupied": "in use by other schedulers",
    "pending": "pending",
    "preempting": "being preempted",
    "placeholder": "held by placeholders",
}
_COUNTS_OF = {
    "slots": "starting application",
    "running": "running application",
    "allocations": "placed pod",
    "placeholders": "placeholder",
    "reservations": "reservation",
    "unreplaced": "unreplaced placeholder",
}


def scope_noun(scope: str) -> str:
    return "application" if scope == "app" else scope


def book_label(book: str) -> str:
    """`in use`, `running applications`."""
    return _RESOURCES_THAT_ARE.get(book) or f"{_COUNTS_OF[book]}s"


def owner_name(scope: str, owner: str, level: str | None = None) -> str:
    """`queue root.etl`, `user ann in root`."""
    return f"{scope_noun(scope)} {owner}" + (f" in {level}" if level and scope in ("user", "group") else "")


def book_name(kind: str, owner: str, level: str | None) -> str:
    """`queue root.etl: in use`, `user ann in root: running applications`."""
    scope, _, book = kind.partition(".")
    return f"{owner_name(scope, owner, level)}: {book_label(book)}"


def book_change(book: str, amounts: Mapping[str, int]) -> str:
    """`2 vcore more in use`, `1 starting application fewer`."""
    return _signed(book, amounts, ("more", "less"), ("more", "fewer"))


def book_excess(book: str, amounts: Mapping[str, int]) -> str:
    """`2 vcore too much in use`, `1 starting application too many`."""
    return _signed(book, amounts, ("too much", "too little"), ("too many", "too few"))


def _signed(
    book: str, amounts: Mapping[str, int], of_resources: tuple[str, str], of_counts: tuple[str, str]
) -> str:
    if book in _COUNTS_OF:
        count = amounts.get(COUNT, 0)
        return f"{plural(abs(count), _COUNTS_OF[book])} {of_counts[count < 0]}"
    sides = ({name: n * sign for name, n in amounts.items() if n * sign > 0} for sign in (1, -1))
    parts = [f"{quantities(side)} {word}" for side, word in zip(sides, of_resources, strict=True) if side]
    return f"{' and '.join(parts) or 'nothing more'} {_RESOURCES_THAT_ARE[book]}"
