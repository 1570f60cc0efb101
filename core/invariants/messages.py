"""Whether the scheduler heard what happened in the cluster, and nothing else.

In our own logs the requests say what happened. The scheduler answers each pod with a decision in the same
step, if only a refusal, so a pod without one never reached it. And the built-in resource manager has no
pods of its own: it may send one only to remind a restarted scheduler of it.
"""

from hindcast.core.invariants.violations import Invariant, Violation, ViolationTracker
from hindcast.core.model.events.decisions import Ignored
from hindcast.core.model.events.requests import Ask, Foreign
from hindcast.core.model.state import Node


class Messages:
    def __init__(self, tracker: ViolationTracker) -> None:
        self._tracker, self._state = tracker, tracker.state
        self.pod: Ask | Foreign | None = None  # the request that opened the current step
        self._idx = 0

    def before_pod(self, request: Ask | Foreign) -> None:
        self.pod, self._idx = request, self._state.idx

    def before_ignored(self, event: Ignored) -> None:
        """The release of a pod that the scheduler never heard of ends their disagreement."""
        if self._tracker.open and event.key:
            self._tracker.update(("unheard", event.partition, event.key, ""), None, self._state.idx)

    def check(self) -> None:
        request, self.pod, state = self.pod, None, self._state
        if request is None or (
            state.idx != self._idx and request.sender != "manager" and not self._tracker.open
        ):
            return  # it was answered, and there is nothing for that to heal
        if (partition := state.partitions.get(request.partition)) is None:
            return
        app = partition.apps.get(request.app) if isinstance(request, Ask) else None
        if state.idx == self._idx and app and app.state == "New":
            problem = f"{app.id} stays New: its pod {request.key} never reached the scheduler"
            self._file("stuck", app.id, _violation(request, "stuck", "never-asked", problem))
        elif state.idx == self._idx:
            where = f" on {request.node}" if request.node else ""
            problem = f"the cluster has {request.key}{where}, but the scheduler never heard of it"
            rule = "uncounted" if isinstance(request, Ask) else "uncounted-foreign"
            self._file("unheard", request.key, _violation(request, "pods", rule, problem))
        elif app and request.sender == "manager" and state.restarted_idx <= state.rested_idx:
            if request.node and request.key in app.pods:
                problem = f"{app.id} holds {request.key} on {request.node}, but no such pod was bound there"
                self._file("unbound", request.key, _violation(request, "pods", "unbound", problem))
        elif self._tracker.open:
            self._tracker.update(("unheard", partition.name, request.key, ""), None, self._idx)

    def follow_removal(self, node: Node) -> None:
        """The pods on a node end with it."""
        for subject, violation in list(self._tracker.open.items()):
            if subject[:2] == ("unheard", node.partition.name) and violation.node_id == node.id:
                self._tracker.update(subject, None, self._state.idx)

    def _file(self, check: str, name: str, draft: Violation) -> None:
        self._tracker.update((check, draft.partition, name, ""), draft, self._idx)


def _violation(request: Ask | Foreign, invariant: Invariant, rule: str, message: str) -> Violation:
    return Violation(
        invariant=invariant,
        rule=rule,
        message=message,
        partition=request.partition,
        app_id=request.app if isinstance(request, Ask) else None,
        node_id=request.node,
        alloc_key=request.key,
    )
