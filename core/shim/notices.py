"""What users and autoscalers are told: events on pods, and the condition `Unschedulable`."""

from dataclasses import dataclass
from itertools import islice
from typing import Literal

from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.waiting import reason_for
from hindcast.core.history import History
from hindcast.core.kubernetes.describe import scheduled_condition
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.rules.autoscaling import unschedulable
from hindcast.core.shim.cache import LivePod, ObjectCache
from hindcast.core.shim.reminders import Reminders
from hindcast.core.shim.writes import MarkUnschedulable, Notice, PodName, PostEvent

# A review reads every pod. So that a large cluster or a long backlog cannot slow the scheduling:
_PODS_FOR_A_SECOND_BETWEEN_REVIEWS = 10_000
_MOST_EXPLAINED = 100  # in one review
_LONGEST_PAUSE_NS = 60 * SECOND_NS
_REPEAT_NS = 1800 * SECOND_NS  # Kubernetes keeps an event for an hour
_MARK_AGAIN_NS = 5 * SECOND_NS


@dataclass(slots=True)
class _Wait:
    since_ns: int
    needs_new_node: bool = False
    reason: str = ""  # the last that was posted
    detail: str = ""
    posted_ns: int = 0
    marked_ns: int = 0


class Notices:
    def __init__(self, history: History, cache: ObjectCache) -> None:
        self._history, self._cache = history, cache
        self._waits: dict[str, _Wait] = {}
        self._reminders = Reminders()
        self._outbox: list[Notice] = []
        self._review_due_ns = 0

    def waits(self, key: str, now_ns: int, needs_new_node: bool = False) -> None:
        if (wait := self._waits.get(key)) is None:
            wait = self._waits[key] = _Wait(now_ns)
            self._reminders.add(now_ns + SECOND_NS // 2, key)
        wait.needs_new_node = needs_new_node

    def forget(self, key: str) -> None:
        self._waits.pop(key, None)

    def send(self, notice: Notice) -> None:
        self._outbox.append(notice)

    def tell(
        self, pod: PodName, kind: Literal["Normal", "Warning"], reason: str, note: str, now_ns: int
    ) -> None:
        self.send(PostEvent(pod, now_ns, self._cache.scheduler_name, kind, reason, note))

    def warn(self, pod: LivePod, reason: str, note: str, now_ns: int) -> None:
        self.tell(PodName.of(pod.object.metadata), "Warning", reason, note, now_ns)

    def take_due(self, now_ns: int) -> list[Notice]:
        if self._waits and now_ns >= self._review_due_ns:
            seconds = max(1, len(self._cache.pods) // _PODS_FOR_A_SECOND_BETWEEN_REVIEWS)
            self._review_due_ns = now_ns + seconds * SECOND_NS
            context = ExplainContext(self._history, self._history.checker.violations)
            self._explain(context, now_ns)
            self._mark(context, now_ns)
        due, self._outbox = self._outbox, []
        return due

    def _explain(self, context: ExplainContext, now_ns: int) -> None:
        """A pod is looked at less often the longer it has waited, and told only what is new."""
        waiting = (
            key for key in self._reminders.take_due(now_ns) if key in self._waits and key in self._cache.pods
        )
        for key in list(islice(waiting, _MOST_EXPLAINED)):
            wait = self._waits[key]
            self._reminders.add(now_ns + min(now_ns - wait.since_ns, _LONGEST_PAUSE_NS), key)
            reason, wait.detail = self._why(context, key)
            if reason and (reason != wait.reason or now_ns >= wait.posted_ns + _REPEAT_NS):
                wait.reason, wait.posted_ns = reason, now_ns
                self.warn(
                    self._cache.pods[key], "FailedScheduling", f"Waiting ({reason}): {wait.detail}", now_ns
                )

    def _why(self, context: ExplainContext, key: str) -> tuple[str, str]:
        """Empty for a pod that waits only for its bind."""
        state = context.state
        if (recorded := state.cluster.pods.get(key)) and recorded.seen.hold:
            return recorded.seen.hold, recorded.seen.detail or ""
        ask = state.partitions[DEFAULT_PARTITION].pods.get(key)
        if ask is None or ask.phase != "pending":
            return "", ""
        found = reason_for(context, ask)
        return found.reason, found.detail

    def _mark(self, context: ExplainContext, now_ns: int) -> None:
        """Autoscalers add nodes for pods with the condition, so one that a quota holds back must not get it."""
        keys = [ask.key for ask in unschedulable(context.state.partitions[DEFAULT_PARTITION])]
        for key in (*keys, *(key for key, wait in self._waits.items() if wait.needs_new_node)):
            wait, pod = self._waits.get(key), self._cache.pods.get(key)
            if wait and pod and now_ns >= wait.marked_ns + _MARK_AGAIN_NS:
                condition, about = scheduled_condition(pod.object), pod.object.metadata
                if condition is None or condition.reason != "Unschedulable":
                    wait.marked_ns = now_ns
                    message = wait.detail or "no node can take it now"
                    self.send(MarkUnschedulable(PodName.of(about), now_ns, about.resource_version, message))
