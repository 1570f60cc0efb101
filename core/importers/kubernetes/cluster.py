"""Keeping `state.cluster` equal to what Kubernetes' objects say.

Several sources may describe one pod, each with its own delay and with times of its own precision. They
are reconciled by the fact that a pod's life runs one way: it is created, bound, ends and is deleted.
So a report never takes a pod back to an earlier stage, one with an older version is dropped, and only
what is new is written.
"""

from msgspec.structs import astuple, replace

from hindcast.core.importers.kubernetes.cluster_events import (
    SawBackdated,
    SawClusterSource,
    SawListed,
    SawNode,
    SawPod,
    SawPodDeletion,
    SawPodRemark,
    pod_name,
)
from hindcast.core.importers.kubernetes.placements import Placements
from hindcast.core.importers.source_events import ClusterEvent, SawPodList, SourceEvent
from hindcast.core.importers.timeline.memory import Latest
from hindcast.core.importers.timeline.pod_check import compare_watched_pod
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.model.cluster import Seen, news_in, updated
from hindcast.core.model.events.cluster import ENDED_PHASES, NodeDeleted, NodeSeen, PodDeleted, PodSeen


class ClusterTracker:
    """`placements` is given where no scheduler's output says what was placed."""

    def __init__(self, importer: ImportState, placements: Placements | None) -> None:
        self._importer, self._state, self._placements = importer, importer.state, placements
        self._versions: dict[str, int] = {}  # of live pods and nodes
        self._keys = {pod_name(real.seen): key for key, real in self._state.cluster.pods.items()}
        self._deleted_pods = Latest[None]()
        self._deleted_nodes = Latest[int]()  # with their last versions, since a name can come back
        self._remarks = Latest[SawPodRemark]()  # on pods that nothing has described yet
        self._last_list: SawPodList | None = None
        self.follows_changes = False  # a watch or an audit log is among the sources
        self.is_comparing = False  # the record at hand is one of theirs, and there is a scheduler to check

    def add(self, seen: ClusterEvent) -> None:
        match seen:
            case SawPod():
                self._pod_reported(seen)
            case SawNode():
                self._node_reported(seen)
            case SawPodDeletion():
                self._deletion_accepted(seen)
            case SawPodRemark():
                self._remarked(seen)
            case SawBackdated():
                self._fill_in(seen)
            case SawListed(kind="Pod"):
                for key in [key for key in self._state.cluster.pods if key not in seen.keys]:
                    self._delete_pod(seen, key)
            case SawListed(kind="Node"):
                for name in [name for name in self._state.cluster.nodes if name not in seen.keys]:
                    self._delete_node(seen, name)

    def pods_listed(self, seen: SawPodList) -> None:
        """A saved list may be much younger than its time. So what it lacks is deleted now only if no
        other source will say when that happened, and otherwise when they have all ended."""
        self._last_list = seen
        if not self.follows_changes:
            partition = self._importer.partition
            for key in self._absent_from_list(seen):
                if self._placements or not (key in partition.pods or key in partition.charges):
                    self._delete_pod(seen, key)

    def finish(self) -> None:
        if last := self._last_list:
            for key in self._absent_from_list(last):
                self._delete_pod(last, key)

    def watched_again(self, seen: SawClusterSource) -> None:
        """What a later watch does not begin with went while nobody watched."""
        for key in self._absent_from(seen.pods, seen.at_ns):
            self._delete_pod(seen, key)
        known = self._state.cluster.nodes.keys()
        for name in sorted(known - seen.nodes) if known & seen.nodes else ():
            self._delete_node(seen, name)

    def _absent_from_list(self, listed: SawPodList) -> list[str]:
        pods = {key: real.name.partition("/")[0] for key, real in listed.pods.items()}
        return self._absent_from(pods, listed.at_ns)

    def _absent_from(self, listed: dict[str, str], at_ns: int) -> list[str]:
        """`listed` has each pod's namespace. If they all share one, no other is taken to have been listed."""
        namespaces = set(listed.values())
        return [
            key
            for key, real in self._state.cluster.pods.items()
            if key not in listed
            and real.created_ns < at_ns
            and (len(namespaces) > 1 or real.seen.namespace in namespaces)
        ]

    def _pod_reported(self, seen: SawPod) -> None:
        key = self._key_of(seen.pod)
        if not key or key in self._deleted_pods or self._is_stale(key, seen.version):
            return
        if key in self._state.cluster.pods or (seen.pod.pod and not seen.deleted):
            self._describe_pod(seen, seen.pod if seen.pod.key else replace(seen.pod, key=key))
        if seen.deleted:
            self._deleted_pods.put(key, None)
            self._delete_pod(seen, key)

    def _deletion_accepted(self, seen: SawPodDeletion) -> None:
        if real := self._state.cluster.pods.get(self._key_of(seen.pod)):
            if seen.removes(real.seen):
                self._deleted_pods.put(real.key, None)
                self._delete_pod(seen, real.key)
            else:
                self._describe_pod(seen, PodSeen(real.key, terminating=True))

    def _remarked(self, seen: SawPodRemark) -> None:
        key = seen.pod.key
        real = self._state.cluster.pods.get(key)
        if real is None:
            earlier = self._remarks.get(key)
            if earlier and seen.hold is None:
                seen.hold = earlier.hold
            self._remarks.put(key, seen)
            return
        # The pod itself shows its gates, and an event about them may come after they have gone.
        about_gates = "scheduling_gate" in (seen.hold, real.seen.hold) and real.seen.constraints is not None
        if not (real.seen.node or real.has_ended or about_gates):
            self._describe_pod(seen, PodSeen(key, hold=seen.hold, detail=seen.says))

    def _fill_in(self, seen: SawBackdated) -> None:
        about, cluster = seen.about, self._state.cluster
        if isinstance(about, NodeSeen):
            if about.node not in self._deleted_nodes:
                known = cluster.nodes.get(about.node)
                self._describe_node(seen, _unknown_part(about, known) if known else about)
        elif real := cluster.pods.get(about.key):
            ends = about.phase in ENDED_PHASES
            self._describe_pod(seen, about if ends else _unknown_part(about, real.seen))
        elif about.pod and about.key not in self._deleted_pods:
            for at_ns, stage in seen.later:
                if at_ns < seen.at_ns:  # before the history begins, so it is no part of that
                    about = updated(about, stage)
            self._describe_pod(seen, about)

    def _describe_pod(self, seen: SourceEvent, about: PodSeen) -> None:
        pods = self._state.cluster.pods
        real = pods.get(about.key)
        news = news_in(_onwards(about, real.seen), real.seen) if real else about
        if news is None:
            return
        self._importer.write(seen, news)
        if news.pod:
            self._keys[pod_name(pods[about.key].seen)] = about.key
        if remark := self._remarks.pop(about.key, None):
            self._remarked(remark)
        if self._placements:
            self._placements.follow_pod(seen, pods[about.key], is_new=real is None)
        elif self.is_comparing:
            compare_watched_pod(self._importer, seen, pods[about.key])

    def _delete_pod(self, seen: SourceEvent, key: str) -> None:
        self._versions.pop(key, None)
        if real := self._state.cluster.pods.get(key):
            if self._keys.get(name := pod_name(real.seen)) == key:
                del self._keys[name]
            self._importer.write(seen, PodDeleted(key))
            if self._placements:
                self._placements.follow_pod(seen, real, is_new=False)
            elif self.is_comparing:
                compare_watched_pod(self._importer, seen, real)

    def _node_reported(self, seen: SawNode) -> None:
        name = seen.node.node
        if 0 < seen.version <= self._deleted_nodes.get(name, 0) or self._is_stale(name, seen.version):
            return
        if seen.deleted:
            self._delete_node(seen, name)
        else:
            self._deleted_nodes.pop(name, None)
            self._describe_node(seen, seen.node)

    def _describe_node(self, seen: SourceEvent, about: NodeSeen) -> None:
        nodes = self._state.cluster.nodes
        known = nodes.get(about.node)
        if news := news_in(about, known) if known else about:
            self._importer.write(seen, news)
            if self._placements:
                self._placements.follow_node(seen, nodes[about.node])

    def _delete_node(self, seen: SourceEvent, name: str) -> None:
        self._deleted_nodes.put(name, self._versions.pop(name, 0))
        if name in self._state.cluster.nodes:
            self._importer.write(seen, NodeDeleted(name))
        if self._placements:
            self._placements.remove_node(seen, name)

    def _key_of(self, about: PodSeen) -> str:
        return about.key or self._keys.get(pod_name(about), "")

    def _is_stale(self, key: str, version: int) -> bool:
        if version and version < self._versions.get(key, 0):
            return True
        if version:
            self._versions[key] = version
        return False


def _onwards(about: PodSeen, known: PodSeen) -> PodSeen:
    """The report, without whatever would take the pod back, and with the end of a hold that it implies."""
    if known.phase in ENDED_PHASES or (known.phase == "Running" and about.phase == "Pending"):
        about = replace(about, phase=None)
    if known.terminating:
        about = replace(about, terminating=None)
    if known.node or about.node:
        return replace(about, hold="" if known.hold else None, detail="" if known.detail else None)
    is_whole = about.terminating is not None
    if is_whole and about.hold is None and known.hold == "scheduling_gate":
        return replace(about, hold="", detail=about.detail or "")
    # YuniKorn's condition is the same sentence for every pod; its events say more.
    if is_whole and about.hold is None and known.detail and about.scheduler == "yunikorn":
        return replace(about, detail=None)
    if about.hold == "" and not known.hold:
        return replace(about, hold=None)
    return about


def _unknown_part(about: Seen, known: Seen) -> Seen:
    pairs = zip(about.__struct_fields__[1:], astuple(known)[1:], strict=True)
    return replace(
        about, **{name: None for name, value in pairs if value is not None and name != "partition"}
    )
