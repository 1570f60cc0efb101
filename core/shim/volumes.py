"""What a pod's volumes need of its node, or why they allow none yet.

The scheduler knows nothing of volumes. What they need becomes a node affinity in the pod's ask, so it is
in the log, and a pod whose volumes allow no node is held back.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from hindcast.core.kubernetes import names
from hindcast.core.kubernetes.normal_form import node_affinity_of
from hindcast.core.kubernetes.objects import (
    ClaimObject,
    CsiNodeObject,
    PersistentVolumeObject,
    StorageClassObject,
)
from hindcast.core.model.constraints import NODE_NAME, NodeAffinity, Requirement
from hindcast.core.model.events.cluster import Hold
from hindcast.core.model.state import Node, Partition
from hindcast.core.rules.labels import matches
from hindcast.core.shim.cache import (
    CLAIMS,
    CSI_NODES,
    ONE_POD_ONLY,
    STORAGE_CLASSES,
    VOLUMES,
    LivePod,
    ObjectCache,
)

MAX_AFFINITY_TERMS = 256
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_ZONE_LABELS = {  # a volume's label, and the node's label that it is compared with
    **{f"topology.kubernetes.io/{level}": f"topology.kubernetes.io/{level}" for level in ("zone", "region")},
    **{
        f"failure-domain.beta.kubernetes.io/{level}": f"topology.kubernetes.io/{level}"
        for level in ("zone", "region")
    },
}


class Held(Exception):
    """The pod cannot be given to the scheduler now."""

    def __init__(self, hold: Hold, detail: str) -> None:
        super().__init__(detail)
        self.hold, self.detail = hold, detail


class VolumeNeeds(NamedTuple):
    affinity: NodeAffinity | None = None
    unprovisioned: tuple[ClaimObject, ...] = ()  # claims that wait to be told the pod's node

    def allow(self, node: Node) -> bool:
        labels = node.attributes | {NODE_NAME: node.id}
        return self.affinity is None or any(matches(term, labels) for term in self.affinity)


NO_NEEDS = VolumeNeeds()


def volume_needs(cache: ObjectCache, partition: Partition, pod: LivePod) -> VolumeNeeds:
    """Raises `Held`."""
    if not pod.seen.claims:
        return NO_NEEDS
    affinities: list[NodeAffinity | None] = []
    unprovisioned = []
    for namespace, name in pod.claims:
        claim = _usable_claim(cache, partition, pod, namespace, name)
        if claim.spec.volume_name and names.BIND_COMPLETED in claim.metadata.annotations:
            affinities += _of_volume(cache, claim)
        else:
            affinities += _of_class(cache, claim)
            unprovisioned.append(claim)
    return VolumeNeeds(_all_of(affinities), tuple(unprovisioned))


def _usable_claim(
    cache: ObjectCache, partition: Partition, pod: LivePod, namespace: str, name: str
) -> ClaimObject:
    claim: ClaimObject | None = cache.get(CLAIMS, name, namespace)
    if claim is None:
        raise Held("volume", f"its PersistentVolumeClaim {name} does not exist")
    if claim.metadata.deletion_timestamp:
        raise Held("volume", f"its PersistentVolumeClaim {name} is being deleted")
    if claim.status.phase == "Lost":
        raise Held("volume", f"its PersistentVolumeClaim {name} has lost its volume")
    named = {
        each.persistent_volume_claim.claim_name
        for each in pod.object.spec.volumes
        if each.persistent_volume_claim
    }
    if name not in named and not any(owner.uid == pod.key for owner in claim.metadata.owner_references):
        raise Held(
            "volume", f"the PersistentVolumeClaim {name}, for its ephemeral volume, belongs to another pod"
        )
    if ONE_POD_ONLY in claim.spec.access_modes:
        for other in cache.using_claim.of((namespace, name)).values():
            if other is not pod and (
                other.seen.node or (other.key in partition.pods and pod.key not in partition.pods)
            ):
                raise Held(
                    "volume",
                    f"its PersistentVolumeClaim {name} is for one pod at a time, and {other.seen.pod} has it",
                )
    return claim


def _of_volume(cache: ObjectCache, claim: ClaimObject) -> Iterable[NodeAffinity | None]:
    volume: PersistentVolumeObject | None = cache.get(VOLUMES, claim.spec.volume_name)
    if volume is None:
        raise Held("volume", f"the volume of its PersistentVolumeClaim {claim.metadata.name} does not exist")
    yield node_affinity_of(volume.spec.node_affinity.required if volume.spec.node_affinity else None)
    for label, on_node in _ZONE_LABELS.items():
        if zones := volume.metadata.labels.get(label):
            yield (
                (Requirement(on_node, values=tuple(zones.split("__"))),),
                (Requirement(on_node, "DoesNotExist"),),
            )


def _of_class(cache: ObjectCache, claim: ClaimObject) -> Iterable[NodeAffinity | None]:
    name = claim.metadata.name
    storage: StorageClassObject | None = cache.get(STORAGE_CLASSES, claim.spec.storage_class_name or "")
    if storage is None or storage.volume_binding_mode != "WaitForFirstConsumer" or claim.spec.volume_name:
        raise Held("volume", f"its PersistentVolumeClaim {name} is not bound to a volume yet")
    if storage.provisioner == _NO_PROVISIONER:
        problem = f"its PersistentVolumeClaim {name} needs a scheduler that chooses among existing volumes"
        raise Held("unsupported", f"{problem}, which Hindcast does not do; bind the claim to a volume first")
    if storage.allowed_topologies:
        yield tuple(
            tuple(
                Requirement(each.key, values=tuple(each.values or ()))
                for each in term.match_label_expressions
            )
            for term in storage.allowed_topologies
            if term.match_label_expressions
        )
    if node := claim.metadata.annotations.get(names.SELECTED_NODE):
        yield ((Requirement(NODE_NAME, values=(node,)),),)


def _all_of(affinities: Iterable[NodeAffinity | None]) -> NodeAffinity | None:
    combined: NodeAffinity | None = None
    for affinity in dict.fromkeys(each for each in affinities if each is not None):
        pairs = product(((),) if combined is None else combined, affinity)
        combined = tuple(tuple(dict.fromkeys(first + second)) for first, second in pairs)
        if len(combined) > MAX_AFFINITY_TERMS:
            raise Held(
                "unsupported", f"its volumes' node affinities make more than {MAX_AFFINITY_TERMS} cases"
            )
    return combined


def overloaded_driver(cache: ObjectCache, partition: Partition, pod: LivePod, node: str) -> str | None:
    """The CSI driver, if there is one, that could not attach the pod's volumes beside those on the node."""
    limits: CsiNodeObject | None = cache.get(CSI_NODES, node)
    if limits is None or not pod.seen.claims:
        return None
    placed, own_idx = partition.placed.get(node, {}), partition.pods[pod.key].placed_idx
    earlier = (cache.pods.get(key) for key, other in placed.items() if other.placed_idx < own_idx)
    others = {claim for each in (*cache.on_node.of(node).values(), *earlier) if each for claim in each.claims}
    added = {_driver(cache, *claim) for claim in set(pod.claims) - others}
    attached = Counter(_driver(cache, *claim) for claim in others.union(pod.claims))
    for driver in limits.spec.drivers or ():
        most = driver.allocatable.count if driver.allocatable else None
        if most is not None and driver.name in added and attached[driver.name] > most:
            return driver.name
    return None


def _driver(cache: ObjectCache, namespace: str, name: str) -> str | None:
    claim: ClaimObject | None = cache.get(CLAIMS, name, namespace)
    if claim is None:
        return None
    if volume := cache.get(VOLUMES, claim.spec.volume_name):
        return str(volume.spec.csi.driver) if volume.spec.csi else None
    storage: StorageClassObject | None = cache.get(STORAGE_CLASSES, claim.spec.storage_class_name or "")
    return storage.provisioner if storage else None
