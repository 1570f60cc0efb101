"""A violation in one line, with its pod under the name that `kubectl` shows."""

from collections.abc import Iterable, Mapping

from hindcast.core.forensics.findings import what_is_wrong
from hindcast.core.forensics.narration import UUID
from hindcast.core.invariants.violations import Violation
from hindcast.store.log.reader import Log
from hindcast.store.overview.search import pod_names

PodNames = Mapping[str, str]  # namespace/name, by UID


def names_in(log: Log, violations: Iterable[Violation]) -> PodNames:
    keys = (violation.alloc_key or "" for violation in violations)
    return pod_names(log, dict.fromkeys(filter(UUID.fullmatch, keys)))


def in_words(violation: Violation, names: PodNames) -> str:
    text, key = what_is_wrong(violation), violation.alloc_key or ""
    name = names.get(key)
    return text.replace(key, name) if name and name not in text else text
