"""An event's body in one line. It reads fields by name, so a new type of event needs nothing here."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from hindcast.core.model.events.base import Scope
from hindcast.core.text.book_names import book_change, owner_name, scope_noun
from hindcast.core.text.times import moment
from hindcast.core.text.wording import duration, listed, plural, quantities

_SUBJECTS = (("key", ""), ("app", "of "), ("node", "on "))
_SAID_ELSEWHERE = {"type", "key", "app", "node", "taken_ns"}
_QUANTITIES = {"resources", "capacity", "placeholder_ask"}
_SPEAK_FOR_THEMSELVES = {"reason", "state", "text", "problem", "topic", "how", "source"}
_SENDERS = {"during": "in the middle of a scheduling cycle", "manager": "from the simulated cluster"}
_LONGEST_TEXT = 120
_MOST_POSTINGS = 3
UUID = re.compile(r"\b([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


def narrate(body: Mapping[str, Any]) -> str:
    """`pod-1 of app-1 on node-1: 2 vcore; the node's total was not updated`."""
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
        elif field.endswith("_ns") and isinstance(value, int):
            yield f"{field.removesuffix('_ns')} {moment(value)}"
        elif field == "readings":
            yield f"reports {plural(len(value), 'total')}"
        else:
            yield field if value is True else f"{field} {_brief(value)}"


def _postings(postings: list[Any]) -> str:
    """A bare scope was posted to as the event implies, so it is news only if another was not."""
    scopes = [posting for posting in postings if isinstance(posting, str)]
    stated = [posting for posting in postings if not isinstance(posting, str)]
    by_change: dict[str, dict[str, None]] = {}
    for posting in stated:
        owner = owner_name(posting["scope"], posting["name"])
        by_change.setdefault(book_change(posting["book"], posting["amount"]), {})[owner] = None
    parts = [
        f"{listed(owners)} count{'s' * (len(owners) == 1)} {change}" for change, owners in by_change.items()
    ]
    if len(parts) > _MOST_POSTINGS:
        parts = [f"{plural(len(stated), 'total')} changed"]
    if scopes:
        in_part = dict.fromkeys(posting["scope"] for posting in stated if posting["scope"] not in scopes)
        missed = [scope for scope in get_args(Scope) if scope not in scopes and scope not in in_part]
        if len(missed) > len(scopes):
            parts.insert(0, f"only {_totals_of(scopes)} updated")
        else:
            parts[:0] = [f"{_totals_of(missed)} not updated"] if missed else []
            parts += [f"no other {scope_noun(scope)} was updated" for scope in in_part]
    return "; ".join(parts) or ("every total was updated" if scopes else "no total was updated")


def _totals_of(scopes: list[str]) -> str:
    owners = listed(f"{scope_noun(scope)}'s" for scope in scopes)
    return f"the {owners} {'total was' if len(scopes) == 1 else 'totals were'}"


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
