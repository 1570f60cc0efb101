"""What became of an object that the state no longer holds."""

from collections.abc import Sequence

from hindcast.core.explain.answers import Explanation, Kind
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.lives import Life, Mention
from hindcast.core.explain.phrases import release_reason
from hindcast.core.explain.status import cluster_facts
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events import Event, Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.cluster import PodDeleted
from hindcast.core.text.wording import duration

_OWN_ENDINGS = {
    "pod": ("released", "ask_removed"),
    "application": ("app_removed",),
    "node": ("node_removed",),
    "queue": ("queue_removed",),
}
_SWEPT_AWAY = ("started", "gap", "partition_removed", "app_removed")


def own_ending(life: Life) -> Mention | None:
    """The event that names the object and ends it, or refuses to let it begin."""
    endings: tuple[str, ...] = _OWN_ENDINGS[life.kind]
    if not life.born:
        endings += ("rejected", "node_refunded", "pod_deleted") if life.kind == "pod" else ("rejected",)
    of_itself = (m for m in reversed(life.mentions) if life.kind == "pod" or not m.key)
    last_word = next((mention for mention in of_itself if mention.type in (*endings, "queue_set")), None)
    return last_word if last_word and last_word.type in endings else None


def rejected_application(life: Life, around: Sequence[Mention]) -> Mention | None:
    """A pod is refused with its application, whose rejection gives the cause."""
    refusals = (m for m in reversed(around) if m.type == "rejected" and not m.key)
    never_placed = life.kind == "pod" and not life.born and not any(mention.node for mention in life.mentions)
    return next(refusals, None) if never_placed else None


def outside_ending(life: Life, around: Sequence[Mention]) -> Mention | None:
    """The event that took it along with others. A foreign pod goes with its node."""
    endings = _SWEPT_AWAY if life.born else (*_SWEPT_AWAY, "node_removed")
    since = life.first_idx if life.born else life.last_idx
    return next((mention for mention in around if mention.type in endings and mention.idx > since), None)


def describe_ended(context: ExplainContext, life: Life, ending: Record | None, told: Explanation) -> None:
    real = context.state.cluster.pods.get(life.name) if life.kind == "pod" else None
    if ending is None and real:
        told.status, told.summary = _in_the_cluster(real)
    elif ending is None:
        told.status, told.summary = "unknown", "is named by events, but the log never shows it being accepted"
    else:
        told.status, what = _fate(ending.event, life.kind)
        told.summary = f"{what} (event {ending.idx}, {duration(context.state.now_ns - ending.at_ns)} ago)"
    if life.kind != "pod":
        return
    if app := next((mention.app for mention in life.mentions if mention.app), None):
        told.facts["Application"] = app
    if real:
        told.facts |= cluster_facts(context, real)
        if ending and not real.has_ended and real.seen.node:
            told.summary += f", but Kubernetes still has it on {real.seen.node}"
    partition = context.state.partitions.get(life.partition)
    for node in partition.nodes.values() if partition else ():
        if life.name in node.allocated.entries:
            told.status = "orphan"
            told.summary += f", but {node.id} still counts it"


def _in_the_cluster(real: ClusterPod) -> tuple[str, str]:
    if real.has_ended:
        return "ended", f"has {(real.seen.phase or 'ended').lower()}, and the scheduler never held it"
    return "uncounted", f"is on {real.seen.node}, but the scheduler does not count it"


def _fate(event: Event, kind: Kind) -> tuple[str, str]:
    match event:
        case d.Released():
            return (
                "released",
                f"was released{f' from {event.node}' if event.node else ''}: {release_reason(event.reason)}",
            )
        case d.AskRemoved():
            return "withdrawn", f"was withdrawn before it was placed: {release_reason(event.reason)}"
        case PodDeleted():
            return "removed", "was deleted, and the scheduler never held it"
        case d.Rejected(key=None, app=str(app)) if kind == "pod":
            return "rejected", f"was rejected with its application {app}: {event.reason}"
        case d.Rejected():
            return "rejected", f"was rejected: {event.reason}"
        case d.Started():
            return "forgotten", "was forgotten when the scheduler restarted"
        case d.PartitionRemoved():
            return "removed", "was removed with its partition"
        case d.AppRemoved() | d.NodeRemoved() | d.QueueRemoved() | d.NodeRefunded():
            return "removed", "was removed"
    return "unknown", "was lost from sight in a gap in the records"
