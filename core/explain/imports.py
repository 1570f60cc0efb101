"""What an imported log's source said about a wait, and what such a log cannot tell."""

from collections.abc import Iterator

from hindcast.core.explain import remarks, yarn
from hindcast.core.explain.answers import Reason, Spell, WaitingAsk
from hindcast.core.explain.context import ExplainContext, sizes_are_known
from hindcast.core.explain.remarks import SLOT_SETTINGS
from hindcast.core.model.state import Partition, Pod
from hindcast.core.rules import limits

_LATE_OR_BROKEN = (
    "The records start late or have a gap, so earlier events, and pods or nodes, may be missing."
)


def add_remarks(context: ExplainContext, pod: Pod, wait: WaitingAsk) -> None:
    """For a wait that has its spells."""
    wait.source_said = remarks.standing(context, pod)
    said = next((remark for remark in wait.source_said if remark.text in SLOT_SETTINGS), None)
    first = wait.reasons[0]
    if said is None or wait.reason not in ("max_applications", "user_limit", "group_limit"):
        return
    spell, reported = wait.spells[-1], first.cause not in ("application-limit", "resource-limit")
    if first.cause == "unknown" and said.idx < spell.from_idx and spell.lasted_ns < context.state.settle_ns:
        first.details.append("Its slot has only just come free, and the scheduler has yet to notice.")
        return
    if reported:
        others = [reason for reason in wait.reasons if reason.cause != "unknown"]
        wait.reasons = [_reported_limit(context, pod, SLOT_SETTINGS[said.text]), *others]
        spell.waited_for = f"a slot under {wait.reasons[0].setting}"
    # The source felt the limit before any record showed it in the books.
    if reported or (first.cause == "application-limit" and said.idx < spell.from_idx):
        idx, at_ns = max((said.idx, said.at_ns), (pod.idx, pod.created_ns))
        wait.spells = [Spell(spell.waited_for, idx, at_ns, context.state.now_ns - at_ns)]


def _reported_limit(context: ExplainContext, pod: Pod, setting: str) -> Reason:
    """The source blames a limit that the books, as far as they are known, do not show to be reached."""
    text = f"By the scheduler's own account, {setting} is reached, on {pod.app.queue or 'its queue'} or a queue above it."
    reason = Reason("application-limit", text, setting=setting)
    caps = [cap for cap in limits.caps_on(pod.app).app_counts if cap.setting == reason.setting]
    for cap in caps:
        used = cap.book.recounted + (cap.slots.recounted if cap.slots else 0)
        reason.details.append(f"{cap} is {cap.limit:,}; a recount finds {used:,} taken.")
    if foreseen := context.hindsight(book for cap in caps for book in (cap.book, cap.slots) if book):
        reason.details.append(f"A slot has leaked. {foreseen}")
    elif caps:
        proof = "A state dump" if setting == "maxapplications" else "YuniKorn's user and group usage"
        reason.details.append(
            f"So either a slot has only just come free, or one has leaked. {proof} from after this shows which."
        )
    return reason


def blind_spots(context: ExplainContext, partition: Partition | None, waits: bool) -> Iterator[str]:
    state = context.state
    if not state.imported:
        return
    if not state.unbroken:
        yield _LATE_OR_BROKEN
    if context.is_yarn and partition:
        yield from yarn.blind_spots(context, partition, waits)
    if not waits or partition is None or context.is_yarn:
        return
    yield from _missing_sources(context, partition)
    if state.cluster_only:
        return
    if "queue.allocated" not in state.covered:
        yield "The scheduler's own queue totals between state dumps. A leak in them shows only at a dump."
    yield "Timers, and which pods may preempt or be preempted. The reasons above apply our rules to its records."


def blind_spots_of_list(context: ExplainContext) -> Iterator[str]:
    """Why a list of waiting pods may be incomplete, or its reasons wrong."""
    state = context.state
    if not state.imported:
        return
    if not state.unbroken and not state.cluster.pods:
        yield _LATE_OR_BROKEN
    if context.is_yarn:
        yield "Containers that running applications wait for: a ResourceManager logs no requests."
        return
    if not state.cluster.pods:
        yield "Pods that never reached the scheduler, such as gated ones: import Kubernetes' list of pods too."
    for partition in state.partitions.values():
        yield from _missing_sources(context, partition)


def _missing_sources(context: ExplainContext, partition: Partition) -> Iterator[str]:
    state = context.state
    if state.cluster_only:
        yield "The scheduler's own state, such as its reservations: only Kubernetes' objects were imported."
    if state.config is None:
        yield "The queues' limits: import again with --config queues.yaml, or with a state dump."
    if not sizes_are_known(partition):
        yield "The size of some nodes: a list of nodes, the event stream or a state dump gives it."
    if not all(context.knows_constraints(pod) for pod in partition.pods.values() if pod.phase == "pending"):
        yield "Affinities, taints and other constraints: import Kubernetes' lists of pods and nodes too."
