"""Taking an allocated pod to its node: first its volumes, and then the bind.

An allocation is given back only when it is certain that no bind of it has been applied. A bind that got
no answer may have succeeded, so its room stays taken and it is sent again.
"""

from dataclasses import dataclass

from hindcast.core.kubernetes import names
from hindcast.core.model.events.cluster import Hold
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Node, Pod
from hindcast.core.shim.cache import LivePod, ObjectCache
from hindcast.core.shim.pending_writes import PendingWrites, backoff_ns
from hindcast.core.shim.reminders import Reminders
from hindcast.core.shim.volumes import Held, VolumeNeeds, overloaded_driver, volume_needs
from hindcast.core.shim.writes import Answer, Bind, PodName, SelectNode, Write

PROVISIONING_NS = 600 * SECOND_NS
_AVOIDED_BACKOFFS = 10  # a node is avoided for this many times the pod's back-off


class GiveBack(Exception):
    """The allocation cannot be bound, so the pod must be pending again."""


@dataclass(slots=True)
class _Trouble:
    hold: Hold = ""
    detail: str = ""
    failures: int = 0
    give_back_ns: int | None = None  # its bind was refused, and it backs off until then
    avoided: tuple[str, ...] = ()
    avoided_until_ns: int = 0
    selected: SelectNode | None = None  # the last that succeeded


class Binder:
    def __init__(self, cache: ObjectCache, writes: PendingWrites, reminders: Reminders) -> None:
        self._cache, self._writes, self._reminders = cache, writes, reminders
        self._troubles: dict[str, _Trouble] = {}

    def forget(self, key: str) -> None:
        self._troubles.pop(key, None)

    def status(self, key: str) -> tuple[Hold, str]:
        trouble = self._troubles.get(key)
        return (trouble.hold, trouble.detail) if trouble else ("", "")

    def avoided_nodes(self, key: str, now_ns: int) -> tuple[str, ...]:
        trouble = self._troubles.get(key)
        if trouble and trouble.avoided and now_ns >= trouble.avoided_until_ns:
            trouble.avoided, trouble.hold, trouble.detail = (), "", ""
        return trouble.avoided if trouble else ()

    def answered(self, answer: Answer, failures: int, now_ns: int) -> None:
        write = answer.write
        if isinstance(write, SelectNode) and answer.outcome == "done":
            self._trouble(write.subject).selected = write
        elif isinstance(write, Bind) and answer.outcome != "done":
            trouble = self._trouble(write.subject)
            trouble.hold, trouble.detail = (
                "bind_failed",
                f"binding it to {write.node} failed: {answer.message}",
            )
            if answer.outcome == "refused":
                trouble.give_back_ns = now_ns + backoff_ns(trouble.failures + failures)
                self._writes.want(write.subject, None)
                self._reminders.add(trouble.give_back_ns, write.subject)
            self._cache.stale.pods.add(write.subject)

    def next_write(self, pod: LivePod, known: Pod, node: Node, now_ns: int) -> Write | None:
        """None while there is only waiting to do. Raises `GiveBack`."""
        attempt, trouble = self._writes.attempt(pod.key), self._troubles.get(pod.key)
        if attempt and isinstance(attempt.write, Bind) and attempt.write.node == node.id:
            return attempt.write
        if trouble and trouble.give_back_ns is not None:
            if now_ns < trouble.give_back_ns:
                return None
            raise self._avoid(pod, node, now_ns, "bind_failed", trouble.detail)
        if pod.seen.resources != known.spec.resources:  # the node was chosen for another size
            raise GiveBack
        if pod.seen.claims and (needs := self._checked_volumes(pod, node, now_ns)).unprovisioned:
            return self._provision(pod, node, needs, known.placed_ns, now_ns)
        if trouble and trouble.hold == "volume":
            trouble.hold, trouble.detail = "", ""
        return Bind(PodName.of(pod.object.metadata), node.id)

    def _checked_volumes(self, pod: LivePod, node: Node, now_ns: int) -> VolumeNeeds:
        """Pods that share a claim or a node may have been placed in the same instant, unaware of each other."""
        try:
            needs = volume_needs(self._cache, node.partition, pod)
        except Held:
            raise GiveBack from None
        if not needs.allow(node):
            raise GiveBack
        if driver := overloaded_driver(self._cache, node.partition, pod, node.id):
            raise self._avoid(
                pod, node, now_ns, "volume", f"{node.id} can attach no more volumes of {driver}"
            )
        return needs

    def _provision(
        self, pod: LivePod, node: Node, needs: VolumeNeeds, placed_ns: int, now_ns: int
    ) -> Write | None:
        trouble, first = self._trouble(pod.key), needs.unprovisioned[0].metadata.name
        if now_ns >= placed_ns + PROVISIONING_NS:
            raise self._avoid(
                pod, node, now_ns, "volume", f"no volume for {first} was provisioned on {node.id} in time"
            )
        detail = f"a volume for its PersistentVolumeClaim {first} is being provisioned on {node.id}"
        if trouble.detail != detail:
            trouble.hold, trouble.detail = "volume", detail
            self._reminders.add(placed_ns + PROVISIONING_NS, pod.key)
        for about in (claim.metadata for claim in needs.unprovisioned):
            if names.SELECTED_NODE in about.annotations:
                continue
            # A provisioner that fails removes the annotation, which asks for another node.
            last = trouble.selected
            if last and last.claim == about.name and last.version != about.resource_version:
                raise self._avoid(
                    pod,
                    node,
                    now_ns,
                    "volume",
                    f"no volume for {about.name} could be provisioned on {node.id}",
                )
            return SelectNode(PodName.of(pod.object.metadata), about.name, about.resource_version, node.id)
        return None

    def _avoid(self, pod: LivePod, node: Node, now_ns: int, hold: Hold, detail: str) -> GiveBack:
        trouble = self._trouble(pod.key)
        trouble.hold, trouble.detail, trouble.give_back_ns, trouble.selected = hold, detail, None, None
        trouble.failures += 1
        trouble.avoided = (*trouble.avoided, node.id)
        trouble.avoided_until_ns = now_ns + _AVOIDED_BACKOFFS * backoff_ns(trouble.failures)
        self._reminders.add(trouble.avoided_until_ns, pod.key)
        return GiveBack()

    def _trouble(self, key: str) -> _Trouble:
        return self._troubles.setdefault(key, _Trouble())
