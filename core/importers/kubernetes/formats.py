"""What Kubernetes writes that can be imported."""

import re
from collections.abc import Iterator
from datetime import tzinfo

from hindcast.core.importers.kubernetes.audit import AuditParser, record_time
from hindcast.core.importers.kubernetes.lists import read_list
from hindcast.core.importers.kubernetes.since import begun_at
from hindcast.core.importers.kubernetes.watch import read_watch
from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.source_format import DocumentFormat, LogFormat
from hindcast.core.importers.wrappers.documents import Document, Outline
from hindcast.core.importers.wrappers.order import Clock


class _ObjectList(DocumentFormat):
    """A list is named for its first item, though `kubectl get` can put several kinds into one."""

    title = "Kubernetes' list of pods, nodes or events"
    from_scheduler = False
    rank = 70
    kind: str
    own_field: str  # that items of no other kind have

    def recognises(self, outline: Outline) -> bool:
        if kinds := outline.values("items.item.kind"):
            return self.kind == next((kind for kind in kinds if kind in ("Pod", "Node", "Event")), None)
        if lists := outline.values("kind"):
            return lists[0] == f"{self.kind}List" and outline.has("items.item.metadata")
        return outline.has("items.item.metadata.uid") and outline.has(f"items.item.{self.own_field}")

    def read(self, document: Document) -> Iterator[SourceEvent]:
        return read_list(document, self.kind)


class NodeList(_ObjectList):
    id = "node-list"
    kind, own_field = "Node", "status.allocatable"


class PodList(_ObjectList):
    id = "pod-list"
    kind, own_field = "Pod", "spec"


class KubernetesEventList(_ObjectList):
    id = "kubernetes-event-list"
    kind, own_field = "Event", "involvedObject"


class WatchStream(DocumentFormat):
    id = "kubernetes-watch"
    title = "a watch of them"
    from_scheduler = False
    rank = 65
    is_stream = True
    begun_at = staticmethod(begun_at)

    def recognises(self, outline: Outline) -> bool:
        kinds = outline.values("object.kind") or (
            outline.values("kind") if outline.has("metadata.uid") else []
        )
        return any(kind in ("Pod", "Node", "Event") for kind in kinds)

    def read(self, document: Document) -> Iterator[SourceEvent]:
        return read_watch(document)


class AuditLog(LogFormat):
    id = "kubernetes-audit-log"
    title = "the API server's audit log"
    from_scheduler = False
    rank = 60
    has_many_writers = True
    begun_at = staticmethod(begun_at)
    line_start = own_line = re.compile(
        r'\{\\?"kind\\?": ?\\?"Event\\?", ?\\?"apiVersion\\?": ?\\?"audit\.k8s\.io\\?/'
    )

    def record_path(self, outline: Outline) -> str | None:
        for path, prefix in (("", ""), ("item", "item."), ("items.item", "items.item.")):
            methods = outline.values(f"{prefix}protoPayload.methodName")
            has_id = outline.has(f"{prefix}auditID") or outline.has(f"{prefix}AuditId")
            if has_id or any(str(name).startswith("io.k8s.") for name in methods):
                return path
        return None

    def clock(self, zone: tzinfo) -> Clock:
        return record_time

    def parser(self, zone: tzinfo) -> AuditParser:
        return AuditParser()
