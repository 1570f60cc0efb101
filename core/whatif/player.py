"""Plays a workload as its applications would have, had they been scheduled differently.

Requests arrive at their recorded times, except those that were an answer to the scheduler: a gang's
members wait for its placeholders, and a removal waits for the application's work. A pod that only the
re-run loses, with its node or to preemption, is asked for again with the rest of its time. One that the log
lost too is not, because whatever replaced it is among the recorded requests.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter

from msgspec.structs import replace

from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.asks import as_requested
from hindcast.core.model.events import Record
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import Request
from hindcast.core.model.state import FINISHED, App, Pod
from hindcast.core.model.tags import NAMED_QUEUE
from hindcast.core.replay.rerun import with_config
from hindcast.core.scheduler.driver import Scheduler
from hindcast.core.whatif.lifetimes import UNKNOWN_QUEUE, Lifetime, LifetimeTracker, Name, gang_is_pending
from hindcast.core.whatif.workload import Workload


class Player:
    def __init__(self, workload: Workload, history: History) -> None:
        self.lifetimes, self.state = LifetimeTracker(history), history.state
        self.submissions: dict[Name, r.AddApp] = {}
        self.start_idx = 0  # of the last event that only rebuilt the past
        self.end_ns = workload.end_ns
        self._workload, self._scheduler = workload, Scheduler(history)
        self._begun: dict[Name, Lifetime] = {}
        self._members: dict[Name, dict[str, r.Ask]] = {}  # held back, by application
        self._removals: dict[Name, r.RemoveApp] = {}  # held back
        self._changed: dict[Name, None] = {}  # applications with something held back, that have changed
        self._timed: set[Pod] = set()  # running, with a duration
        self._victims: list[Pod] = []  # preempted, and not yet asked for again
        # The re-run may pick other victims than the log did, so they are counted by application.
        self._replaced_in_log = Counter(
            (pod.partition, pod.app)
            for pod in workload.recorded.values()
            if pod.preempted and not pod.placeholder
        )
        history.listeners.append(self._follow)

    def play(self, config: str | None) -> None:
        """`config` takes over at the workload's start. None leaves the recorded ones."""
        workload = self._workload
        for at_ns, batch in groupby(self._requests(config), key=itemgetter(0)):
            while self._meet_a_deadline(at_ns - 1):
                pass
            self._submit(at_ns, map(itemgetter(1), batch))
        while self._timed and self._meet_a_deadline(None):
            pass
        self.end_ns = max(workload.end_ns, self.state.now_ns)

    def _requests(self, config: str | None) -> Iterator[tuple[int, Request]]:
        yield from self._workload.past
        self.start_idx = self.state.idx
        if config is not None:
            yield self._workload.start.at_ns, r.Configure(config)
        for at_ns, request in self._workload.future:
            yield at_ns, request if config is None else _as_submitted(with_config(request, config))

    def _meet_a_deadline(self, until_ns: int | None) -> bool:
        due_ns = self._scheduler.next_deadline_ns()
        if due_ns is None or (until_ns is not None and due_ns > until_ns):
            return False
        self._submit(due_ns, ())
        return True

    def _submit(self, at_ns: int, requests: Iterable[Request]) -> None:
        # Lazily, so that each request is weighed against the state that the one before it left.
        self._scheduler.submit(at_ns, (sent for request in requests for sent in self._send(at_ns, request)))
        while self._changed or self._victims:
            changed, victims, self._changed, self._victims = self._changed, self._victims, {}, []
            again = (ask for pod in victims for ask in self._ask_again(pod, at_ns))
            caught_up = (sent for name in changed for sent in self._catch_up(name, at_ns))
            self._scheduler.submit(at_ns, chain(again, caught_up))

    def _send(self, at_ns: int, request: Request) -> Iterator[Request]:
        if isinstance(request, r.Ask) and (request.partition, request.key) in self._workload.recorded:
            yield from self._ask(request)
        elif isinstance(request, r.RemoveNode):
            yield from self._remove_node(request, at_ns)
        elif isinstance(request, r.RemoveApp):
            self._removals[request.partition, request.app] = request
            yield from self._catch_up((request.partition, request.app), at_ns)
        else:
            if isinstance(request, r.AddApp):
                self.submissions[request.partition, request.app] = request
                self._removals.pop((request.partition, request.app), None)
            elif isinstance(request, r.Release) and request.app and request.key:
                self._withdraw((request.partition, request.app), request.key, at_ns)
            yield request

    def _ask(self, ask: r.Ask) -> Iterator[Request]:
        name, owner = (ask.partition, ask.key), (ask.partition, ask.app)
        recorded, app = self._workload.recorded[name], self._app(owner)
        if name in self._begun:  # a resize, which must not bring back a pod that has ended
            if ask.key in self._members.get(owner, ()):
                self._members[owner][ask.key] = ask
            elif app and ask.key in app.pods:
                yield ask
            return
        # It ran out of work sooner than in the recording. YuniKorn's shim would submit it again.
        if (app is None or app.state == "Completed") and owner in self.submissions:
            yield self.submissions[owner]
            app = self._app(owner)
        if app is None or app.state == "Rejected":
            return
        lifetime = Lifetime(ask.partition, ask.key, ask.app, app.queue or UNKNOWN_QUEUE, recorded.asked_ns)
        lifetime.recovered, self._begun[name] = ask.node is not None, lifetime
        self.lifetimes.expect(lifetime)
        if recorded.after_gang and not ask.placeholder and not ask.node and gang_is_pending(app):
            self._members.setdefault(owner, {})[ask.key] = ask
        else:
            yield ask

    def _remove_node(self, request: r.RemoveNode, at_ns: int) -> Iterator[Request]:
        partition = self.state.partitions.get(request.partition)
        pods = list(partition.placed.get(request.node, {}).values()) if partition else []
        yield request
        for pod in pods:
            recorded = self._workload.recorded.get((request.partition, pod.key))
            lost_in_log = recorded and _was_on(recorded, request.node, at_ns)
            if pod.gone and not (lost_in_log or pod.releasing or pod.spec.required_node):
                yield from self._ask_again(pod, at_ns)

    def _ask_again(self, pod: Pod, at_ns: int) -> Iterator[Request]:
        """Nothing replaces a placeholder: its member is then placed like any other pod."""
        app, duration_ns = pod.app, pod.spec.duration_ns
        left_ns = None if duration_ns is None else duration_ns - (at_ns - pod.placed_ns)
        if pod.spec.placeholder or app.gone or app.state in (*FINISHED, "Failing") or left_ns == 0:
            return
        partition = app.partition.name
        lifetime = Lifetime(partition, pod.key, app.id, app.queue or UNKNOWN_QUEUE, at_ns, again=True)
        self._begun[partition, pod.key] = lifetime
        self.lifetimes.expect(lifetime)
        yield as_requested(replace(pod.spec, duration_ns=left_ns, created_ns=None))

    def _catch_up(self, owner: Name, at_ns: int) -> Iterator[Request]:
        app = self._app(owner)
        if owner in self._members and not (app and gang_is_pending(app)):
            if app and app.state == "Completed":
                yield self.submissions[owner]
            yield from self._members.pop(owner).values()
        keys = (
            [*self._members.get(owner, ()), *(app.pods if app else ())] if owner in self._removals else None
        )
        if keys is not None and not any((owner[0], key) in self._workload.owed for key in keys):
            for key in keys:
                self._withdraw(owner, key, at_ns)
            yield self._removals.pop(owner)

    def _withdraw(self, owner: Name, key: str, at_ns: int) -> None:
        """End a member that the scheduler has not heard of."""
        if self._members.get(owner, {}).pop(key, None):
            self._begun[owner[0], key].ended_ns = at_ns
            if not self._members[owner]:
                del self._members[owner]

    def _app(self, name: Name) -> App | None:
        partition = self.state.partitions.get(name[0])
        return partition.apps.get(name[1]) if partition else None

    def _follow(self, records: list[Record], touched: Touched) -> None:
        for pod in dict.fromkeys(touched.pods):
            if pod.spec.duration_ns is not None:
                (self._timed.add if pod.phase == "allocated" and not pod.gone else self._timed.discard)(pod)
            owner = pod.app.partition.name, pod.app.id
            if pod.gone and pod.releasing == "PREEMPTED_BY_SCHEDULER" and not pod.spec.placeholder:
                self._replaced_in_log[owner] -= 1
                if self._replaced_in_log[owner] < 0:
                    self._victims.append(pod)
            if owner in self._members or owner in self._removals:
                self._changed[owner] = None


def _as_submitted(request: Request) -> Request:
    """An application whose pod is known names the queue that the pod did, and the new rules place it."""
    if isinstance(request, r.AddApp) and NAMED_QUEUE in request.tags:
        return replace(request, queue=request.tags[NAMED_QUEUE])
    return request


def _was_on(recorded: Lifetime, node: str, at_ns: int) -> bool:
    """Whether the log has the pod on that node when it is removed."""
    if recorded.node != node or recorded.placed_ns is None or recorded.placed_ns > at_ns:
        return False
    if recorded.ended_ns == at_ns:
        return recorded.ended_with_node
    return recorded.ended_ns is None or recorded.ended_ns > at_ns
