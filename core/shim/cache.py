"""The cluster as its watches last showed it, and the objects that must be compared again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from hindcast.core.config.wrapping import CONFIG_MAP_NAMES
from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.describe import app_id, describe_node, describe_pod
from hindcast.core.kubernetes.objects import (
    ApiObject,
    ClaimObject,
    ConfigMapObject,
    CsiNodeObject,
    NodeObject,
    PersistentVolumeObject,
    PodObject,
    StorageClassObject,
)
from hindcast.core.model.events.cluster import ENDED_PHASES, NodeSeen, PodSeen

K = TypeVar("K")
Name = tuple[str, str]  # a namespace, which may be empty, and a name
ONE_POD_ONLY = "ReadWriteOncePod"


class Collection(NamedTuple):
    path: str  # `{namespace}` stands for the scheduler's own
    kind: type[ApiObject]
    field_selector: str = ""


PODS = Collection("/api/v1/pods", PodObject, "status.phase!=Succeeded,status.phase!=Failed")
NODES = Collection("/api/v1/nodes", NodeObject)
NAMESPACES = Collection("/api/v1/namespaces", ApiObject)
CONFIG_MAPS = Collection("/api/v1/namespaces/{namespace}/configmaps", ConfigMapObject)
PRIORITY_CLASSES = Collection("/apis/scheduling.k8s.io/v1/priorityclasses", ApiObject)
CLAIMS = Collection("/api/v1/persistentvolumeclaims", ClaimObject)
VOLUMES = Collection("/api/v1/persistentvolumes", PersistentVolumeObject)
STORAGE_CLASSES = Collection("/apis/storage.k8s.io/v1/storageclasses", StorageClassObject)
CSI_NODES = Collection("/apis/storage.k8s.io/v1/csinodes", CsiNodeObject)
COLLECTIONS = (
    PODS,
    NODES,
    NAMESPACES,
    CONFIG_MAPS,
    PRIORITY_CLASSES,
    CLAIMS,
    VOLUMES,
    STORAGE_CLASSES,
    CSI_NODES,
)


class Update(NamedTuple):
    collection: Collection
    objects: list[tuple[Any, bool]]  # each with whether it was deleted
    is_list: bool = False  # these are all that exist


@dataclass(slots=True, eq=False)
class LivePod:
    """One of ours, or another scheduler's that is bound."""

    object: PodObject
    seen: PodSeen
    ours: bool
    arrival: int  # its place among all pods, oldest first
    key: str = field(init=False)
    app: str = field(init=False)

    def __post_init__(self) -> None:
        self.key, self.app = self.seen.key, self.seen.app or ""

    @property
    def claims(self) -> list[Name]:
        return [(self.object.metadata.namespace, name) for name in self.seen.claims or ()]


@dataclass(slots=True)
class Stale:
    pods: set[str] = field(default_factory=set)
    apps: set[str] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)
    namespaces: set[str] = field(default_factory=set)
    config: bool = False

    def __bool__(self) -> bool:
        return bool(self.pods or self.apps or self.nodes or self.namespaces or self.config)


class PodGroups(Generic[K]):
    def __init__(self) -> None:
        self._groups: dict[K, dict[str, LivePod]] = {}

    def of(self, group: K) -> dict[str, LivePod]:
        return self._groups.get(group, {})

    def add(self, group: K, pod: LivePod) -> None:
        self._groups.setdefault(group, {})[pod.key] = pod

    def remove(self, group: K, pod: LivePod) -> None:
        del (members := self._groups[group])[pod.key]
        if not members:
            del self._groups[group]


class ObjectCache:
    def __init__(self, scheduler_name: str) -> None:
        self.scheduler_name = scheduler_name
        self.unique_app_ids = False
        self.stale = Stale()
        self.pods: dict[str, LivePod] = {}
        self.nodes: dict[str, NodeSeen] = {}
        self.on_node, self.in_app, self.using_claim = PodGroups[str](), PodGroups[str](), PodGroups[Name]()
        self.held_back: set[str] = set()  # pods that wait for something other than a node, a claim or a gang
        self._waiting_for_claim = PodGroups[Name]()  # of those that use it, the ones that are not bound
        self._claim_of_volume: dict[str, Name] = {}
        self.unreadable: list[str] = []  # what was left out and why, until someone takes it
        self._others: dict[Collection, dict[Name, Any]] = {each: {} for each in COLLECTIONS}
        self._arrivals = count()

    def get(self, collection: Collection, name: str, namespace: str = "") -> Any:
        return self._others[collection].get((namespace, name))

    def every(self, collection: Collection) -> Iterable[Any]:
        return self._others[collection].values()

    def apply(self, update: Update) -> None:
        if update.collection is PODS:
            self._apply_pods(update)
        elif update.collection is NODES:
            self._apply_nodes(update)
        else:
            self._apply_others(update)

    def _apply_pods(self, update: Update) -> None:
        objects: list[tuple[PodObject, bool]] = update.objects
        if update.is_list:
            for key in self.pods.keys() - {pod.metadata.uid for pod, _ in objects}:
                self._drop(self.pods[key])
            objects = sorted(objects, key=lambda pair: str(pair[0].metadata.creation_timestamp))
        for pod, deleted in objects:
            if known := self.pods.get(pod.metadata.uid):
                self._drop(known)
            ours = pod.spec.scheduler_name == self.scheduler_name
            # A pod that is deleted before its bind can never be bound, though a finalizer may keep it.
            counts = bool(pod.spec.node_name) or (ours and not pod.metadata.deletion_timestamp)
            if counts and not deleted and pod.status.phase not in ENDED_PHASES:
                self._keep(pod, ours, known)

    def _keep(self, pod: PodObject, ours: bool, known: LivePod | None) -> None:
        try:
            seen = describe_pod(pod)
        except ValueError as error:
            return self.unreadable.append(f"pod {pod.metadata.namespace}/{pod.metadata.name}: {error}.")
        # A new label does not move a pod to another application, once it may have been sent.
        settled = known and known.seen.hold != "scheduling_gate"
        if (app := known.app if known and settled else app_id(pod.metadata, self.unique_app_ids)) != seen.app:
            seen = replace(seen, app=app)
        live = self.pods[seen.key] = LivePod(
            pod, seen, ours, known.arrival if known else next(self._arrivals)
        )
        self.stale.pods.add(live.key)
        if seen.node:
            self.on_node.add(seen.node, live)
        if ours:
            self.in_app.add(live.app, live)
        for claim in set(live.claims):
            self.using_claim.add(claim, live)
            if not seen.node:
                self._waiting_for_claim.add(claim, live)

    def _drop(self, pod: LivePod) -> None:
        del self.pods[pod.key]
        self.stale.pods.add(pod.key)
        self.held_back.discard(pod.key)
        if pod.seen.node:
            self.on_node.remove(pod.seen.node, pod)
        if pod.ours:
            self.in_app.remove(pod.app, pod)
            self.stale.apps.add(pod.app)
        for claim in set(pod.claims):
            self.using_claim.remove(claim, pod)
            if not pod.seen.node:
                self._waiting_for_claim.remove(claim, pod)
        self.mark_rivals_of(pod)

    def mark_rivals_of(self, pod: LivePod) -> None:
        """Those that wait for a claim which only one pod may have, and which this one may have given up."""
        for name in pod.claims:
            if (claim := self._others[CLAIMS].get(name)) and ONE_POD_ONLY in claim.spec.access_modes:
                self.stale.pods.update(self._waiting_for_claim.of(name).keys() - {pod.key})

    def _apply_nodes(self, update: Update) -> None:
        if update.is_list:
            self.stale.nodes.update(self.nodes)
            self.nodes.clear()
        for node, deleted in update.objects:
            name = node.metadata.name
            known = self.nodes.pop(name, None)
            try:
                if not deleted:
                    self.nodes[name] = describe_node(node)
            except ValueError as error:
                self.unreadable.append(f"node {name}: {error}.")
            if self.nodes.get(name) != known:  # most changes are heartbeats
                self.stale.nodes.add(name)

    def _apply_others(self, update: Update) -> None:
        collection, objects = update.collection, self._others[update.collection]
        changed = set(objects) if update.is_list else set()
        if update.is_list:
            objects.clear()
        for body, deleted in update.objects:
            if collection is CONFIG_MAPS and body.metadata.name not in CONFIG_MAP_NAMES:
                continue
            changed.add(name := (body.metadata.namespace, body.metadata.name))
            if deleted:
                objects.pop(name, None)
            else:
                objects[name] = body
        if collection is CONFIG_MAPS:
            self.stale.config |= update.is_list or bool(changed)
        elif collection is NAMESPACES:
            self.stale.namespaces.update(name for _, name in changed)
            self.stale.pods |= self.held_back
        elif collection is CLAIMS:
            self._index_claims(update)
            self._mark_waiting_for(changed)
        elif collection is VOLUMES:
            self._mark_waiting_for(filter(None, (self._claim_of_volume.get(name) for _, name in changed)))
        elif collection is STORAGE_CLASSES:
            self._mark_waiting_for(self._others[CLAIMS])

    def _index_claims(self, update: Update) -> None:
        if update.is_list:
            self._claim_of_volume.clear()
        for claim, deleted in update.objects:
            name, volume = (claim.metadata.namespace, claim.metadata.name), claim.spec.volume_name
            if deleted and self._claim_of_volume.get(volume) == name:
                del self._claim_of_volume[volume]
            elif not deleted and names.BIND_COMPLETED in claim.metadata.annotations:
                self._claim_of_volume[volume] = name

    def _mark_waiting_for(self, claims: Iterable[Name]) -> None:
        for claim in claims:
            self.stale.pods.update(self._waiting_for_claim.of(claim))
