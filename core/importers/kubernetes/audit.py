"""The API server's audit log: each write to a pod or a node that succeeded.

How much a record holds depends on the audit policy. A whole object in the response is best. Without
one, a record still says that a pod was bound, changed phase or was deleted, though only by its name.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from hindcast.core.importers.kubernetes.cluster_events import (
    SawClusterSource,
    SawNode,
    SawPod,
    SawPodDeletion,
    saw_node,
    saw_pod,
)
from hindcast.core.importers.source_events import SourceEvent, Tally
from hindcast.core.importers.wrappers.unwrap import Numbered
from hindcast.core.kubernetes.describe import is_phase, stamp_ns
from hindcast.core.kubernetes.objects import NodeObject, PodObject
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.text.input_limits import check_nesting

AUDIT_LOG = "Kubernetes audit log"

_WRITES = frozenset({"create", "update", "patch", "delete", "deletecollection"})
_STAMP = re.compile(r'"(?:stageTimestamp|StageReceivedTime|timestamp)": ?"([^"]{20,40})"')
_GOOGLE_METHOD = re.compile(r"io\.k8s\.core\.v1\.(\w+)\.(?:(\w+)\.)?(\w+)")
_GOOGLE_NAME = re.compile(r"core/v1/(?:namespaces/([^/]+)/)?\w+(?:/([^/]+))?")


class _Target(Struct):
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    api_group: str = field(default="", name="apiGroup")


class _RequestOutcome(Struct):
    code: int = 0


class _Caller(Struct):
    username: str = ""


class _GoogleCall(Struct, rename="camel"):
    """The same facts, as a Cloud Logging entry has them. Its code is 0 for success."""

    method_name: str = ""
    resource_name: str = ""
    status: _RequestOutcome = field(default_factory=_RequestOutcome)
    request: Any = None
    response: Any = None


class _AuditRecord(Struct, rename="camel"):
    stage: str = ""
    verb: str = ""
    request_uri: str = field(default="", name="requestURI")
    user: _Caller = field(default_factory=_Caller)
    object_ref: _Target = field(default_factory=_Target)
    response_status: _RequestOutcome = field(default_factory=_RequestOutcome)
    request_object: Any = None
    response_object: Any = None
    proto_payload: _GoogleCall | None = None


class _AzureRow(Struct, rename="pascal"):
    """The same facts, as columns of `AKSAudit`. A query gives each nested one as JSON in a string."""

    stage: str = ""
    verb: str = ""
    request_uri: str = ""
    user: Any = None
    object_ref: Any = None
    response_status: Any = None
    request_object: Any = None
    response_object: Any = None


_decode_record = msgspec.json.Decoder(_AuditRecord).decode
_decode_row = msgspec.json.Decoder(_AzureRow).decode


def record_time(line: str) -> int | None:
    """The record's own stamp follows its objects, which may have fields of the same name."""
    try:
        return stamp_ns(datetime.fromisoformat(_STAMP.findall(line)[-1])) or None
    except (IndexError, ValueError):
        return None


class AuditParser:
    def __init__(self) -> None:
        self._begun = False

    def read(self, path: str, lines: Iterable[Numbered], tally: Tally) -> Iterator[SourceEvent]:
        for number, line in lines:
            if (at_ns := record_time(line)) is None:
                tally.not_understood += bool(line.strip())
                continue
            origin = f"{path}:{number}"
            if not self._begun:
                self._begun = True
                yield SawClusterSource(at_ns, origin, "", AUDIT_LOG)
            try:
                events = list(_changes(at_ns, origin, _decode(line)))
            except (msgspec.DecodeError, ValueError):
                tally.not_understood += 1
                continue
            tally.used += bool(events)
            yield from events


def _decode(line: str) -> _AuditRecord:
    record = _decode_record(line)
    if record.proto_payload:
        return _from_google(record.proto_payload)
    return record if record.stage else _from_azure(_decode_row(line))


def _changes(at_ns: int, origin: str, record: _AuditRecord) -> Iterator[SourceEvent]:
    target, response = record.object_ref, record.response_object
    done = record.stage == "ResponseComplete" and 200 <= record.response_status.code < 300
    if not done or record.verb not in _WRITES or target.api_group or "dryRun=" in record.request_uri:
        return
    if _field(record.request_object, "dryRun") or _field(record.request_object, "deleteOptions", "dryRun"):
        return
    if target.resource == "pods":
        yield from _pod_changes(at_ns, origin, record)
    elif target.resource == "nodes" and record.verb.startswith("delete"):
        listed = [_field(item, "metadata", "name") for item in _field(response, "items") or ()]
        for name in filter(None, map(_text, listed or [target.name])):
            yield SawNode(at_ns, origin, f"node {name} is deleted", NodeSeen(name), deleted=True)
    elif target.resource == "nodes" and _field(response, "metadata", "uid"):
        yield saw_node(at_ns, origin, msgspec.convert(response, NodeObject))


def _pod_changes(at_ns: int, origin: str, record: _AuditRecord) -> Iterator[SourceEvent]:
    target, request, response = record.object_ref, record.request_object, record.response_object
    named = PodSeen(target.uid or _text(_field(request, "metadata", "uid")), target.namespace, target.name)
    name = f"pod {target.namespace}/{target.name}"
    if _field(response, "metadata", "uid") and _field(response, "spec"):
        yield saw_pod(at_ns, origin, msgspec.convert(response, PodObject))
    elif target.subresource == "binding" and (node := _text(_field(request, "target", "name"))):
        yield SawPod(
            at_ns, origin, f"{name} is bound to {node}", replace(named, node=node, hold="", detail="")
        )
    elif target.subresource == "status" and is_phase(phase := _text(_field(request, "status", "phase"))):
        yield SawPod(at_ns, origin, f"{name} is {phase}", replace(named, phase=phase))
    elif record.verb.startswith("delete") or target.subresource == "eviction":
        options = _field(request, "deleteOptions") or request
        # A kubelet deletes a pod only when it has stopped.
        at_once = _field(options, "gracePeriodSeconds") == 0 or record.user.username.startswith(
            "system:node:"
        )
        if target.name:
            uid = _text(_field(options, "preconditions", "uid")) or named.key
            yield SawPodDeletion(at_ns, origin, f"{name} is to be deleted", replace(named, key=uid), at_once)
        for item in _field(response, "items") or ():
            seen = saw_pod(at_ns, origin, msgspec.convert(item, PodObject))
            yield seen
            yield SawPodDeletion(
                at_ns, origin, f"pod {seen.pod.namespace}/{seen.pod.pod} is to be deleted", seen.pod, at_once
            )


def _from_google(call: _GoogleCall) -> _AuditRecord:
    method, path = _GOOGLE_METHOD.fullmatch(call.method_name), _GOOGLE_NAME.match(call.resource_name)
    if not (method and path) or call.status.code:
        return _AuditRecord()
    return _AuditRecord(
        stage="ResponseComplete",
        verb=method[3],
        object_ref=_Target(method[1], method[2] or "", path[1] or "", path[2] or ""),
        response_status=_RequestOutcome(200),
        request_object=call.request,
        response_object=call.response,
    )


def _from_azure(row: _AzureRow) -> _AuditRecord:
    return _AuditRecord(
        row.stage,
        row.verb,
        row.request_uri,
        msgspec.convert(_column(row.user), _Caller),
        msgspec.convert(_column(row.object_ref), _Target),
        msgspec.convert(_column(row.response_status), _RequestOutcome),
        _column(row.request_object),
        _column(row.response_object),
    )


def _column(value: Any) -> dict[str, Any]:
    """Empty for one that holds no object."""
    if isinstance(value, str) and value.startswith("{"):
        check_nesting(value, "a column of AKSAudit")
        value = msgspec.json.decode(value)
    return value if isinstance(value, dict) else {}


def _field(value: Any, *path: str) -> Any:
    """A body may be a JSON patch, or a text that says that it was too large."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
