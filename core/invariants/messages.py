"""Whether the scheduler heard what happened in the cluster, and nothing else.

In our own logs the requests say what happened. The scheduler answers each pod with a decision in the same
step, if only a refusal, so a pod without one never reached it. And the built-in resource manager has no
pods of its own: it may report one as running only to remind a restarted scheduler of it.
"""

from hindcast.core.fold import Touched
from hindcast.core.invariants.violations import Invariant, Violation, ViolationTracker
from hindcast.core.model.events import Event
from hindcast.core.model.events.decisions import Ignored
from hindcast.core.model.events.requests import Ask, Foreign


class Messages:
    def __init__(self, tracker: ViolationTracker) -> None:
        self._tracker, self._state = tracker, tracker.state
        self.opening: Event | None = None  # the first event of the current step, which the history sets

    def check_unanswered(self, request: Event) -> None:
        """For a request that is the whole of its step."""
        if not isinstance(request, Ask | Foreign):
            return
        partition = self._state.partitions.get(request.partition)
        app = partition.apps.get(request.app) if partition and isinstance(request, Ask) else None
        if app and app.state == "New":
            problem = f"{app.id} stays New: its pod {request.key} never reached the scheduler"
            self._file("stuck", app.id, _violation(request, "stuck", "never-asked", problem))
        else:
            where = f" on {request.node}" if request.node else ""
            problem = f"the cluster has {request.key}{where}, but the scheduler never heard of it"
            rule = "uncounted" if isinstance(request, Ask) else "uncounted-foreign"
            self._file("unheard", request.key, _violation(request, "pods", rule, problem))

    def check_recovered(self) -> None:
        """For an allocation that the scheduler was told of, and did not choose."""
        ask, restarting = self.opening, self._state.restarted_idx > self._state.rested_idx
        if isinstance(ask, Ask) and ask.sender == "manager" and not restarting:
            problem = f"{ask.app} holds {ask.key} on {ask.node}, but no such pod was bound there"
            self._file("unbound", ask.key, _violation(ask, "pods", "unbound", problem))

    def heal(self, touched: Touched) -> None:
        """The scheduler has heard of a pod at last, or the pod has ended, perhaps with its node."""
        for pod in touched.pods:
            self._end("unheard", pod.app.partition.name, pod.key)
            if pod.gone:
                self._end("unbound", pod.app.partition.name, pod.key)
        for charge in touched.charges:
            self._end("unheard", charge.partition.name, charge.spec.key)
        if removed := {(node.partition.name, node.id) for node in touched.nodes if node.gone}:
            for (check, partition, key, _), violation in list(self._tracker.open.items()):
                if check == "unheard" and (partition, violation.node_id) in removed:
                    self._end(check, partition, key)

    def before_ignored(self, event: Ignored) -> None:
        """The scheduler ignores the release of a pod that it never heard of."""
        if event.key:
            self._end("unheard", event.partition, event.key)

    def _file(self, check: str, name: str, draft: Violation) -> None:
        self._tracker.update((check, draft.partition, name, ""), draft, self._state.idx)

    def _end(self, check: str, partition: str, key: str) -> None:
        self._tracker.update((check, partition, key, ""), None, self._state.idx)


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
