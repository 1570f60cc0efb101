"""What a queue's properties mean, and which of them its children inherit."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal

from msgspec import Struct

from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.suggest import did_you_mean, quoted


class QueuePolicy(Struct, frozen=True):
    fair_apps: bool = False
    sort_by_priority: bool = True
    priority_fence: bool = False
    priority_offset: int = 0
    preemption: Literal["default", "fence", "disabled"] = "default"
    preemption_delay_ns: int = 30 * SECOND_NS
    quota_preemption_delay_ns: int = 0  # off
    backoff_asks: int = 0  # off
    backoff_delay_ns: int = 30 * SECOND_NS


_UNIT_NS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
_UNIT_NS |= {"s": SECOND_NS, "m": 60 * SECOND_NS, "h": 3600 * SECOND_NS}
_TERM = re.compile(rf"([0-9]{{1,30}}(?:\.[0-9]{{0,30}})?|\.[0-9]{{1,30}})({'|'.join(_UNIT_NS)})")
_DURATION = re.compile(rf"\+?(?:{_TERM.pattern})+")


def _duration_ns(text: str) -> int:
    terms = _TERM.findall(text) if _DURATION.fullmatch(text) else []
    total = sum(int(Fraction(number) * _UNIT_NS[unit]) for number, unit in terms)
    if not 0 < total < 2**63:
        raise ValueError("a positive duration such as 90s or 1h30m")
    return total


def _integer(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if (
            not re.fullmatch("[+-]?[0-9]{1,30}" if low else "[0-9]{1,30}", text)
            or not low <= int(text) <= high
        ):
            raise ValueError(f"a whole number from {low} to {high}")
        return int(text)

    return parse


def _choice(meanings: dict[str, object], fold: Callable[[str], str] = str.lower) -> Callable[[str], object]:
    def parse(text: str) -> object:
        if fold(text) not in meanings:
            raise ValueError(" or ".join(meanings))
        return meanings[fold(text)]

    return parse


_PROPERTIES: dict[str, tuple[str, Callable[[str], Any]]] = {
    "application.sort.policy": (
        "fair_apps",
        _choice({"fifo": False, "fair": True, "stateaware": False}, str),
    ),
    "application.sort.priority": ("sort_by_priority", _choice({"enabled": True, "disabled": False})),
    "priority.policy": ("priority_fence", _choice({"default": False, "fence": True})),
    "priority.offset": ("priority_offset", _integer(-(2**31), 2**31 - 1)),
    "preemption.policy": ("preemption", _choice({name: name for name in ("default", "fence", "disabled")})),
    "preemption.delay": ("preemption_delay_ns", _duration_ns),
    "quota.preemption.delay": ("quota_preemption_delay_ns", _duration_ns),
    "application.unschedasks.backoff": ("backoff_asks", _integer(0, 2**64 - 1)),
    "application.unschedasks.backoff.delay": ("backoff_delay_ns", _duration_ns),
}


def queue_policy(properties: dict[str, str]) -> QueuePolicy:
    """As in YuniKorn, an unknown property is ignored and a bad value means the default."""
    fields = {}
    for key, (field, parse) in _PROPERTIES.items():
        if key in properties:
            try:
                fields[field] = parse(properties[key])
            except ValueError:
                continue
    return QueuePolicy(**fields)


def is_scheduler_property(key: str) -> bool:
    return key in _PROPERTIES


def why_ignored(key: str, value: str) -> str:
    """Why a property that looks meant for the scheduler has no effect; empty if it has one."""
    if key not in _PROPERTIES:
        advice = did_you_mean(key, _PROPERTIES, cutoff=0.8)
        return advice and f"the property {quoted(key)} has no effect{advice}"
    if key == "quota.preemption.delay" and value in ("0", "0s"):
        return ""  # the usual way to say "off", which is also the default
    try:
        _PROPERTIES[key][1](value)
    except ValueError as expected:
        return f"{key} {quoted(value)} is replaced by the default; expected {expected}"
    return ""


def inherited(properties: dict[str, str]) -> dict[str, str]:
    """What a configured child starts from. Fences and offsets act at one level only."""
    resets = {"priority.policy": "default", "priority.offset": "0"}
    if properties.get("preemption.policy", "").lower() != "disabled":
        resets["preemption.policy"] = "default"
    return {key: resets.get(key, value) for key, value in properties.items()}
