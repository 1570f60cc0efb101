"""What each field of an event holds, and so what becomes of it.

Only fields that can hold free text are listed; numbers, flags and literals are safe by their type. A
field with text that is not listed here is dropped, and fails a test.
"""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from hindcast.core.config import check_config
from hindcast.core.config.names import ACL_NAME, ANYONE, NAME, expression, is_expression, split_acl
from hindcast.core.config.parser import checksum
from hindcast.core.config.properties import is_scheduler_property, why_ignored
from hindcast.core.config.writer import write_config
from hindcast.core.faults import known_faults
from hindcast.core.model import tags as tag
from hindcast.core.model.books import KINDS
from hindcast.core.model.config import Config, Rule
from hindcast.core.model.constraints import NAMESPACE_NAME, NODE_NAME
from hindcast.core.redaction.names import Names
from hindcast.core.redaction.prose import Prose, is_wording
from hindcast.core.redaction.vocabulary import HOSTNAME, OWN_TEXTS
from hindcast.core.scheduler.placement import is_forced, tagged_resource

# Given a field's value, which is not None, and the struct that holds it.
Treatment = Callable[[Any, Any], Any]

_UNUSABLE = "unusable"  # for a value that the scheduler could not read either
_VERSION = re.compile(r"(?:Hadoop )?v?[0-9]{1,2}(?:\.[0-9]{1,2}){1,2}(?![0-9])")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_LABELLED_KINDS = {NODE_NAME: "node", HOSTNAME: "node", NAMESPACE_NAME: "namespace"}
_TAGGED_KINDS = {tag.REQUIRED_NODE: "node", tag.NAMESPACE: "namespace", tag.POD_NAME: "pod-name"}
_QUOTA_TAGS = ("namespace.resourcequota", "namespace.resourceguaranteed")
_KIND_BY_FIELD = {
    "app": "app",
    "node": "node required_node avoided_nodes",
    "pod": "key for_key placeholder",
    "pod-name": "pod",
    "user": "user users",
    "group": "group groups",
    "namespace": "namespace namespaces",
    "task-group": "task_group",
    "partition": "partition",
    "style": "gang_style",
    "scheduler": "scheduler",
    "claim": "claims",
    "label": "topology_key Requirement.key Taint.key Toleration.key",
    "value": "Taint.value Toleration.value",
    "protocol": "protocol",
    "address": "address",
    "token": "token digest",
}


def _each(hide: Callable[[str], str]) -> Treatment:
    return lambda value, owner: hide(value) if isinstance(value, str) else tuple(map(hide, value))


class FieldTreatments:
    def __init__(self, names: Names, prose: Prose, redact_config: Callable[[Config], Config]) -> None:
        self._names, self._redact_config = names, redact_config
        self._rule_tags = {"namespace"}  # the tags that placement rules read

        def own_or_prose(text: str) -> str:
            return text if text in OWN_TEXTS else prose.text(text)

        treatments: dict[str, Treatment] = {
            "queue": _each(names.queue),
            "AddApp.queue PodSeen.queue": _each(lambda queue: names.queue_or("queue", queue)),
            "Posting.name Reading.name": lambda name, book: self._named(book.scope, name),
            "TimerSet.name TimerEnded.name": self._timed,
            "resources capacity amount max_resources guaranteed placeholder_ask resource_weights": self._sizes,
            "labels attributes node_selector": self._labels,
            "Requirement.values": lambda values, test: self._label_values(test.key, values),
            "AddApp.tags AppAdded.tags": self._app_tags,
            "Ask.tags": self._pod_tags,
            "properties": self._properties,
            "submit_acl admin_acl": _each(self._acl),
            "Filter.users": lambda entries, _: self._filtered("user", entries),
            "Filter.groups": lambda entries, _: self._filtered("group", entries),
            "Rule.value": self._rule_value,
            "config": _each(self._config),
            "version": lambda version, _: (found := _VERSION.match(version)) and found[0],
            "faults": _each(lambda fault: fault if fault in known_faults() else names.hide("fault", fault)),
            "books": lambda books, _: tuple(book for book in books if book in KINDS),
            "topic source sources": _each(lambda text: text if is_wording(text) else own_or_prose(text)),
            "reason problem text detail": _each(own_or_prose),
        }
        treatments |= {fields: self._of_kind(kind) for kind, fields in _KIND_BY_FIELD.items()}
        self._treatments = {field: treat for fields, treat in treatments.items() for field in fields.split()}

    def treatment(self, owner: type, field: str) -> Treatment | None:
        return self._treatments.get(f"{owner.__name__}.{field}") or self._treatments.get(field)

    def _of_kind(self, kind: str) -> Treatment:
        return _each(lambda real: self._names.hide(kind, real))

    def _named(self, kind: str, name: str) -> str:
        return self._names.queue(name) if kind == "queue" else self._names.hide(kind, name)

    def _timed(self, name: str, timer: Any) -> str:
        return self._named("queue" if timer.timer == "quota" else "app", name)

    def _sizes(self, sizes: dict[str, Any], owner: object = None) -> dict[str, Any]:
        return {self._names.hide("resource", name): amount for name, amount in sizes.items()}

    # Labels

    def _labels(self, labels: dict[str, Any], owner: object) -> dict[str, Any]:
        return {self._names.hide("label", key): self._label_values(key, labels[key]) for key in labels}

    def _label_values(self, key: str, values: str | tuple[str, ...]) -> Any:
        if not isinstance(values, str):
            return tuple(self._label_values(key, value) for value in values)
        kind = _LABELLED_KINDS.get(key) or ("number" if _INTEGER.fullmatch(values) else "value")
        return self._names.hide(kind, values)

    # Tags

    def _pod_tags(self, tags: dict[str, str], owner: object) -> dict[str, str]:
        """Those that the scheduler reads."""
        kept = {key: self._names.hide(kind, tags[key]) for key, kind in _TAGGED_KINDS.items() if key in tags}
        if tag.FOREIGN in tags:
            kept[tag.FOREIGN] = "default"
        return kept | _creation_time(tags, tag.POD_CREATED)

    def _app_tags(self, tags: dict[str, str], owner: object) -> dict[str, str]:
        """Those that the scheduler or a placement rule reads. It ignores the case of their keys."""
        names, kept = self._names, _creation_time(tags, tag.APP_CREATED)
        for key, value in tags.items():
            if key.lower() == tag.FORCE_CREATE:
                kept[key] = "true" if is_forced({key: value}) else "false"
            elif key.lower() == "namespace.resourcemaxapps":
                kept[key] = value if re.fullmatch("[0-9]{1,20}", value) else _UNUSABLE
            elif key == tag.NAMED_QUEUE:
                kept[key] = value and names.queue_or("queue", value)
            elif key.lower() in _QUOTA_TAGS:
                quota = {name: {"value": n} for name, n in self._sizes(tagged_resource(value) or {}).items()}
                kept[key] = msgspec.json.encode({"resources": quota}).decode()
            elif key.lower() in self._rule_tags or not names.are_chosen:  # its rule may come later
                kind = "namespace" if key.lower() == "namespace" else "tag-value"
                kept[names.hide("tag", key)] = names.queue_or(kind, value)
        return kept

    # Configuration

    def _config(self, text: str) -> str:
        """One that is refused stays so, and two that differ go on differing."""
        checked = check_config(text)
        written = _UNUSABLE if checked.errors else write_config(self._redact_config(checked.config))
        return f"# {self._names.hide('configuration', checksum(text))}\n{written}\n"

    def _properties(self, properties: dict[str, str], owner: object) -> dict[str, str]:
        """One without effect is not dropped, since it can hide an inherited property or template."""
        hide = self._names.hide
        return dict(
            (key, _UNUSABLE if why_ignored(key, value) else value)
            if is_scheduler_property(key)
            else (hide("property", key), hide("value", value))
            for key, value in properties.items()
        )

    def _acl(self, acl: str) -> str:
        listed = split_acl(acl)
        if acl.strip() == ANYONE or [ANYONE] in listed.values():
            return ANYONE
        return " ".join(
            ",".join(self._names.hide(kind, name) for name in names if ACL_NAME[kind].fullmatch(name))
            for kind, names in listed.items()
        ).rstrip()

    def _filtered(self, kind: str, entries: tuple[str, ...]) -> tuple[str, ...]:
        """An expression becomes one that lists the log's names that it matches."""
        names = self._names
        if is_expression(entries):
            search = expression(entries[0])
            known = names.of_kind("user") | names.of_kind(kind)  # a user may be a group too
            matched = sorted(re.escape(known[real]) for real in known if search and search(real))
            return (f"^({'|'.join(matched) or 'nobody-0'})$",)
        valid = tuple(names.hide(kind, entry) for entry in entries if NAME[kind].fullmatch(entry))
        return valid or ("nobody-0",) * bool(entries)  # an empty filter would match everyone

    def _rule_value(self, value: str, rule: Rule) -> str:
        if rule.name == "tag":
            self._rule_tags.add(value)
            return self._names.hide("tag", value)
        return self._names.queue(value) if rule.name == "fixed" else ""


def _creation_time(tags: dict[str, str], key: str) -> dict[str, str]:
    return {key: tags[key]} if tag.unix_seconds(tags.get(key)) is not None else {}
