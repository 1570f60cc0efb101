"""Redacting a record: its event, its origin and its source text."""

import re
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.importers.yarn import layouts
from hindcast.core.importers.yunikorn import console
from hindcast.core.importers.yunikorn.console_format import columns
from hindcast.core.model.events import Event, Record
from hindcast.core.model.events.base import Termination
from hindcast.core.model.events.decisions import Started
from hindcast.core.redaction.names import Names
from hindcast.core.text.input_limits import check_nesting
from hindcast.core.text.yaml_tree import YamlError, YamlNode, read_documents


def _each(kind: str, fields: str) -> dict[str, str]:
    return dict.fromkeys(fields.lower().split(), kind)


# What each field holds, in events, in configurations and in source records. Any other is prose.
_HOLDS = {
    **_each("app", "app appID applicationID askApplicationID victimApplicationID"),
    **_each("node", "node required_node nodeID targetNode victimNodeID"),
    **_each(
        "pod",
        "key for_key ask askKey alloc placeholder pod podName allocationKey askAllocationKey victimAllocationKey",
    ),
    **_each("user", "user users"),
    **_each("group", "group groups"),
    **_each("namespace", "namespace"),
    **_each("style", "gang_style"),
    **_each("task-group", "task_group taskGroupName"),
    **_each("partition", "partition"),
    **_each("name", "token digest value name"),
    **_each("queue", "queue queueName victimQueue"),
    **_each("acl", "submit_acl admin_acl submitacl adminacl"),
}
# Fields of events whose values Hindcast chooses, and `config`, which is redacted apart.
_OUR_WORDS = {"type", "sender", "scope", "book", "books", "state", "how", "timer", "faults", "scheduler"}
_OUR_WORDS |= {"node_sort", "reservation.policy", "sources", "source", "topic", "config"}
_QUANTITIES = {"resources", "capacity", "amount", "max_resources", "guaranteed", "placeholder_ask"}
_QUANTITIES |= {"resource_weights", "max", "maxresources", "resourceweights"}
_LABELS = re.compile(r"labels|annotations|tags|attributes", re.IGNORECASE)
_SCHEDULER_PROPERTY = re.compile(r"(?:application|preemption|priority|quota\.preemption)\.[a-z.]+")
_SCHEDULER_TAG = re.compile(r"namespace\.resource\w+|application\.create\.force|creationTime|foreign")
_TERMINATIONS = get_args(Termination)
_VERSION = re.compile(r"(?:Hadoop )?v?\d+(?:\.\d+){1,2}")
_ORIGIN = re.compile(r"(.*?)((?::record)?:\d+|)", re.DOTALL)
_RULES = ("provided", "user", "tag", "fixed")


class Redactor:
    """Give it a log's records in order."""

    def __init__(self) -> None:
        self._names = Names()
        self._imported = False
        self._in_our_words = False  # the fields at hand are an event's, not a source's or a user's

    def record(self, record: Record) -> Record:
        event = self._event(record.event)
        origin = _ORIGIN.fullmatch(record.origin) if record.origin else None
        return replace(
            record,
            event=event,
            origin=origin and self._names.name(origin[1], "file") + origin[2],
            source=record.source and self._source(record.source),
        )

    def _event(self, event: Event) -> Event:
        self._imported |= event.__struct_config__.tag == "covered"
        self._in_our_words = True
        fields = self._fields(msgspec.to_builtins(event))
        self._in_our_words = False
        if "config" in fields:
            fields["config"] = self._config(fields["config"])
        if isinstance(event, Started):
            version = _VERSION.match(event.version or "")
            fields["version"] = version and version[0]
        return msgspec.convert(fields, type(event))

    def _fields(self, fields: dict[Any, Any], inside: str = "") -> dict[Any, Any]:
        redacted = {}
        for field, value in fields.items():
            if (
                field == "name"
                and inside in ("rules", "placementrules", "parent")
                and str(value).lower() in _RULES
            ):
                redacted[field] = value
            elif field == "name" and isinstance(value, str):
                kind = fields.get("scope") or {"queues": "queue", "partitions": "partition"}.get(
                    inside, "app"
                )
                redacted[field] = self._text(kind, value)
            elif isinstance(value, dict) and (_LABELS.search(str(field)) or field == "node_selector"):
                if kept := self._labels(field, value):
                    redacted[field] = kept
            elif not _LABELS.search(str(field)):
                redacted[field] = self._value(str(field).lower(), value)
        return redacted

    def _value(self, field: str, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(field, value)
        if isinstance(value, list | tuple):
            # A bare string among postings is a scope.
            return [v if field == "postings" and isinstance(v, str) else self._value(field, v) for v in value]
        if not isinstance(value, dict):
            return value
        if field == "properties":
            return {k: v for k, v in value.items() if _SCHEDULER_PROPERTY.fullmatch(str(k))}
        if field in _QUANTITIES and not {"max", "guaranteed"} & set(value):
            return {self._names.resource(str(k)): self._value("", v) for k, v in value.items()}
        return self._fields(value, field)

    def _text(self, field: str, text: str) -> str:
        kind = _HOLDS.get(field)
        if self._in_our_words and (field in _OUR_WORDS or (field == "reason" and text in _TERMINATIONS)):
            return text
        if kind == "queue":
            return self._names.queue(text)
        if kind == "acl":
            return re.sub(r"[^\s,]+", lambda found: self._names.name(found[0], "user"), text)
        return self._names.name(text, kind) if kind else self._names.text(text)

    def _labels(self, field: str, labels: dict[str, Any]) -> dict[str, Any]:
        """Dropped, but for those by which our own scheduler decides: the copy must be judged alike."""
        name = self._names.name
        if self._imported:
            return {}
        if field in ("attributes", "node_selector"):
            return {name(k, "label"): self._value("name", v) for k, v in labels.items()}
        kept = {k: v for k, v in labels.items() if _SCHEDULER_TAG.fullmatch(k)}
        return kept | ({"namespace": name(labels["namespace"], "namespace")} if "namespace" in labels else {})

    def _config(self, text: str) -> str:
        """The same configuration without its comments. JSON is YAML."""
        try:
            documents = [self._value("", _plain(node)) for node in read_documents(text)]
        except YamlError:
            return self._names.text(text)
        return msgspec.json.format(msgspec.json.encode(documents[0])).decode() if documents else ""

    def _source(self, text: str) -> str:
        if text.startswith("{"):
            return self._json(text)
        if console.line_time(text) and (parts := columns(text)):
            # The time, level, logger and caller name nothing of the cluster's.
            message = self._names.text(parts[4])
            return "\t".join([*parts[:4], message, parts[5] and self._json(parts[5])]).rstrip()
        if line := layouts.LINE.match(text):
            stamp = text[: max(line.end(1), line.end(2))]
            return f"{stamp} {line[3].rpartition('.')[2]}: {self._names.text(line[4])}"
        return self._names.text(text)

    def _json(self, text: str) -> str:
        try:
            check_nesting(text, "")
            fields = msgspec.json.decode(text, type=dict[str, Any])
        except (msgspec.DecodeError, InputError):  # cut to the length that a log keeps
            return self._names.text(_LABELS.split(text)[0])
        return msgspec.json.encode(self._fields(fields)).decode()


def _plain(node: YamlNode) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_plain(child) for child in node.value]
    if node.plain and node.value and re.fullmatch(r"true|false|[1-9]\d{0,17}|0", node.value.lower()):
        return msgspec.json.decode(node.value.lower())
    return node.value
