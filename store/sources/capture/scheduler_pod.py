"""Which pod is the scheduler."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from msgspec import Struct, field

from hindcast.core.errors import InputError
from hindcast.core.kubernetes.describe import stamp_ns
from hindcast.core.kubernetes.objects import ApiObject, Named
from hindcast.core.model.events.cluster import ENDED_PHASES

_HELM_CONTAINER = "yunikorn-scheduler-k8s"
_TYPED = re.compile(r"(?:([a-z0-9][a-z0-9-]*)/)?([a-z0-9][a-z0-9.-]*)")


class _Restarts(Struct, rename="camel"):
    name: str = ""
    restart_count: int = 0


class _Placed(Struct, rename="camel"):
    node_name: str = ""
    containers: list[Named] = []


class _Progress(Struct, rename="camel"):
    phase: str = ""
    container_statuses: list[_Restarts] | None = None


class SchedulerPod(ApiObject):
    spec: _Placed = field(default_factory=_Placed)
    status: _Progress = field(default_factory=_Progress)

    @property
    def container(self) -> str:
        names = [container.name for container in self.spec.containers]
        return _HELM_CONTAINER if _HELM_CONTAINER in names or not names else names[0]

    @property
    def restarts(self) -> int:
        return sum(s.restart_count for s in self.status.container_statuses or () if s.name == self.container)

    @property
    def may_run(self) -> bool:
        return bool(self.spec.node_name) and self.status.phase not in ENDED_PHASES

    @property
    def log_path(self) -> str:
        return f"/api/v1/namespaces/{self.metadata.namespace}/pods/{self.metadata.name}/log"


class SchedulerName(NamedTuple):
    """The defaults are the Helm chart's. A Deployment's pods share only the start of their names."""

    namespace: str = "yunikorn"
    start: str = "yunikorn-scheduler"

    @classmethod
    def parse(cls, typed: str) -> Self:
        if not (found := _TYPED.fullmatch(typed.strip())):
            raise InputError(
                f"--scheduler-pod {typed}: give NAMESPACE/NAME, where NAME is the pod's or its Deployment's, "
                f"such as {cls()}."
            )
        return cls(found[1] or cls().namespace, found[2])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.start}"

    def path_of(self, resource: str) -> str:
        return f"/api/v1/namespaces/{self.namespace}/{resource}"

    def matches(self, pod: SchedulerPod) -> bool:
        return pod.metadata.name.startswith(self.start) and pod.may_run

    def choose(self, pods: Iterable[SchedulerPod]) -> SchedulerPod | None:
        """During a rollout there are two, and the newer will stay."""
        return max(filter(self.matches, pods), key=_rank, default=None)

    @property
    def not_found(self) -> str:
        return f"No scheduler runs as {self}, so its console log is not read; name it with --scheduler-pod."


def _rank(pod: SchedulerPod) -> tuple[bool, bool, int]:
    about = pod.metadata
    return about.deletion_timestamp is None, pod.status.phase == "Running", stamp_ns(about.creation_timestamp)
