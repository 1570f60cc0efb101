"""Pods that wait outside the scheduler's core: before it has an ask for them, or after it has placed them."""

from collections.abc import Iterator

from hindcast.core.explain import remarks
from hindcast.core.explain.answers import Why
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.phrases import some
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events.cluster import Hold, PodSeen
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import App, Pod
from hindcast.core.text.wording import plural

_OURS = ("yunikorn", None)
_HELD: dict[Hold, str] = {
    "scheduling_gate": "A scheduling gate keeps it from being scheduled",
    "volume": "It waits for a volume",
    "gang": "It is held back until its gang's placeholders are placed",
    "bind_failed": "Binding it to its node failed",
    "rejected": "It was rejected",
    "unsupported": "It needs something that this scheduler does not implement",
}


def is_unbound(real: ClusterPod) -> bool:
    """A rejected pod is marked Failed, but whoever made it is still waiting for it to run."""
    seen = real.seen
    return not seen.node and not real.gone and (seen.hold == "rejected" or not real.has_ended)


def waits(context: ExplainContext, pod: Pod) -> bool:
    """An allocation still waits until its pod is bound."""
    if pod.phase != "allocated":
        return True
    real = context.state.cluster.pods.get(pod.key)
    # The shim may send a pod as already placed although its bind failed.
    if pod.releasing or (pod.spec.recovered and not (real and real.seen.hold == "bind_failed")):
        return False
    if real:
        return is_unbound(real)
    return pod.key in context.disputed_keys and _bind_failure(context, pod) is not None


def created_ns(context: ExplainContext, pod: Pod) -> int:
    """A pod may be much older than its ask: it was held back, or the scheduler has restarted."""
    real = context.state.cluster.pods.get(pod.key)
    return real.created_ns if real and real.created_ns < pod.created_ns - SECOND_NS else pod.created_ns


def waited_ns(context: ExplainContext, real: ClusterPod) -> int:
    return max(0, (real.ended_ns or context.state.now_ns) - real.created_ns)


def unsent_pods(context: ExplainContext) -> Iterator[ClusterPod]:
    """Those that wait, and that the core has no ask for."""
    cluster = context.state.cluster
    for real in cluster.pods.values():
        if is_unbound(real) and context.ask_for(real.key) is None:
            yield real
    for partition in context.state.partitions.values() if context.state.imported else ():
        for app in partition.apps.values():
            if (first := _held_originator(context, app)) and first.key not in cluster.pods:
                yield first


def _held_originator(context: ExplainContext, app: App) -> ClusterPod | None:
    """The shim's log names a gang's first pod, and says nothing more of it while it is held back."""
    if app.state != "Accepted" or not unplaced_placeholders(app):
        return None
    for record in context.notes_on(app.id):
        note = record.event
        if isinstance(note, Noted) and note.topic == Topic.ORIGINATOR and note.key:
            if note.key in app.partition.pods:
                return None
            return ClusterPod(
                PodSeen(note.key, app=app.id, partition=app.partition.name), record.idx, record.at_ns
            )
    return None


def before_the_core(context: ExplainContext, real: ClusterPod) -> Why:
    seen, app = real.seen, context.app_of(real)
    if seen.hold:
        return _held(seen.hold, seen.detail)
    if seen.scheduler not in _OURS and context.state.imported:
        said = remarks.refusal_in(seen.detail or "", constraints_known=False)
        return said or Why("other_scheduler", f"It is for {seen.scheduler} to place.")
    if app and not seen.placeholder and (unplaced := unplaced_placeholders(app)):
        return Why(
            "gang",
            f"{_HELD['gang']}, and {plural(len(unplaced), 'placeholder')} of {app.id} still wait{'s' * (len(unplaced) == 1)}.",
        )
    if app and app.state in ("Failing", "Resuming") and app.task_groups:
        return Why("gang", f"Its gang timed out, and the placeholders of {app.id} are being removed.")
    if app and app.state == "Rejected":
        return Why("rejected", f"Its application {app.id} was rejected.")
    if failure := _latest_note(context, seen.app or "", seen.key, Topic.BIND_FAILED, real.idx):
        return _held("bind_failed", failure)
    if app and seen.task_group and not seen.placeholder and app.state in ("New", "Accepted"):
        return _held("gang", None)
    if seen.claims:
        return _held(
            "volume", f"the scheduler has not been asked to place it, and it claims {some(seen.claims)}"
        )
    return Why("unknown", "Kubernetes has it, but the scheduler has not been asked to place it.")


def despite_its_ask(context: ExplainContext, pod: Pod) -> Why | None:
    """The other holds are over once the core has the ask, whether or not a record says so."""
    real = context.state.cluster.pods.get(pod.key)
    if real and real.seen.hold in ("volume", "unsupported", "rejected"):
        return _held(real.seen.hold, real.seen.detail)
    return None


def before_the_bind(context: ExplainContext, pod: Pod) -> Why:
    real, placed = context.state.cluster.pods.get(pod.key), f"It was placed on {pod.node or 'a node'}"
    if real and real.seen.hold in ("volume", "bind_failed"):
        return _held(real.seen.hold, real.seen.detail)
    if (failure := _bind_failure(context, pod)) is not None:
        return _held("bind_failed", failure)
    if real and real.seen.claims:
        return Why(
            "volume", f"{placed}, and its volumes must be bound before it is: {some(real.seen.claims)}."
        )
    return Why("binding", f"{placed}, but Kubernetes is not known to have bound it.")


def _held(hold: Hold, detail: str | None) -> Why:
    assert hold
    words = " ".join((detail or "").split()).rstrip(".")
    return Why(hold, f"{_HELD[hold]}: {words}." if words else f"{_HELD[hold]}.")


def unplaced_placeholders(app: App) -> list[Pod]:
    return (
        [pod for pod in app.pods.values() if pod.spec.placeholder and pod.phase == "pending"]
        if app.task_groups
        else []
    )


def _bind_failure(context: ExplainContext, pod: Pod) -> str | None:
    return _latest_note(context, pod.app.id, pod.key, Topic.BIND_FAILED, pod.placed_idx)


def _latest_note(context: ExplainContext, app: str, key: str, topic: Topic, after_idx: int) -> str | None:
    for record in context.notes_on(app, key):
        if isinstance(note := record.event, Noted) and note.topic == topic and record.idx > after_idx:
            return note.text
    return None
