"""What an imported log's source said about a wait, and what such a log cannot tell."""

from collections.abc import Iterable, Iterator

from hindcast.core.explain.answers import Reason, Remark, Spell, WaitingAsk
from hindcast.core.explain.context import ExplainContext, sizes_are_known
from hindcast.core.model.events import Record
from hindcast.core.model.events.notes import SlotNote, Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import Partition, Pod
from hindcast.core.rules import limits

_SLOT_SETTINGS: dict[str, str] = {
    SlotNote.NO_QUEUE_SLOT: "maxapplications",
    SlotNote.NO_USER_SLOT: "limits.maxapplications",
}
_RETRACTS: dict[str, str] = {
    SlotNote.QUEUE_SLOT_FREE: SlotNote.NO_QUEUE_SLOT,
    SlotNote.USER_SLOT_FREE: SlotNote.NO_USER_SLOT,
}
_TOPICS = (Topic.WAITING, Topic.PASSED_OVER, Topic.MEMBER_TOO_LARGE, Topic.BIND_FAILED)


def _standing(pod: Pod, notes: Iterable[Record]) -> Iterator[Remark]:
    """The last word on each topic, unless it was taken back or overtaken."""
    latest_ns: dict[tuple[str, str | None], int] = {}
    admitted = pod.app.state != "Accepted" or pod.app.holds_slot
    settled = set(_SLOT_SETTINGS) if admitted else set()
    for record in notes:
        note = record.event
        if not isinstance(note, Noted) or note.topic not in _TOPICS or note.key not in (None, pod.key):
            continue
        if (about := _RETRACTS.get(note.text, note.text)) in _SLOT_SETTINGS:
            stands = about == note.text and about not in settled
            settled.add(about)
        else:
            # A dump makes several remarks at one instant.
            is_latest = latest_ns.setdefault((note.topic, note.key), record.at_ns) == record.at_ns
            stands = is_latest and record.idx > pod.idx
        if stands:
            yield Remark(record.idx, record.at_ns, record.origin, note.text)


def add_remarks(context: ExplainContext, pod: Pod, wait: WaitingAsk, notes: Iterable[Record]) -> None:
    """`notes` are its application's, newest first."""
    wait.source_said = list(_standing(pod, notes))[::-1]
    said = next((remark for remark in wait.source_said if remark.text in _SLOT_SETTINGS), None)
    if said is None or wait.reasons[0].cause not in ("unknown", "application-limit"):
        return
    spell = wait.spells[-1]
    if (
        wait.reasons[0].cause == "unknown"
        and said.idx < spell.from_idx
        and spell.lasted_ns < context.state.settle_ns
    ):
        return  # the slot has only just come free, and the scheduler has yet to notice
    if reported := wait.reasons[0].cause == "unknown":
        wait.reasons = [_reported_limit(context, pod, _SLOT_SETTINGS[said.text])]
        spell.waited_for = f"a slot under {wait.reasons[0].setting}"
    # The source felt the limit before any record showed it in the books.
    if reported or said.idx < spell.from_idx:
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
        reason.details.append(
            "So either a slot has only just come free, or one has leaked. A state dump from after this shows which."
        )
    return reason


def blind_spots(context: ExplainContext, partition: Partition | None, waits: bool) -> Iterator[str]:
    state = context.state
    if not state.imported:
        return
    if not state.unbroken:
        yield "The records start late or have a gap, so earlier events, and pods or nodes, may be missing."
    if not waits or partition is None:
        return
    if state.config is None:
        yield "The queues' limits: import again with --config queues.yaml, or with a state dump."
    if not sizes_are_known(partition):
        yield "The size of some nodes: the event stream or a state dump gives it."
    if "queue.allocated" not in state.covered:
        yield "The scheduler's own queue totals between state dumps. A leak in them shows only at a dump."
    yield "Affinities, taints, volumes and other predicates, which may rule out a node that has room."
    yield "Timers, and which pods may preempt or be preempted. The reasons above apply our rules to its records."
