"""What the scheduler of an imported log said about a wait, and which reason that amounts to."""

import re
from collections.abc import Container, Iterator
from itertools import chain

from hindcast.core.explain.answers import Remark, Why
from hindcast.core.explain.context import ExplainContext
from hindcast.core.model.events.notes import SlotNote, Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import Pod
from hindcast.core.rules import limits

SLOT_SETTINGS: dict[str, str] = {
    SlotNote.NO_QUEUE_SLOT: "maxapplications",
    SlotNote.NO_USER_SLOT: "limits.maxapplications",
}
_RETRACTS: dict[str, str] = {
    SlotNote.QUEUE_SLOT_FREE: SlotNote.NO_QUEUE_SLOT,
    SlotNote.USER_SLOT_FREE: SlotNote.NO_USER_SLOT,
}
_TOPICS = (Topic.WAITING, Topic.PASSED_OVER, Topic.MEMBER_TOO_LARGE, Topic.BIND_FAILED)
# YuniKorn passes on the words of Kubernetes' filters, so these fit kube-scheduler's messages too.
_OVER_QUEUE, _OVER_USER = "does not fit in queue", "exceeds the available user quota"
_OVER_CLUSTER = f"{_OVER_QUEUE} 'root'"
_ABOUT_VOLUMES = re.compile(r"volume", re.IGNORECASE)
_ABOUT_CONSTRAINTS = re.compile(
    r"didn't (match|satisfy|have free ports)|untolerated taint|were unschedulable"
)
_ABOUT_ROOM = re.compile(r"Insufficient |Too many pods")


def standing(context: ExplainContext, pod: Pod) -> list[Remark]:
    """The last word on each topic, unless it was taken back or overtaken. Oldest first."""
    return list(_newest_first(context, pod))[::-1]


def _newest_first(context: ExplainContext, pod: Pod, topics: Container[str] = _TOPICS) -> Iterator[Remark]:
    latest_ns: dict[tuple[str, str | None], int] = {}
    admitted = pod.app.state != "Accepted" or pod.app.holds_slot
    settled = set(SLOT_SETTINGS) if admitted else set()
    for record in context.notes_on(pod.app.id, pod.key):
        note = record.event
        if not isinstance(note, Noted) or note.topic not in topics or record.idx < pod.app.idx:
            continue
        if (about := _RETRACTS.get(note.text, note.text)) in SLOT_SETTINGS:
            stands = about == note.text and about not in settled
            settled.add(about)
        else:
            # A dump makes several remarks at one instant.
            is_latest = latest_ns.setdefault((note.topic, note.key), record.at_ns) == record.at_ns
            stands = is_latest and record.idx > pod.idx
        if stands:
            yield Remark(record.idx, record.at_ns, record.origin, note.text)


def last_words(context: ExplainContext, pod: Pod) -> str | None:
    """A dump's remarks come last, because they count all that has ever held the ask."""
    real = context.state.cluster.pods.get(pod.key)
    said = chain(
        (remark.text for remark in _newest_first(context, pod, set(_TOPICS) - {Topic.PASSED_OVER})),
        [real.seen.detail] if real else (),
        (remark.text for remark in _newest_first(context, pod) if not remark.text.startswith("Preemption")),
    )
    return next(filter(None, said), None)


def reported_limit(context: ExplainContext, pod: Pod) -> Why | None:
    """A limit that the scheduler blames, and that the books, as far as they are known, do not show."""
    if not context.state.imported:
        return None
    for remark in _newest_first(context, pod):
        if setting := SLOT_SETTINGS.get(remark.text):
            caps = [cap for cap in limits.caps_on(pod.app).app_counts if cap.setting == setting]
            leaks = context.leaks_in(book for cap in caps for book in (cap.book, cap.slots) if book)
            detail = f"By the scheduler's own account, {remark.text}."
            if remark.text == SlotNote.NO_QUEUE_SLOT:
                return Why("max_applications", detail, leaks)
            by_group = caps and all(cap.book.scope == "group" for cap in caps)
            return Why("group_limit" if by_group else "user_limit", detail, leaks)
    words = last_words(context, pod) or ""
    if context.state.config is None:
        return _quota_in(words)
    return _group_limit(context, pod) if _OVER_USER in words else None


def _group_limit(context: ExplainContext, pod: Pod) -> Why | None:
    """YuniKorn says "user quota" for both. The user's own is not reached, and a group's usage is seldom known."""
    real = context.state.cluster.pods.get(pod.key)
    groups = pod.app.spec.groups or (real.seen.groups if real else None)
    for queue in limits.path_of(pod.app):
        for limit in queue.spec.limits:
            named = [group for group in limit.groups if not groups or group in (*groups, "*")]
            if named and limit.max_resources:
                setting = f"limits.maxresources of {queue.path} for group {' or '.join(named)}"
                return Why("group_limit", f"By the scheduler's own account, {setting} is reached.")
    return None


def reported_refusal(context: ExplainContext, pod: Pod) -> Why | None:
    """For an ask that nothing else in the log is known to hold."""
    words, real = last_words(context, pod), context.state.cluster.pods.get(pod.key)
    if real and real.seen.hold == "bind_failed":
        return Why("bind_failed", f"Binding it failed, and it is pending again: {real.seen.detail}")
    if not words or not context.state.imported:
        return None
    return _quota_in(words) or refusal_in(words, context.knows_constraints(pod))


def _quota_in(words: str) -> Why | None:
    if _OVER_QUEUE in words and _OVER_CLUSTER not in words:
        return Why("queue_max", "By the scheduler's own account, a queue's maximum is reached.")
    if _OVER_USER in words:
        return Why("user_limit", "By the scheduler's own account, its user's or group's maximum is reached.")
    return None


def refusal_in(words: str, constraints_known: bool) -> Why | None:
    """Where we can judge the constraints ourselves, words about them can only be out of date."""
    if _ABOUT_VOLUMES.search(words):
        return Why("volume", "By the scheduler's own account, its volumes rule the nodes out.")
    if constraints_known:
        return None
    if _ABOUT_ROOM.search(words) or _OVER_CLUSTER in words:
        return Why("no_room", "By the scheduler's own account, no node that it may use has room.")
    if _ABOUT_CONSTRAINTS.search(words):
        return Why(
            "constraints",
            "By the scheduler's own account, its constraints rule out the nodes that have room.",
        )
    return None
