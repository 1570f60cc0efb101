"""Redacting free text: reasons, messages and the lines that a log was imported from."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from hindcast.core.config.names import ROOT
from hindcast.core.errors import InputError
from hindcast.core.importers.yarn import layouts
from hindcast.core.importers.yunikorn import console
from hindcast.core.importers.yunikorn.console_format import columns
from hindcast.core.redaction.names import Names
from hindcast.core.redaction.vocabulary import KEPT, MEASURES, WORDS
from hindcast.core.text.input_limits import check_nesting

_TOKEN = re.compile(r"[\w@](?:[\w@.:/+-]*[\w@])?")
_NUMBER = re.compile(r"([0-9]+)(?:\.[0-9]{1,17})?(?:E-[0-9]+|[kKMGTPE]i?B?|[mun]?s|[mh])?")
_SHORT_DIGITS = 5  # a longer number may be an account's or a person's, unless it is said to be a size
_SEPARATOR = re.compile(r"([:/])")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER = re.compile(r"[A-Za-z]+|[A-Z_]+")
_LABELS = re.compile(r"labels|annotations|tags|attributes", re.IGNORECASE)
# Fields of a source's records that hold a name, even one that is a common word and is in no event.
_NAMED = {
    field.lower(): kind
    for kind, fields in {
        "app": "app appID applicationID askApplicationID victimApplicationID",
        "node": "node nodeID targetNode victimNodeID",
        "pod": "key ask askKey alloc allocationKey askAllocationKey victimAllocationKey taskID",
        "pod-name": "pod podName taskName",
        "user": "user users",
        "group": "group groups",
        "namespace": "namespace",
        "task-group": "taskGroupName",
    }.items()
    for field in fields.split()
}


@lru_cache(maxsize=4096)
def _is_common(token: str) -> bool:
    """A listed word, or a program's identifier such as `usedCapacity` that is made of them."""
    if token.lower() in WORDS:
        return True
    return bool(_IDENTIFIER.fullmatch(token)) and all(word.lower() in WORDS for word in _WORD.findall(token))


def is_wording(text: str) -> bool:
    """Whether it holds only common words, and so can name nothing."""
    return all(map(_is_common, _TOKEN.findall(text)))


class Prose:
    def __init__(self, names: Names) -> None:
        self._names = names

    def text(self, text: str) -> str:
        """With only its common words and harmless numbers left as they were."""
        if not self._names.are_chosen:
            return ""
        before = ""

        def hide(found: re.Match[str]) -> str:
            nonlocal before
            hidden, before = self._token(found[0], before), found[0]
            return hidden

        return _TOKEN.sub(hide, text)

    def source(self, text: str) -> str:
        """A record of an import, in its own layout."""
        if text.startswith("{"):
            return self._json(text)
        if console.line_time(text) and (parts := columns(text)):
            time, level, logger, caller, message, fields = parts
            code = (_code_name(part) for part in (level, logger, caller))
            message = _TOKEN.sub(self._fixed_word, message)
            return "\t".join([time, *code, message, fields and self._json(fields)]).rstrip()
        if line := layouts.LINE.match(text):
            writer = _code_name(line["writer"].rpartition(".")[2])
            return f"{line['time']} {line['level']} {writer}: {self.text(line['message'])}"
        return self.text(text)

    def _fixed_word(self, found: re.Match[str]) -> str:
        """In a message that is always the same, a stand-in would tell which word it stands for."""
        return found[0] if _is_common(found[0]) and not self._names.identity(found[0]) else "..."

    def _token(self, token: str, before: str) -> str:
        names = self._names
        if token in KEPT["resource"] or token in KEPT["label"]:
            return token
        number = _NUMBER.fullmatch(token)
        if number and before.lower() in MEASURES:
            return token
        if stand_in := names.identity(token):
            return stand_in
        if _is_common(token) or (number and len(number[1]) <= _SHORT_DIGITS):
            return token
        if token.startswith(f"{ROOT}.") and ":" not in token:
            return names.queue(token)
        if stand_in := names.any_kind(token):
            return stand_in
        if token.endswith("-0") and (stand_in := names.identity(token[:-2])):  # YuniKorn 1.5's IDs
            return f"{stand_in}-0"
        head, _, tail = token.rpartition(":")
        if head and tail:
            sign, tail = ("-", tail[1:]) if tail.startswith("-") else ("", tail)
            return f"{self._token(head, before)}:{sign}{self._token(tail, head)}"
        if len(parts := _SEPARATOR.split(token)) > 1:
            return "".join(part if part in ":/" else self._token(part, "") for part in parts)
        return names.hide("name", token)

    def _json(self, text: str) -> str:
        try:
            check_nesting(text, "")
            fields = msgspec.json.decode(text, type=dict[str, Any])
        except (msgspec.DecodeError, InputError):  # cut to the length that a log keeps
            return self.text(_LABELS.split(text)[0])
        return msgspec.json.encode(self._value("", fields)).decode()

    def _value(self, field: str, value: Any) -> Any:
        if isinstance(value, dict):
            known = (key for key in value if not _LABELS.search(key) and _is_field(key))
            return {key: self._value(key, value[key]) for key in known}
        if isinstance(value, list):
            return [self._value(field, item) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if not isinstance(value, str):
            return value if abs(value) < 10**_SHORT_DIGITS or field.lower() in MEASURES else None
        if kind := _NAMED.get(field.lower()):
            return self._names.hide(kind, value)
        return self.text(value)


def _is_field(key: str) -> bool:
    return key in KEPT["resource"] or is_wording(key)


def _code_name(text: str) -> str:
    """A level, logger, class or source file of the scheduler's, if it is spelled with known words."""
    known = re.fullmatch(r"[A-Za-z_./$]*(?::[0-9]{1,5})?", text)
    return text if known and all(word.lower() in WORDS for word in _WORD.findall(text)) else "-"
