"""An event's body in one line. It reads fields by name, so a new type of event needs nothing here."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_args

from msgspec import convert

from hindcast.core.model.constraints import Taint
from hindcast.core.model.events.base import DEFAULT_PARTITION, Scope
from hindcast.core.text.book_names import book_change, owner_name, scope_noun
from hindcast.core.text.times import moment
from hindcast.core.text.wording import duration, listed, plural, quantities, taint_text

_SUBJECTS = (("key", ""), ("app", "of "), ("node", "on "))
_SAID_ELSEWHERE = {"type", "key", "app", "node", "pod", "taken_ns"}
# A pod's first sighting describes all of it, which no line can hold. A later change to one of these is told.
_REST_OF_A_POD = {"created_ns", "groups", "can_preempt", "preemptible", "labels", "constraints"}
_QUANTITIES = {"resources", "capacity", "placeholder_ask"}
_SPEAK_FOR_THEMSELVES = {"reason", "state", "text", "problem", "topic", "how", "source", "phase"}
_SENDERS = {"during": "in the middle of a scheduling cycle", "manager": "from the simulated cluster"}
_LONGEST_TEXT = 120
_MOST_POSTINGS = _MOST_LABELS = 3
UUID = re.compile(r"\b([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


def narrate(body: Mapping[str, Any]) -> str:
    """`pod-1 of app-1 on node-1: 2 vcore; the node's total was not updated`."""
    if body.get("type") == "pod_seen" and "pod" in body:
        body = {field: value for field, value in body.items() if value and field not in _REST_OF_A_POD}
    return ": ".join(filter(None, (_subject(body), "; ".join(filter(None, _details(body))))))


def abbreviate(text: str) -> str:
    """With each UUID cut to its first group, for where it has been given in full."""
    return UUID.sub(r"\1", text)


def _subject(body: Mapping[str, Any]) -> str:
    names = {field: body.get(field) for field, _ in _SUBJECTS}
    if body.get("pod"):
        called = "/".join(filter(None, (body.get("namespace"), body["pod"])))
        names["key"] = f"{names['key']} ({called})" if names["key"] else called
    named = [(word, names[field]) for field, word in _SUBJECTS if names[field]]
    return " ".join(f"{word if position else ''}{name}" for position, (word, name) in enumerate(named))


def _details(body: Mapping[str, Any]) -> Iterator[str]:
    for field, value in body.items():
        if field in _SAID_ELSEWHERE or value is None or (field == "namespace" and body.get("pod")):
            continue
        name = field.removesuffix("_ns").replace("_", " ")
        if field in _PHRASES:
            yield _PHRASES[field](value)
        elif field in _QUANTITIES:
            yield quantities(value)
        elif field in _SPEAK_FOR_THEMSELVES:
            yield _brief(value)
        elif field.endswith(("timeout_ns", "duration_ns", "settle_ns")):
            yield f"{name} {duration(value)}"
        elif field.endswith("_ns") and isinstance(value, int):
            yield f"{name} {moment(value)}"
        elif isinstance(value, bool):
            yield name if value else f"not {name}"
        else:
            yield f"{name} {_brief(value) or 'none'}"


def _labels(labels: Mapping[str, str]) -> str:
    return f"labels {_brief(labels)}" if 0 < len(labels) <= _MOST_LABELS else plural(len(labels), "label")


def _taints(taints: list[Any]) -> str:
    return (
        f"taints {_brief([taint_text(convert(taint, Taint)) for taint in taints])}" if taints else "no taints"
    )


def _constraints(rules: Mapping[str, Any]) -> str:
    return f"has {listed(rule.replace('_', ' ') for rule in rules)}" if rules else "no constraints"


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


_PHRASES: dict[str, Callable[[Any], str]] = {
    "books": lambda books: f"{plural(len(books), 'kind')} of total",
    "cause_idx": lambda idx: f"caused by event {idx}",
    "constraints": _constraints,
    "detail": lambda words: words and f'"{_brief(" ".join(words.split()))}"',
    "hold": lambda hold: f"held ({hold.replace('_', ' ')})" if hold else "not held",
    "labels": _labels,
    "partition": lambda name: "" if name == DEFAULT_PARTITION else f"partition {name}",
    "postings": _postings,
    "readings": lambda readings: f"reports {plural(len(readings), 'total')}",
    "sender": lambda sender: _SENDERS.get(sender, sender),
    "taints": _taints,
}
