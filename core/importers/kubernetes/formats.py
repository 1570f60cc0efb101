"""What Kubernetes writes that can be imported."""

from collections.abc import Iterator

from hindcast.core.importers.kubernetes.pods import read_pod_list
from hindcast.core.importers.source_events import SawPodList
from hindcast.core.importers.source_format import DocumentFormat
from hindcast.core.importers.wrappers.documents import Document, Outline, convert
from hindcast.core.yunikorn.wire import ListedPod


class PodList(DocumentFormat):
    id = "pod-list"
    title = "the output of `kubectl get pods -A -o json`"
    from_scheduler = False
    rank = 50

    def recognises(self, outline: Outline) -> bool:
        return outline.has("items.item.metadata.uid") and outline.has("items.item.spec")

    def read(self, document: Document) -> list[SawPodList]:
        return read_pod_list(_pods(document), document.name, document.tally)


def _pods(document: Document) -> Iterator[ListedPod]:
    for item in document.values("items.item"):
        pod = convert(item, ListedPod, document.name, "a pod")
        if item.get("kind", "Pod") == "Pod":  # `kubectl get all` lists more
            yield pod
