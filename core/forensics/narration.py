"""An event's body in one line. It reads fields by name, so a new type of event needs nothing here."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from hindcast.core.model.events.base import Scope
from hindcast.core.text.wording import duration, plural, quantities

_SUBJECTS = (("key", ""), ("app", "of "), ("node", "on "))
_SAID_ELSEWHERE = {"type", "key", "app", "node", "taken_ns"}
_QUANTITIES = {"resources", "capacity", "placeholder_ask"}
_SPEAK_FOR_THEMSELVES = {"reason", "state", "text", "problem", "topic", "how", "source"}
_SENDERS = {"during": "inside a cycle", "manager": "from the built-in resource manager"}
_LONGEST_TEXT = 120
_MOST_POSTINGS = 3
UUID = re.compile(r"\b([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


def narrate(body: Mapping[str, Any]) -> str:
    """`pod-1 of app-1 on node-1: 2 vcore; booked to app`."""
    named = [(word, body[field]) for field, word in _SUBJECTS if body.get(field) is not None]
    subject = " ".join(f"{word if position else ''}{name}" for position, (word, name) in enumerate(named))
    return ": ".join(filter(None, (subject, "; ".join(_details(body)))))


def abbreviate(text: str) -> str:
    """With each UUID cut to its first group, for where it has been given in full."""
    return UUID.sub(r"\1", text)


def _details(body: Mapping[str, Any]) -> Iterator[str]:
    for field, value in body.items():
        if field in _SAID_ELSEWHERE or value is None:
            continue
        if field == "postings":
            yield _postings(value)
        elif field == "sender":
            yield _SENDERS.get(value, value)
        elif field in _QUANTITIES:
            yield quantities(value)
        elif field in _SPEAK_FOR_THEMSELVES:
            yield _brief(value)
        elif field.endswith(("timeout_ns", "duration_ns", "settle_ns")):
            yield f"{field.removesuffix('_ns')} {duration(value)}"
        else:
            yield field if value is True else f"{field} {_brief(value)}"


def _postings(postings: list[Any]) -> str:
    scopes = [posting for posting in postings if isinstance(posting, str)]
    by_amount: dict[str, list[str]] = {}
    for posting in postings:
        if not isinstance(posting, str):
            amounts = posting["amount"]
            gives_back = all(amount <= 0 for amount in amounts.values())
            size = quantities({name: -amount for name, amount in amounts.items()} if gives_back else amounts)
            owner = f"{posting['scope']} {posting['name']}"
            owner += "" if posting["book"] == "allocated" else f" ({posting['book']})"
            by_amount.setdefault(f"{size} {'off' if gives_back else 'onto'}", []).append(owner)
    parts = [f"{amount} {', '.join(dict.fromkeys(owners))}" for amount, owners in by_amount.items()]
    if len(parts) > _MOST_POSTINGS:
        parts = [plural(len(postings) - len(scopes), "posting")]
    if scopes:
        named = {posting if isinstance(posting, str) else posting["scope"] for posting in postings}
        missed = [scope for scope in get_args(Scope) if scope not in named]
        if missed and len(missed) <= len(scopes):
            parts.insert(0, f"not booked to {', '.join(missed)}")
        else:
            parts.insert(0, f"booked to {', '.join(scopes)}")
    return "; ".join(parts) or "booked nowhere"


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        text = ", ".join(f"{name}={item}" for name, item in value.items())
    elif isinstance(value, list):
        nested = any(isinstance(item, dict) for item in value)
        text = f"({len(value):,})" if nested else ", ".join(map(str, value)) or "none"
    else:
        text = str(value)
    if "\n" in text:
        return f"({plural(len(text.splitlines()), 'line')})"
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."
