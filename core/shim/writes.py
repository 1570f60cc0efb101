"""What the shim asks of the API server. Each write is safe to repeat, and cannot reach another pod of the same name."""

from typing import Literal, NamedTuple

from msgspec import Struct

from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.objects import Manifest, Metadata
from hindcast.core.text.times import iso_time_ns

_JSON, _PATCH = "application/json", "application/strategic-merge-patch+json"
_MAX_NOTE_BYTES = 1024


class ApiCall(NamedTuple):
    method: str
    path: str
    body: Manifest
    content_type: str = _JSON


class PodName(NamedTuple):
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, about: Metadata) -> "PodName":
        return cls(about.namespace, about.name, about.uid)

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Write(Struct, frozen=True):
    pod: PodName

    @property
    def subject(self) -> str:
        """Only one write is wanted for a subject at a time."""
        return self.pod.uid

    def call(self) -> ApiCall:
        raise NotImplementedError


class Bind(Write, frozen=True):
    node: str

    def call(self) -> ApiCall:
        body = {"metadata": {"name": self.pod.name, "uid": self.pod.uid}, "target": {"name": self.node}}
        return ApiCall("POST", f"{self.pod.path}/binding", body)


class DeletePod(Write, frozen=True):
    def call(self) -> ApiCall:
        return ApiCall("DELETE", self.pod.path, {"preconditions": {"uid": self.pod.uid}})


class FailPod(Write, frozen=True):
    version: str
    reason: str
    message: str

    def call(self) -> ApiCall:
        return _status_patch(
            self.pod, self.version, {"phase": "Failed", "reason": self.reason, "message": self.message}
        )


class SelectNode(Write, frozen=True):
    """Tells a claim's provisioner where the volume is needed."""

    claim: str
    version: str
    node: str

    def call(self) -> ApiCall:
        path = f"/api/v1/namespaces/{self.pod.namespace}/persistentvolumeclaims/{self.claim}"
        about = {"resourceVersion": self.version, "annotations": {names.SELECTED_NODE: self.node}}
        return ApiCall("PATCH", path, {"metadata": about}, _PATCH)


class CreatePlaceholder(Write, frozen=True):
    app: str
    manifest: Manifest

    @property
    def subject(self) -> str:
        return str(self.pod)

    def call(self) -> ApiCall:
        return ApiCall("POST", self.pod.path.rpartition("/")[0], self.manifest)


class Notice(Write, frozen=True):
    """A write on which no decision rests. It waits for all others, and is not repeated if it fails."""

    at_ns: int


class DeleteEndedPod(Notice, frozen=True):
    """A placeholder that has failed keeps its name, which its successor needs."""

    def call(self) -> ApiCall:
        return DeletePod(self.pod).call()


class MarkUnschedulable(Notice, frozen=True):
    version: str
    message: str

    def call(self) -> ApiCall:
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": self.message,
        }
        since = {"lastTransitionTime": iso_time_ns(self.at_ns)}
        return _status_patch(self.pod, self.version, {"conditions": [condition | since]})


class PostEvent(Notice, frozen=True):
    controller: str
    kind: Literal["Normal", "Warning"]
    reason: str
    note: str

    def call(self) -> ApiCall:
        pod = self.pod
        body = {
            "metadata": {"generateName": f"{pod.name[:200].rstrip('.-')}-"},
            "eventTime": iso_time_ns(self.at_ns),
            "reportingController": self.controller,
            "reportingInstance": self.controller,
            "action": "Scheduling",
            "type": self.kind,
            "reason": self.reason,
            "note": self.note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
            "regarding": {"apiVersion": "v1", "kind": "Pod", **pod._asdict()},
        }
        return ApiCall("POST", f"/apis/events.k8s.io/v1/namespaces/{pod.namespace}/events", body)


def _status_patch(pod: PodName, version: str, status: Manifest) -> ApiCall:
    """The version makes it fail if the pod has been bound since we looked."""
    body = {"metadata": {"uid": pod.uid, "resourceVersion": version}, "status": status}
    return ApiCall("PATCH", f"{pod.path}/status", body, _PATCH)


class Answer(NamedTuple):
    write: Write
    outcome: Literal["done", "refused", "unknown"]  # `refused` is certain not to have been applied
    message: str = ""
    retry_after_ns: int = 0
    ended_uid: str = ""  # of a pod that has ended, and has the name of the one to be created
