"""The source events of Kubernetes' own objects.

Their text is a summary and never the object, whose environment and arguments often hold secrets.
"""

from typing import Literal

from hindcast.core.importers.source_events import ClusterEvent
from hindcast.core.kubernetes.describe import describe_node, describe_pod
from hindcast.core.kubernetes.objects import Metadata, NodeObject, PodObject
from hindcast.core.model.events.cluster import ENDED_PHASES, Hold, NodeSeen, PodSeen

Kind = Literal["Pod", "Node"]


class SawClusterSource(ClusterEvent):
    """A source of changes begins here, or begins again."""

    kind: str  # such as "Kubernetes watch"
    # What a watch begins with.
    pods: dict[str, str] = {}  # each UID's namespace
    nodes: frozenset[str] = frozenset()


class SawPod(ClusterEvent):
    """`pod.key` is empty where the record gives only the pod's name."""

    pod: PodSeen
    version: int = 0  # 0 if unknown
    deleted: bool = False


class SawPodDeletion(ClusterEvent):
    """A deletion was accepted. A pod that runs may stay for its grace period."""

    pod: PodSeen
    at_once: bool

    def removes(self, known: PodSeen) -> bool:
        return self.at_once or known.phase in ENDED_PHASES or not known.node


class SawNode(ClusterEvent):
    node: NodeSeen
    version: int = 0
    deleted: bool = False


class SawBackdated(ClusterEvent):
    """What a later list shows to have been true already. It only fills in what is unknown."""

    about: PodSeen | NodeSeen
    later: tuple[tuple[int, PodSeen], ...] = ()  # with a pod's creation: its bind and its end, and when
    is_inferred = True


class SawPodRemark(ClusterEvent):
    """A scheduler's word on why a pod waits. A field that is None is not affected."""

    pod: PodSeen
    hold: Hold | None
    says: str | None


class SawListed(ClusterEvent):
    """These are all that exist now, so any other has been deleted."""

    kind: Kind
    keys: frozenset[str]  # pods' UIDs, or nodes' names


class SawConfig(ClusterEvent):
    """The queue ConfigMaps now hold this valid queues.yaml."""

    config: str
    awaits_restart: bool  # the scheduler has been told not to reload it


def saw_pod(at_ns: int, origin: str, pod: PodObject, deleted: bool = False) -> SawPod:
    """Raises ValueError for a quantity that Kubernetes would not have accepted."""
    about, described = pod.metadata, describe_pod(pod)
    deleted = deleted or _has_run_out(about)
    where = f" on {described.node}" if described.node else ""
    text = f"pod {about.namespace}/{about.name} is {'deleted' if deleted else described.phase}{where}"
    return SawPod(at_ns, origin, text, described, _version(about), deleted)


def saw_node(at_ns: int, origin: str, node: NodeObject, deleted: bool = False) -> SawNode:
    """Raises ValueError, as `saw_pod`."""
    text = f"node {node.metadata.name} {'is deleted' if deleted else 'exists'}"
    return SawNode(at_ns, origin, text, describe_node(node), _version(node.metadata), deleted)


def pod_name(about: PodSeen) -> tuple[str | None, str | None]:
    return about.namespace, about.pod


def _has_run_out(about: Metadata) -> bool:
    """This is an object's last state, which not every source marks as a deletion."""
    return (
        bool(about.deletion_timestamp) and about.deletion_grace_period_seconds == 0 and not about.finalizers
    )


def _version(about: Metadata) -> int:
    """Versions are opaque by contract, but every API server counts them up."""
    text = about.resource_version
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else 0
